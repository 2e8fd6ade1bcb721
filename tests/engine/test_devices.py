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


def test_fp32_is_exact_where_the_process_asked_for_tf32_and_that_is_put_back(request):
    matmul, convolution = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    request.addfinalizer(lambda: setattr(matmul, "allow_tf32", False))
    matmul.allow_tf32 = True
    with pytest.raises(KeyError), devices.exact_fp32():
        assert (matmul.fp32_precision, convolution.fp32_precision) == ("ieee", "ieee")
        raise KeyError
    assert matmul.allow_tf32 and torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(("told", "expected"), [("", set()), ("+avx2,-avx512f", {"avx2"})])
def test_no_kernel_is_chosen_that_numba_was_told_not_to_compile(monkeypatch, told, expected):
    monkeypatch.setattr("numba.core.config.CPU_FEATURES", told)
    assert devices.cpu_features() == expected
