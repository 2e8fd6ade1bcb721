import os
import subprocess

import pytest
import torch

from holdwater.engine import devices
from holdwater.errors import ModelError
from holdwater.kernels import probe_triton


@pytest.fixture(autouse=True)
def forget_trials():
    devices._triton_works.cache_clear()
    yield
    devices._triton_works.cache_clear()


@pytest.mark.gpu
def test_triton_works_where_it_has_all_it_needs(device, caplog):
    assert devices.triton_works(device), caplog.text
    assert not caplog.text


@pytest.mark.parametrize(
    ("lacking", "cause"), [("compiler", "Failed to find C compiler"), ("header", "Python.h"), ("result", "wrong")]
)
def test_triton_that_cannot_build_is_one_notice(lacking, cause, monkeypatch, caplog):
    class Kernel:
        def __getitem__(self, grid):
            if lacking == "compiler":
                raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable")
            if lacking == "header":
                raise subprocess.CalledProcessError(os.EX_SOFTWARE, ["/usr/bin/gcc", "cuda_utils.c"])
            return lambda out: None

    monkeypatch.setattr(probe_triton, "write_one", Kernel())
    assert [devices.triton_works("cpu") for _ in range(2)] == [False, False]
    assert len(caplog.records) == 1
    assert cause in caplog.text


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
