"""An 8-bit linear layer for CPUs with AVX-512 VNNI.

DeBERTa's activations and weights have a few huge channels, and a scale wide enough for those rounds the rest away.
So both are first rotated by a Hadamard matrix, which spreads each outlier over 128 channels and cancels in the
product. Every token then gets its own scale: nothing is calibrated, and no row depends on the rows beside it.
"""

from typing import NamedTuple

import numba
import numpy as np

from holdwater.kernels.simd import (
    aligned_floats,
    dot_bytes,
    hadamard,
    largest_lane,
    load,
    maximum,
    minimum,
    multiply_add,
    smallest_lane,
    splat,
    store,
    to_bytes,
    to_float,
)

BLOCK = 128
# A tile of 6 rows by 64 outputs keeps its sums in 24 of the 32 vector registers.
_ROWS, _PANEL = 6, 64
_TILES_PER_TASK = 24  # their inputs stay in the L2 cache while the weights stream past


class Int8Weights(NamedTuple):
    levels: np.ndarray  # [panel, four channels, output in the panel], four bytes to an element
    scales: np.ndarray
    sums: np.ndarray  # of each output's levels
    bias: np.ndarray


def quantise_weights(weight: np.ndarray, bias: np.ndarray) -> Int8Weights:
    """Takes a float32 [outputs, inputs] matrix whose sides are multiples of BLOCK."""
    inputs = weight.shape[1]
    rotated = np.empty(weight.shape, np.float32)
    _rotate(weight.ravel(), rotated.ravel())
    scales = np.maximum(np.abs(rotated).max(axis=1), np.float32(1e-20)) / np.float32(127)
    levels = np.rint(rotated / scales[:, None]).astype(np.int8)
    packed = aligned_floats(weight.size // 4).view(np.int32).reshape(-1, inputs // 4, _PANEL)
    packed[:] = levels.view(np.int32).reshape(-1, _PANEL, inputs // 4).transpose(0, 2, 1)
    # Rotating both sides multiplies their product by BLOCK.
    return Int8Weights(packed, scales / np.float32(BLOCK), levels.sum(axis=1).astype(np.float32), bias.copy())


def int8_linear(x: np.ndarray, weights: Int8Weights) -> np.ndarray:
    """`x @ weight.T + bias` for contiguous float32 rows."""
    tiles = -(-len(x) // _ROWS)
    out = aligned_floats(tiles * _ROWS * len(weights.scales)).reshape(tiles * _ROWS, len(weights.scales))
    threads = numba.get_num_threads()
    _linear(x, *weights, out, threads * -(-tiles // (threads * _TILES_PER_TASK)))
    return out[: len(x)]


@numba.njit(cache=True)
def _rotate(source: np.ndarray, rotated: np.ndarray) -> None:
    for at in range(0, len(source), BLOCK):
        store(rotated, at, hadamard(load(source, at, BLOCK)))


@numba.njit(cache=True, error_model="numpy")
def _quantise_rows(x: np.ndarray, first_row: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    inputs = x.shape[1]
    levels, rotated = np.empty(rows * inputs, np.uint8), aligned_floats(inputs)
    scales, lows = np.empty(rows, np.float32), np.empty(rows, np.float32)
    for row in range(rows):
        _rotate(x[min(first_row + row, len(x) - 1)], rotated)  # the last tile is filled up with copies
        low = high = load(rotated, 0, 64)
        for at in range(64, inputs, 64):
            low, high = minimum(low, load(rotated, at, 64)), maximum(high, load(rotated, at, 64))
        lows[row] = smallest_lane(low)
        scales[row] = max(largest_lane(high) - lows[row], np.float32(1e-20)) / np.float32(255)
        low, per_level, half = splat(lows[row], 64), splat(np.float32(1) / scales[row], 64), splat(np.float32(0.5), 64)
        for at in range(0, inputs, 64):
            store(levels, row * inputs + at, to_bytes(multiply_add(load(rotated, at, 64) - low, per_level, half)))
    return levels.view(np.int32), scales, lows


@numba.njit(cache=True, error_model="numpy")
def _multiply_rows(x: np.ndarray, first_row: int, rows: int, weights: Int8Weights, out: np.ndarray) -> None:
    levels, scales, lows = _quantise_rows(x, first_row, rows)
    groups, packed = x.shape[1] // 4, weights.levels
    sums = np.empty(_ROWS * _PANEL, np.int32)
    for column in range(0, out.shape[1], _PANEL):
        for row in range(0, rows, _ROWS):
            s0 = s1 = s2 = s3 = s4 = s5 = splat(np.int32(0), _PANEL)
            for group in range(groups):
                w = load(packed, column * groups + group * _PANEL, _PANEL)
                at = row * groups + group
                s0 = dot_bytes(s0, splat(levels[np.uint64(at)], _PANEL), w)
                s1 = dot_bytes(s1, splat(levels[np.uint64(at + groups)], _PANEL), w)
                s2 = dot_bytes(s2, splat(levels[np.uint64(at + 2 * groups)], _PANEL), w)
                s3 = dot_bytes(s3, splat(levels[np.uint64(at + 3 * groups)], _PANEL), w)
                s4 = dot_bytes(s4, splat(levels[np.uint64(at + 4 * groups)], _PANEL), w)
                s5 = dot_bytes(s5, splat(levels[np.uint64(at + 5 * groups)], _PANEL), w)
            store(sums, 0, s0)
            store(sums, _PANEL, s1)
            store(sums, 2 * _PANEL, s2)
            store(sums, 3 * _PANEL, s3)
            store(sums, 4 * _PANEL, s4)
            store(sums, 5 * _PANEL, s5)
            weight_sums = load(weights.sums, column, _PANEL)
            weight_scales, bias = load(weights.scales, column, _PANEL), load(weights.bias, column, _PANEL)
            for r in range(_ROWS):
                y = to_float(load(sums, r * _PANEL, _PANEL)) * splat(scales[row + r], _PANEL)
                y = multiply_add(splat(lows[row + r], _PANEL), weight_sums, y)
                store(out, (first_row + row + r) * out.shape[1] + column, multiply_add(y, weight_scales, bias))


@numba.njit(parallel=True, cache=True)
def _linear(
    x: np.ndarray,
    levels: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    tasks: int,
) -> None:
    tiles = len(out) // _ROWS
    for task in numba.prange(tasks):
        first, last = tiles * task // tasks, tiles * (task + 1) // tasks
        _multiply_rows(x, first * _ROWS, (last - first) * _ROWS, Int8Weights(levels, scales, sums, bias), out)
