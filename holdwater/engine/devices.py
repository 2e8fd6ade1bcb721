"""Which device to use, and what its processor can do."""

import os
import re

from holdwater.errors import ModelError, SettingsError


def check_device(device: str) -> None:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise SettingsError(f"--device must be auto, cpu, cuda or cuda:N, not {device!r}")


def resolve_device(device: str) -> str:
    """Turns a --device value into `cpu` or `cuda:N`."""
    if device == "cpu":
        return device
    import torch

    gpus = torch.cuda.device_count()
    if device == "auto":
        return "cuda:0" if gpus and torch.cuda.is_available() else "cpu"
    index = int(device.partition(":")[2] or 0)
    if index >= gpus:
        raise ModelError(f"--device {device} is not there: torch sees {gpus} CUDA devices; use --device cpu")
    return f"cuda:{index}"


def cpu_features() -> frozenset[str]:
    """The processor's instruction sets, under LLVM's names."""
    from llvmlite import binding

    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM can't list them on some processors, none of which has those that we look for
        return frozenset()
    return frozenset(name for name, present in features.items() if present)


def cpu_has_bf16() -> bool:
    return not cpu_features().isdisjoint({"avx512bf16", "amx-bf16"})


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
