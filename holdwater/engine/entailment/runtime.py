"""What `auto` means. It follows the record of `holdwater check`, or else a fixed table. A job times nothing."""

from importlib.util import find_spec
from typing import Any, NamedTuple

import torch

from holdwater.engine.devices import check_cpu_precision, cpu_features, cpu_has_bf16
from holdwater.engine.entailment.deberta import is_lean_deberta
from holdwater.engine.onnx_session import backend_on_cuda
from holdwater.engine.tuning import Record, Tuning, fastest
from holdwater.errors import ModelError
from holdwater.kernels.disentangled_attention import HEAD_SIZE
from holdwater.kernels.int8_linear import BLOCK


class Runtime(NamedTuple):
    backend: str
    precision: str
    device: str
    tuning: Tuning = Tuning()

    def __str__(self) -> str:
        return f"{self.backend} {self.precision} on {self.kind}"

    @property
    def kind(self) -> str:
        return self.device.partition(":")[0]

    def plain(self, precision: str) -> "Runtime":
        """With no kernel of ours. In fp32, this is the reference."""
        return Runtime("torch", precision, self.device, Tuning(plain=True))


def can_pack(config: dict[str, Any]) -> bool:
    """Whether the model runs on packed sequences. DeBERTa-v2's convolution would reach across their ends."""
    if not is_lean_deberta(config) or config.get("conv_kernel_size"):
        return False
    return config.get("attention_head_size", config["hidden_size"] // config["num_attention_heads"]) == HEAD_SIZE


def is_packed(runtime: Runtime, config: dict[str, Any]) -> bool:
    """Before sm_80, and in fp32, the Triton kernels compile with no tensor-core instructions and spill registers."""
    if runtime.backend != "torch" or runtime.tuning.plain or not can_pack(config):
        return False
    if runtime.device == "cpu":
        return True
    has_tensor_cores = runtime.precision != "fp32" and torch.cuda.get_device_capability(runtime.device) >= (8, 0)
    return has_tensor_cores and find_spec("triton") is not None


def choose_runtime(
    backend: str, precision: str, device: str, config: dict[str, Any], record: Record | None = None
) -> Runtime:
    """Fills in each `auto`, and refuses what this device can't do. `device` is already resolved."""
    if record and (measured := fastest(record, backend, precision)):
        return Runtime(*measured, device, record[measured])
    if device == "cpu":
        return Runtime(*_on_cpu(backend, precision, config), device)
    if precision == "int8":
        raise ModelError("--precision int8 is for CPUs; add --device cpu, or use fp16 on the GPU")
    backend = "torch" if precision == "bf16" else backend_on_cuda(backend, "the NLI model", device)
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
        # With AMX, bf16 products are several times as fast as our int8 kernel, which uses VNNI.
        if backend != "onnx" and not obstacle and "amx-bf16" not in cpu_features():
            precision = "int8"
    if backend == "auto":
        # In fp32, torch with no padding beats ONNX Runtime on CPUs with AVX-512. Others are unmeasured.
        packed_wins = can_pack(config) and "avx512f" in cpu_features()
        backend = "onnx" if precision == "fp32" and not packed_wins else "torch"
    return backend, precision


def _obstacle_to_int8(config: dict[str, Any]) -> str | None:
    if "avx512vnni" not in cpu_features():
        return "a CPU with AVX-512 VNNI"
    if not can_pack(config) or config["hidden_size"] % BLOCK or config["intermediate_size"] % BLOCK:
        return "a DeBERTa-v3 model"
    return None
