"""A GPU kernel is used only once it has given the plain answer on that very device."""

import functools
import logging
import subprocess
from collections.abc import Callable, Hashable
from typing import Any

from holdwater.errors import first_line

log = logging.getLogger(__name__)


def require_close(result: Any, expected: Any, tolerance: float) -> None:
    """For arrays or tensors. A NaN is never close."""
    if not (error := float(abs(result - expected).max())) <= tolerance:
        raise ArithmeticError(f"it is off by {error:.3g}, where {tolerance:.3g} is allowed")


def fault_of(trial: Callable[..., object], *case: Any) -> str | None:
    """Runs the trial, and says why it failed, if it did."""
    try:
        trial(*case)
    except subprocess.CalledProcessError as error:
        return f"{error.cmd[0]} could not build Triton's launcher, which needs Python.h and libcuda"
    except Exception as error:  # a missing package, compiler or driver library each has a type of its own
        return first_line(error)
    return None


@functools.cache
def passes(kernel: str, trial: Callable[..., None], *case: Hashable) -> bool:
    """Each case is tried, and its failure told, once in a process."""
    if fault := fault_of(trial, *case):
        log.warning(f"The {kernel} kernel failed its trial ({fault}), so plain operations do its work, more slowly.")
    return not fault
