"""Normalised views of many images, each with one feature filled in, on the CPU."""

import numba
import numpy as np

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
