"""Triton and Numba kernels. Arrays in, arrays out; no text, models or files."""

from holdwater.kernels.caches import redirect_library_caches

redirect_library_caches()  # Numba settles a kernel's cache as the kernel is defined, and raises if it has none
