"""Where the rows of a matrix live: in host memory, on devices, or across processes."""
