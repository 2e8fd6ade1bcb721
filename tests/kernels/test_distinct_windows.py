import numpy as np
import pytest

from holdwater.kernels.window_layers import PADDING, distinct_windows

GEOMETRIES = [((3, 3), (1, 1), (1, 1)), ((7, 7), (2, 2), (3, 3)), ((1, 3), (1, 3), (0, 0)), ((1, 1), (2, 2), (0, 0))]


@pytest.mark.parametrize(("size", "stride", "padding"), GEOMETRIES)
@pytest.mark.parametrize("shape", [(0, 4, 6), (1, 1, 3), (5, 17, 30)])
@pytest.mark.parametrize("values", [1, 2, 2**31])
def test_it_lists_every_window_once(size, stride, padding, shape, values):
    grids = np.random.default_rng(0).integers(values, size=shape, dtype=np.int32)
    grids[1:, :, 8:] = grids[:1, :, 8:]
    padded = np.pad(grids, [(0, 0), padding[:1] * 2, padding[1:] * 2], constant_values=PADDING)
    plain = np.lib.stride_tricks.sliding_window_view(padded, size, axis=(1, 2))[:, :: stride[0], :: stride[1]]

    windows, which = distinct_windows(grids, size, stride, padding)
    np.testing.assert_array_equal(windows[which].reshape(plain.shape), plain)
    assert len(windows) == len(np.unique(plain.reshape(-1, size[0] * size[1]), axis=0))
