"""Tries what a GPU box's software can get wrong. `make gpu-check` runs it before the GPU tests."""

import sys
from importlib.util import find_spec
from pathlib import Path

import torch

from holdwater.engine.devices import driver_needed, resolve_device, triton_works
from holdwater.engine.onnx_session import onnx_has_cuda
from holdwater.errors import ModelError

_NVIDIA_DEVICE = Path("/dev/nvidiactl")


def findings() -> dict[str, str]:
    """Raises where a job would miss the card. What only costs speed is a finding."""
    device = resolve_device("auto")
    if device == "cpu":
        if _NVIDIA_DEVICE.exists():
            cause = "check CUDA_VISIBLE_DEVICES and nvidia-smi" if torch.version.cuda else "it is a CPU build"
            raise ModelError(f"this machine has an NVIDIA driver, but torch {torch.__version__} sees no GPU: {cause}")
        return {"Device": "no GPU, so all that follows is of the CPU"}
    vllm = "the tests will kill it, and look for survivors" if find_spec("vllm") else "not installed"
    return {
        "Device": torch.cuda.get_device_name(device),
        "Driver": f"works; {driver_needed()}",
        "ONNX Runtime": _onnx_runtime(),
        "Triton": "works" if triton_works(device) else "can't run, so its tests will fail, and jobs go without it",
        "vLLM": vllm,
    }


def _onnx_runtime() -> str:
    if not find_spec("onnxruntime"):
        return "not installed, so models run on torch"
    import onnxruntime

    built = getattr(onnxruntime, "cuda_version", None)
    if not onnx_has_cuda() and not built:
        return "a CPU build, so models run on torch"
    if built and built.partition(".")[0] != str(torch.version.cuda).partition(".")[0]:
        return f"built for CUDA {built}, and torch for {torch.version.cuda}; install builds for the same major version"
    return f"built for CUDA {built}, which suits torch's" if built else "a CUDA build that does not give its version"


if __name__ == "__main__":
    try:
        print("\n".join(f"{name}: {finding}" for name, finding in findings().items()))
    except ModelError as error:
        sys.exit(f"error: {error}")
