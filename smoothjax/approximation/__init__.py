"""Polynomial approximation: the paper's constructions, the best possible ones, and error curves."""
