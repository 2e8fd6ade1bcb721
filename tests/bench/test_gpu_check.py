import pytest
import torch

from holdwater.benchmarking import gpu_check
from holdwater.cli.bench import _faster_backend
from holdwater.errors import ModelError


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(gpu_check, "resolve_device", lambda device: "cuda:0")
    monkeypatch.setattr(gpu_check, "triton_works", lambda device: False)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "a card")
    monkeypatch.setattr(torch.version, "cuda", "12.8")


@pytest.mark.parametrize(("built", "finding"), [("13.0", "CUDA 13.0, and torch for 12.8"), ("12.2", "suits")])
def test_both_cuda_versions_are_compared(card, monkeypatch, built, finding):
    monkeypatch.setattr("onnxruntime.cuda_version", built, raising=False)
    found = gpu_check.findings()
    assert finding in found["ONNX Runtime"]
    assert "driver 525" in found["Driver"]
    assert "can't run" in found["Triton"]


def test_a_stock_image_passes(card, monkeypatch):
    monkeypatch.setattr(gpu_check, "find_spec", lambda name: None)
    found = gpu_check.findings()
    assert "not installed" in found["ONNX Runtime"] and "not installed" in found["vLLM"]


def test_a_card_that_torch_misses_fails_and_no_card_passes(monkeypatch, tmp_path):
    monkeypatch.setattr(gpu_check, "resolve_device", lambda device: "cpu")
    monkeypatch.setattr(gpu_check, "_NVIDIA_DEVICE", tmp_path / "nvidiactl")
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "no GPU" in gpu_check.findings()["Device"]
    (tmp_path / "nvidiactl").touch()
    with pytest.raises(ModelError, match="CPU build"):
        gpu_check.findings()


def test_backends_are_compared_in_one_precision():
    rates = {"torch bf16": 90.0, "torch fp16": 45.0, "onnx fp16": 30.0}
    results = [{"stage": "nli", "variant": name, "per_second": rate, "skipped": None} for name, rate in rates.items()]
    assert _faster_backend(results) == "For the NLI model in fp16, --backend torch is the faster here, by 1.50x."
    results[-1] |= {"skipped": "no CUDA", "per_second": None}
    assert _faster_backend(results) is None
