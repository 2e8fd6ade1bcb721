"""Which device to use, and what its processor can do."""

import functools
import os
import platform
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from holdwater.errors import ModelError

if TYPE_CHECKING:
    import torch

_LEAST_DRIVERS = {"12": 525, "13": 580}  # by CUDA's major version
_LIBRARIES = "holdwater torch transformers vllm onnxruntime onnxruntime-gpu triton numba pyarrow"
_DRIVER_FILE = Path("/proc/driver/nvidia/version")
_TORCH_FLAGS = threading.RLock()


def resolve_device(device: str) -> str:
    """Turns a --device value into `cpu` or `cuda:N`."""
    if device == "cpu":
        return device
    import torch

    gpus = torch.cuda.device_count()
    if gpus and not torch.cuda.is_available():  # the cards are counted without starting CUDA
        raise ModelError(
            f"there is a GPU, but CUDA can't start: {driver_needed()}; "
            "update the driver, install a torch built for an older CUDA, or use --device cpu"
        )
    if device == "auto":
        return "cuda:0" if gpus else "cpu"
    index = int(device.partition(":")[2] or 0)
    if index >= gpus:
        raise ModelError(f"--device {device} is not there: torch sees {gpus} CUDA devices; use --device cpu")
    return f"cuda:{index}"


def driver_needed() -> str:
    import torch

    least = _LEAST_DRIVERS.get(str(torch.version.cuda).partition(".")[0])
    needed = f"NVIDIA driver {least} or later" if least else "an NVIDIA driver that has it"
    with suppress(OSError):
        if found := re.search(r"\b\d{3,}\.[\d.]+", _DRIVER_FILE.read_text()):
            needed += f" (this machine has {found[0]})"
    return f"this torch is built for CUDA {torch.version.cuda}, and needs {needed}"


def cpu_features() -> frozenset[str]:
    """The instruction sets that Numba compiles for, under LLVM's names: the processor's, unless it is told less."""
    from numba.core import codegen, config

    listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return frozenset(name[1:] for name in listed.split(",") if name.startswith("+"))


def cpu_has_bf16() -> bool:
    return not cpu_features().isdisjoint({"avx512bf16", "amx-bf16"})


def check_cpu_precision(precision: str) -> None:
    if precision == "fp16":
        raise ModelError("--precision fp16 is for GPUs, and this run is on the CPU; leave --precision out")
    if precision == "bf16" and not cpu_has_bf16():
        raise ModelError("--precision bf16 needs a CPU with AVX-512 BF16 or AMX; leave --precision out")


def dtype_of(precision: str) -> "torch.dtype":
    import torch

    return {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]


@contextmanager
def exact_fp32() -> Iterator[None]:
    """Turns off TF32, which is as coarse as fp16. NVIDIA's containers and many trainers turn it on for the process."""
    import torch

    kinds: list[Any] = [torch.backends.cuda.matmul, cast(Any, torch.backends.cudnn).conv]
    with _TORCH_FLAGS, ExitStack() as stack:
        for kind in kinds:
            stack.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
            kind.fp32_precision = "ieee"
        yield


def device_name(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


@functools.cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
