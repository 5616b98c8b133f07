"""Sound enclosures of JAX functions, and the search over boxes. See docs/internals/prover.md."""
