"""Normalised views of many images, each with one feature filled in."""

from typing import Any

import numba
import numpy as np
import torch

from holdwater.kernels.trial import passes, require_close

WHOLE = -1
"""In place of a feature's number: the view that lacks nothing."""


# One thread: this is a thousandth of the model's time, and idle threads would spin on the model's cores.
@numba.njit(cache=True, nogil=True)
def masked_views(
    images: np.ndarray,
    fills: np.ndarray,
    features: np.ndarray,
    views: np.ndarray,
    normalisation: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes `out[view, channel, pixel]` for each row (image, feature to remove) of `views`.

    `images` is uint8 [image, pixel, channel], and `features` has each pixel's feature. `fills` is like `images`, or
    has one pixel for each image. `normalisation` is a row of three scales, then one of three shifts.
    """
    fill_step = int(fills.shape[1] > 1)
    for view in range(len(views)):
        image, removed = views[view, 0], views[view, 1]
        for pixel in range(images.shape[1]):
            gone = features[image, pixel] == removed
            for channel in range(3):
                value = fills[image, pixel * fill_step, channel] if gone else images[image, pixel, channel]
                out[view, channel, pixel] = np.float32(value) * normalisation[0, channel] + normalisation[1, channel]


def mask_on_device(*tensors: torch.Tensor) -> None:
    """Takes the arguments of `masked_views`, on any device."""
    images, fills, *_, out = tensors
    if not images.is_cuda:
        masked_views(*(tensor.numpy() for tensor in tensors))
    elif passes("masking", try_masking, images.device, out.dtype, images.shape[1], fills.shape[1]):
        _mask_with_triton(*tensors)
    else:
        _mask_with_torch(*tensors)


def try_masking(device: Any, dtype: torch.dtype, pixels: int, fill_pixels: int) -> None:
    """At the job's own sizes, since Triton compiles a kernel for them."""
    random = torch.Generator().manual_seed(0)
    images, fills = (torch.randint(256, (3, size, 3), generator=random).byte() for size in (pixels, fill_pixels))
    features = torch.randint(5, (3, pixels), generator=random).short()
    views = torch.cartesian_prod(torch.tensor([2, 0, 1]), torch.tensor([WHOLE, 1, 4, 300])).int()
    normalisation = torch.tensor([[0.017, 0.018, 0.019], [-2.1, -2.0, -1.8]])
    arguments = [each.to(device) for each in (images, fills, features, views, normalisation)]
    result, expected = (torch.zeros(len(views) + 1, 3, pixels, dtype=dtype, device=device) for _ in range(2))
    _mask_with_triton(*arguments, result)
    _mask_with_torch(*arguments, expected)
    require_close(result, expected, 8 * torch.finfo(dtype).eps)


def _mask_with_triton(*tensors: torch.Tensor) -> None:
    from holdwater.kernels import masking_triton

    masking_triton.masked_views(*tensors)


def _mask_with_torch(*tensors: torch.Tensor) -> None:
    images, fills, features, views, (scales, shifts), out = tensors
    image, removed = views.unbind(1)
    gone = features[image] == removed[:, None]
    out[: len(views)] = (torch.where(gone[..., None], fills[image], images[image]) * scales + shifts).mT
