"""What `auto` means. It follows a fixed table, never a timing, so that a run repeats."""

import logging
from typing import Any, NamedTuple

from holdwater.engine.devices import cpu_features, cpu_has_bf16
from holdwater.engine.entailment.deberta import is_lean_deberta
from holdwater.engine.onnx_session import onnx_has_cuda
from holdwater.engine.precision import check_cpu_precision
from holdwater.errors import ModelError
from holdwater.kernels.disentangled_attention import HEAD_SIZE
from holdwater.kernels.int8_linear import BLOCK

log = logging.getLogger(__name__)


class Runtime(NamedTuple):
    backend: str
    precision: str
    device: str

    def __str__(self) -> str:
        return f"{self.backend} {self.precision} on {self.device.partition(':')[0]}"


def can_pack(config: dict[str, Any]) -> bool:
    """Whether the model runs on packed sequences. DeBERTa-v2's convolution would reach across their ends."""
    if not is_lean_deberta(config) or config.get("conv_kernel_size"):
        return False
    return config.get("attention_head_size", config["hidden_size"] // config["num_attention_heads"]) == HEAD_SIZE


def choose_runtime(backend: str, precision: str, device: str, config: dict[str, Any]) -> Runtime:
    """Fills in each `auto`, and refuses what this device can't do. `device` is already resolved."""
    if device == "cpu":
        return Runtime(*_on_cpu(backend, precision, config), device)
    if precision == "int8":
        raise ModelError("--precision int8 is for CPUs; add --device cpu, or use fp16 on the GPU")
    if backend == "onnx" and not onnx_has_cuda():
        raise ModelError(
            "--backend onnx: this ONNX Runtime has no CUDA; install onnxruntime-gpu or use --backend torch"
        )
    if backend == "auto":
        backend = "onnx" if precision != "bf16" and onnx_has_cuda() else "torch"
        if backend == "torch" and precision != "bf16":
            log.warning("The installed ONNX Runtime is a CPU build, so the NLI model runs on the torch backend.")
    return Runtime(backend, "fp16" if precision == "auto" else precision, device)


def _on_cpu(backend: str, precision: str, config: dict[str, Any]) -> tuple[str, str]:
    obstacle = _obstacle_to_int8(config)
    check_cpu_precision(precision)
    if precision == "int8" and obstacle:
        raise ModelError(f"--precision int8 needs {obstacle}; leave --precision out")
    if precision == "auto":
        precision = "fp32"
        if backend != "onnx" and cpu_has_bf16():
            precision = "bf16"
        # AMX multiplies bf16 several times as fast as VNNI does bytes.
        if backend != "onnx" and not obstacle and "amx-bf16" not in cpu_features():
            precision = "int8"
    if backend == "auto":
        # In fp32, packed sequences beat ONNX Runtime's padded ones where that was measured: with AVX-512.
        packed_wins = can_pack(config) and "avx512f" in cpu_features()
        backend = "onnx" if precision == "fp32" and not packed_wins else "torch"
    return backend, precision


def _obstacle_to_int8(config: dict[str, Any]) -> str | None:
    if "avx512vnni" not in cpu_features():
        return "a CPU with AVX-512 VNNI"
    if not can_pack(config) or config["hidden_size"] % BLOCK or config["intermediate_size"] % BLOCK:
        return "a DeBERTa-v3 model"
    return None
