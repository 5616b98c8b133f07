"""One file for each statement of the paper, which defines ``CLAIM``."""
