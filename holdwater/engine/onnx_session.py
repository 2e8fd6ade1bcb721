"""Runs an ONNX graph on torch tensors where they lie, with no copy through the host."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch  # before ONNX Runtime, which needs the CUDA libraries that torch loads

from holdwater.engine.devices import usable_cores
from holdwater.errors import ModelError, first_line
from holdwater.kernels.trial import fault_of, require_close

log = logging.getLogger(__name__)

_CUDA = "CUDAExecutionProvider"
_ELEMENT_TYPES = {torch.float32: 1, torch.uint8: 2, torch.int32: 6, torch.int64: 7, torch.float16: 10}
_SHARE_OF_FREE_MEMORY = 0.8
_OUT_OF_MEMORY = ("Failed to allocate memory", "Available memory of", "out of memory")


def onnx_has_cuda() -> bool:
    """Whether ONNX Runtime is built for the CUDA libraries that torch loads."""
    return _cuda_build() == _major(torch.version.cuda)


def backend_on_cuda(backend: str, model: str, device: str = "cuda:0") -> str:
    """Settles `auto` before any export. By name, a build for another CUDA is tried, as the system may have it."""
    if backend == "torch":
        return backend
    if not (obstacle := obstacle_to_onnx(device, any_cuda=backend == "onnx")):
        return "onnx"
    if backend == "onnx":
        raise ModelError(
            f"--backend onnx can't run {model} on the GPU: ONNX Runtime {obstacle}; "
            "install onnxruntime-gpu for torch's CUDA version, or use --backend torch"
        )
    log.warning(f"ONNX Runtime {obstacle}, so {model} runs on the torch backend.")
    return "torch"


def obstacle_to_onnx(device: str, any_cuda: bool = False) -> str | None:
    """Why ONNX Runtime can't use this GPU. It lists CUDA even where that can't load, so a tiny graph is tried."""
    if not (build := _cuda_build()):
        return "is a CPU build" if find_spec("onnxruntime") else "is not installed"
    unlike = None if onnx_has_cuda() else f"is built for CUDA {build}, and torch for CUDA {_major(torch.version.cuda)}"
    if unlike and not any_cuda:
        return unlike
    fault = fault_of(_run_an_example, device)
    return fault and (unlike or f"can't start CUDA ({fault})")


def _run_an_example(device: str) -> None:
    from onnxruntime.datasets import get_example

    x = torch.zeros(3, 4, 5, device=device)
    require_close(OnnxSession(Path(get_example("sigmoid.onnx")), device).run({"x": x}, torch.zeros_like(x)), 0.5, 1e-6)


def _cuda_build() -> str | None:
    if not find_spec("onnxruntime"):
        return None
    import onnxruntime

    return _major(onnxruntime.cuda_version) if _CUDA in onnxruntime.get_available_providers() else None


def _major(version: str | None) -> str:
    return (version or "").partition(".")[0]


class OnnxSession:
    def __init__(self, path: Path, device: str) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self.device = torch.device(device)
        options, self._run_options = onnxruntime.SessionOptions(), onnxruntime.RunOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = min(usable_cores(), torch.get_num_threads())
        options.enable_mem_pattern = False  # it keeps a plan for every shape seen, and ours never repeat
        options.enable_mem_reuse = False  # it holds a buffer of each shape through all layers, which doubles the peak
        # Spinning, its idle threads take the cores from the work between batches, and from other processes.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        provider: Any = "CPUExecutionProvider"
        self._stream = None
        if self.device.type == "cuda":
            # torch's default stream is the null pointer, which ONNX Runtime reads as "make your own".
            self._stream = torch.cuda.Stream(self.device)
            provider = (_CUDA, cuda_options(self.device, self._stream.cuda_stream))
            self._run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=[provider], enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors derive straight from Exception
            raise ModelError(f"ONNX Runtime can't load {path} on {device}: {first_line(error)}") from error
        if self._stream and _CUDA not in self._session.get_providers():
            raise ModelError(
                "ONNX Runtime could not start CUDA and would have run on the CPU; "
                "install the onnxruntime-gpu build for torch's CUDA version, or use --backend torch"
            )
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()

    def run(self, inputs: dict[str, torch.Tensor], out: torch.Tensor) -> torch.Tensor:
        """Fills `out` with the graph's first output. On CUDA the work is queued in order with torch's own."""
        binding = self._session.io_binding()
        bound = {node.name: inputs[node.name].contiguous() for node in self.inputs}  # alive until the run is queued
        for name, tensor in bound.items():
            binding.bind_input(name, *self._describe(tensor))
        binding.bind_output(self.outputs[0].name, *self._describe(out))
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream(self.device))
        try:
            self._session.run_with_iobinding(binding, self._run_options)
        except Exception as error:
            if any(sign in str(error) for sign in _OUT_OF_MEMORY):
                raise torch.OutOfMemoryError(first_line(error)) from error
            raise ModelError(f"ONNX Runtime failed: {first_line(error)}") from error
        finally:
            if self._stream:
                torch.cuda.current_stream(self.device).wait_stream(self._stream)
        return out

    def _describe(self, tensor: torch.Tensor) -> tuple[str, int, int, tuple[int, ...], int]:
        element_type = _ELEMENT_TYPES[tensor.dtype]
        return self.device.type, self.device.index or 0, element_type, tuple(tensor.shape), tensor.data_ptr()


def cuda_options(device: torch.device, stream: int) -> dict[str, str]:
    free_bytes, _ = torch.cuda.mem_get_info(device)
    return {
        "device_id": str(device.index or 0),
        "user_compute_stream": str(stream),
        # By default its arena doubles without limit, and the card may be shared with vLLM.
        "gpu_mem_limit": str(int(free_bytes * _SHARE_OF_FREE_MEMORY)),
        "arena_extend_strategy": "kSameAsRequested",
        "use_tf32": "0",  # fp32 is the reference, so it must be fp32
        # Flash, memory-efficient and unfused attention. On sm_90 it would take cuDNN's, with a plan for each new shape.
        "sdpa_kernel": str(1 | 2 | 16),
        # Older builds otherwise sum a variance in fp16, which overflows and gives zeros. Newer ones ignore this.
        "enable_skip_layer_norm_strict_mode": "1",
    }
