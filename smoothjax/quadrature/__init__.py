"""Rules that integrate, and their error estimates. Nothing here knows a marginal."""
