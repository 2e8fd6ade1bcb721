import functools
import subprocess

import numpy as np
import pytest
import torch

from holdwater.kernels import masking

NORMALISATION = np.array([[0.017, 0.018, 0.019], [-2.1, -2.0, -1.8]], np.float32)
SHAPES = [(1, True), (1023, True), (1025, False), (2048, False)]


def case(pixels, one_fill):
    random = np.random.default_rng(pixels)
    images = random.integers(0, 256, (3, pixels, 3), np.uint8)
    fills = random.integers(0, 256, (3, 1 if one_fill else pixels, 3), np.uint8)
    features = random.choice(np.array([0, 1, 2, 300], np.int16), (3, pixels))
    views = np.array([(2, masking.WHOLE), (2, 300), (0, 1), (1, 2), (0, 7), (2, 1)], np.int32)
    plain = [np.where(features[image, :, None] == gone, fills[image], images[image]) for image, gone in views]
    expected = (np.stack(plain) * NORMALISATION[0] + NORMALISATION[1]).transpose(0, 2, 1)
    return (images, fills, features, views, NORMALISATION), expected


@pytest.mark.parametrize(("pixels", "one_fill"), SHAPES)
def test_the_cpu_kernel_equals_plain_numpy(pixels, one_fill):
    arguments, expected = case(pixels, one_fill)
    out = np.full((len(expected) + 1, 3, pixels), 99, np.float32)
    masking.masked_views(*arguments, out)
    np.testing.assert_allclose(out[:-1], expected, atol=1e-6)
    assert (out[-1] == 99).all()


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float16, 2e-3)])
@pytest.mark.parametrize(("pixels", "one_fill"), SHAPES)
def test_the_triton_kernel_equals_plain_numpy(pixels, one_fill, dtype, tolerance, device):
    pytest.importorskip("triton")
    from holdwater.kernels import masking_triton

    arguments, expected = case(pixels, one_fill)
    out = torch.full((len(expected) + 1, 3, pixels), 99, dtype=dtype, device=device)
    masking_triton.masked_views(*(torch.from_numpy(each).to(device) for each in arguments), out)
    np.testing.assert_allclose(out[:-1].float().cpu(), expected, atol=tolerance)
    assert (out[-1] == 99).all()


@pytest.mark.gpu
@pytest.mark.parametrize(("pixels", "one_fill"), SHAPES[1:3])
@pytest.mark.parametrize("fault", [None, "compiler", "result"])
def test_a_gpu_masks_with_torch_unless_triton_passes_its_trial(pixels, one_fill, fault, device, monkeypatch, caplog):
    pytest.importorskip("triton")
    from holdwater.kernels import masking_triton

    kernel, launches = masking_triton.masked_views, []

    def faulty(*tensors):
        launches.append(1)
        if fault == "compiler":
            raise subprocess.CalledProcessError(1, ["/usr/bin/gcc", "cuda_utils.c"])
        kernel(*tensors)
        tensors[-1][1, 2, -1] += 0.1 * (fault == "result")

    arguments, expected = case(pixels, one_fill)
    out = torch.full((len(expected) + 1, 3, pixels), 99, dtype=torch.float16, device=device)
    with monkeypatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cuda", True)
        patch.setattr(masking_triton, "masked_views", faulty)
        patch.setattr(masking, "passes", functools.cache(masking.passes.__wrapped__))
        for _ in range(2):
            masking.mask_on_device(*(torch.from_numpy(each).to(device) for each in arguments), out)
    np.testing.assert_allclose(out[:-1].float().cpu(), expected, atol=2e-3)
    assert (out[-1] == 99).all()
    assert (len(launches), len(caplog.records)) == ((1, 1) if fault else (3, 0))
    assert {None: "", "compiler": "Python.h", "result": "off by"}[fault] in caplog.text
