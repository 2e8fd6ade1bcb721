import onnxruntime
import torch

from holdwater.engine import onnx_session


def pretend_cuda_builds(monkeypatch, onnx_cuda, starts=True):
    """torch is built for CUDA 13.1, and ONNX Runtime for this version or, with None, for the CPU."""
    providers = ["CUDAExecutionProvider"] * bool(onnx_cuda) + ["CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    monkeypatch.setattr(onnxruntime, "cuda_version", onnx_cuda or "")
    monkeypatch.setattr(onnx_session, "fault_of", lambda *_: None if starts else "libcudnn.so.9 is missing")
    monkeypatch.setattr(torch.version, "cuda", "13.1")
