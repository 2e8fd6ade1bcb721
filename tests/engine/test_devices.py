import pytest
import torch

from holdwater.engine import devices
from holdwater.errors import ModelError


@pytest.mark.parametrize("asked", ["auto", "cuda", "cuda:0"])
def test_an_old_driver_is_an_error_that_names_it(asked, monkeypatch, tmp_path):
    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 2024")
    monkeypatch.setattr(devices, "_DRIVER_FILE", tmp_path / "version")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(ModelError, match=r"CUDA 13\.0, and needs NVIDIA driver 580 or later .*550\.54\.15"):
        devices.resolve_device(asked)
    assert devices.resolve_device("cpu") == "cpu"
