import numpy as np
import pytest

from holdwater.engine.devices import cpu_features
from holdwater.kernels.int8_linear import int8_linear, quantise_weights

pytestmark = pytest.mark.skipif("avx512vnni" not in cpu_features(), reason="needs AVX-512 VNNI")


def layer(rows, inputs=256, outputs=128):
    random = np.random.default_rng(rows)
    return [random.standard_normal(shape, np.float32) for shape in ((rows, inputs), (outputs, inputs), outputs)]


def relative_error(x, weight, bias):
    exact = x.astype(float) @ weight.T + bias
    errors = int8_linear(x, quantise_weights(weight, bias)) - exact
    return (np.linalg.norm(errors, axis=1) / np.linalg.norm(exact, axis=1)).max()


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 128, 128), (6, 256, 384), (7, 768, 128), (601, 256, 256)])
def test_it_is_close_to_the_exact_product(rows, inputs, outputs):
    assert relative_error(*layer(rows, inputs, outputs)) < 0.02


def test_an_outlier_does_not_round_the_other_channels_away():
    x, weight, bias = layer(20)
    x[:, 5], weight[:, 5] = 0, 40
    step = 40 / 127
    unrotated = np.linalg.norm(x @ (np.rint(weight / step) * step - weight).T) / np.linalg.norm(x @ weight.T)
    assert relative_error(x, weight, bias) < unrotated / 2


def test_a_row_does_not_depend_on_its_batch():
    x, weight, bias = layer(50)
    weights = quantise_weights(weight, bias)
    np.testing.assert_array_equal(int8_linear(x, weights)[17:18], int8_linear(x[17:18], weights))


def test_zeros_and_no_rows():
    x, weight, bias = layer(3)
    np.testing.assert_allclose(int8_linear(x * 0, quantise_weights(weight * 0, bias)), np.tile(bias, (3, 1)))
    assert int8_linear(x[:0], quantise_weights(weight, bias)).shape == (0, 128)
