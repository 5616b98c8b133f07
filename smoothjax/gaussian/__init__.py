"""Mathematics of the standard normal law that no one shape owns."""
