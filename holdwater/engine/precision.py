"""The floating-point precisions, and which of them a CPU can run."""

import torch

from holdwater.engine.devices import cpu_has_bf16
from holdwater.errors import ModelError

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def check_cpu_precision(precision: str) -> None:
    if precision == "fp16":
        raise ModelError("--precision fp16 is for GPUs, and this run is on the CPU; leave --precision out")
    if precision == "bf16" and not cpu_has_bf16():
        raise ModelError("--precision bf16 needs a CPU with AVX-512 BF16 or AMX; leave --precision out")
