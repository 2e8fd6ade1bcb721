"""Triton and Numba kernels. Arrays in, arrays out; no text, models or files."""

import os

from holdwater.kernels.caches import redirect_library_caches

# By default an OpenMP thread of torch or Numba spins for milliseconds as it waits for another, and on shared cores that
# keeps the other from running. OpenMP reads this once, as it loads, which is after `import holdwater` has come here.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

redirect_library_caches()  # Numba settles a kernel's cache as the kernel is defined, and raises if it has none
