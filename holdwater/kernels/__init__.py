"""Triton and Numba kernels. Arrays in, arrays out; no text, models or files."""
