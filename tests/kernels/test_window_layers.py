import numpy as np
import pytest

from holdwater.kernels.window_layers import PADDING, convolve, max_pool, new_table, pack_filters


def table_and_windows(random, channels, count, cells):
    table = new_table(20, channels)
    table[:-1] = random.standard_normal((20, channels))
    return table, random.integers(PADDING, 20, (count, cells), np.int32)


@pytest.mark.parametrize(("count", "channels", "side", "outputs"), [(0, 3, 1, 64), (1, 3, 7, 64), (601, 64, 3, 128)])
def test_convolution_equals_a_plain_product(count, channels, side, outputs):
    random = np.random.default_rng(0)
    table, windows = table_and_windows(random, channels, count, side * side)
    weight, bias = random.standard_normal((outputs, channels, side, side)), random.standard_normal(outputs)
    added, rows = table_and_windows(random, outputs, count, 1)[0], random.integers(20, size=count, dtype=np.int32)
    plain = np.einsum("wkc,ock->wo", table[windows], weight.reshape(outputs, channels, -1)) + bias

    filters = pack_filters(weight, bias)
    np.testing.assert_allclose(convolve(table, windows, filters, relu=False)[:-1], plain, atol=2e-4)
    fused = convolve(table, windows, filters, True, (added, rows))
    np.testing.assert_allclose(fused[:-1], np.maximum(plain + added[rows], 0), atol=2e-4)
    assert not fused[PADDING].any()


def test_pooling_takes_each_channels_largest():
    table, windows = table_and_windows(np.random.default_rng(0), 128, 50, 9)
    np.abs(table, out=table)
    np.testing.assert_array_equal(max_pool(table, windows)[:-1], table[windows].max(axis=1))


def test_a_nan_is_passed_on_for_the_caller_to_refuse():
    table, windows = new_table(2, 64), np.array([[0, 1], [1, 0]], np.int32)
    table[0], table[1] = np.nan, 1
    assert np.isnan(max_pool(table, windows)[:-1]).all()
    assert np.isnan(convolve(table, windows, pack_filters(np.ones((64, 64, 1, 2)), np.ones(64)), True)[:-1]).all()
