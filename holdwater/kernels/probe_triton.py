"""The smallest kernel, to find out whether Triton can build and launch any."""

import triton
import triton.language as tl


@triton.jit
def write_one(out: tl.tensor) -> None:
    tl.store(out, 1)
