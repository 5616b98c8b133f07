"""Sound enclosures of JAX functions, and the search over boxes. docs/proving.md names the trusted core."""
