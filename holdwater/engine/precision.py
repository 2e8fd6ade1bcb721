"""Moved to `devices`."""

from holdwater.engine.devices import check_cpu_precision, dtype_of

DTYPES = {name: dtype_of(name) for name in ("fp32", "fp16", "bf16")}
__all__ = ["DTYPES", "check_cpu_precision"]
