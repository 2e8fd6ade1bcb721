import pytest
import torch

from holdwater.benchmarking import kernel_trials

pytestmark = pytest.mark.gpu
pytest.importorskip("triton")


@pytest.mark.parametrize("trial", [kernel_trials.try_add_norm, kernel_trials.try_linear])
def test_the_kernels_equal_plain_torch(device, trial, monkeypatch):
    monkeypatch.setattr(kernel_trials, "AWKWARD", (1, 33) if trial is kernel_trials.try_add_norm else (1, 129))
    trial(device, 192)  # neither a power of two, nor a whole number of tiles


def test_gelu_is_not_the_tanh_form(device):
    from holdwater.kernels.encoder_triton import linear

    x = torch.linspace(-4, 4, 64, device=device)
    result = linear(torch.zeros(1, 64, device=device), None, torch.zeros(64, 64, device=device), x, gelu=True)[0]
    assert (result - torch.nn.functional.gelu(x)).abs().max() < 1e-5
    assert (result - torch.nn.functional.gelu(x, approximate="tanh")).abs().max() > 1e-4
