"""Convolution and pooling in fp32 over a list of windows, for CPUs with AVX-512.

Activations are a table [row, channel], and a window lists a row for each of its cells. A table ends in an extra row
of zeros, which is where PADDING points. A window's result does not depend on the windows beside it.
"""

from typing import NamedTuple

import numba
import numpy as np

from holdwater.kernels.simd import aligned_floats, load, maximum, multiply_add, splat, store

# A tile of 6 windows by 64 outputs keeps its sums in 24 of the 32 vector registers.
_ROWS, PANEL = 6, 64
_TILES_PER_TASK = 16  # their inputs stay in the L2 cache while the weights stream past


class Filters(NamedTuple):
    weights: np.ndarray  # [panel, cell and channel, output in the panel]
    bias: np.ndarray


def pack_filters(weight: np.ndarray, bias: np.ndarray) -> Filters:
    """Takes [output, channel, y, x], with a multiple of PANEL outputs."""
    packed = aligned_floats(weight.size).reshape(len(weight) // PANEL, -1, PANEL)
    packed[:] = weight.transpose(0, 2, 3, 1).reshape(len(packed), PANEL, -1).transpose(0, 2, 1)
    return Filters(packed, bias.astype(np.float32))


def new_table(rows: int, channels: int) -> np.ndarray:
    # NumPy asks for huge pages and Numba does not, and faulting in small ones costs more than the cheaper layers do.
    size = (rows + 1) * channels
    spare = np.empty(size + 16, np.float32)
    table = spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(rows + 1, channels)
    table[-1] = 0
    return table


def convolve(
    table: np.ndarray,
    windows: np.ndarray,
    filters: Filters,
    relu: bool,
    shortcut: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Returns a table with a row for each window. `shortcut` is a table, and the row of it to add to each window."""
    out = new_table(len(windows), len(filters.bias))
    added, added_rows = shortcut or (out[-1:], np.zeros(len(windows), np.int32))
    threads = numba.get_num_threads()
    tasks = threads * -(-len(windows) // (threads * _TILES_PER_TASK * _ROWS))
    _convolve(table, windows, *filters, added, added_rows, np.float32(0 if relu else -np.inf), out, tasks)
    return out


def max_pool(table: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For a table with nothing below 0, and a multiple of PANEL channels."""
    out = new_table(len(windows), table.shape[1])
    _max_pool(table, windows, out)
    return out


@numba.njit(parallel=True, cache=True, nogil=True)
def _max_pool(table: np.ndarray, windows: np.ndarray, out: np.ndarray) -> None:
    for window in numba.prange(len(windows)):
        _pool_window(table, windows, window, out)


@numba.njit(cache=True)
def _pool_window(table: np.ndarray, windows: np.ndarray, window: int, out: np.ndarray) -> None:
    for channel in range(0, table.shape[1], PANEL):
        largest = nans = zeros = splat(np.float32(0), PANEL)
        for cell in range(windows.shape[1]):
            values = load(table, _start(table, windows[window, cell]) + channel, PANEL)
            largest, nans = maximum(largest, values), multiply_add(values, zeros, nans)  # `maximum` can drop a NaN
        store(out, window * table.shape[1] + channel, largest + nans)


@numba.njit(cache=True, inline="always")
def _start(table: np.ndarray, row: int) -> int:
    return (row if row >= 0 else len(table) - 1) * table.shape[1]


@numba.njit(parallel=True, cache=True, nogil=True)
def _convolve(
    table: np.ndarray,
    windows: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    added: np.ndarray,
    added_rows: np.ndarray,
    floor: np.float32,
    out: np.ndarray,
    tasks: int,
) -> None:
    tiles = -(-len(windows) // _ROWS)
    for task in numba.prange(tasks):
        first, last = tiles * task // tasks * _ROWS, min(tiles * (task + 1) // tasks * _ROWS, len(windows))
        part = slice(first, last)
        _convolve_part(table, windows[part], Filters(weights, bias), added, added_rows[part], floor, out[part])


@numba.njit(cache=True)
def _convolve_part(
    table: np.ndarray,
    windows: np.ndarray,
    filters: Filters,
    added: np.ndarray,
    added_rows: np.ndarray,
    floor: np.float32,
    out: np.ndarray,
) -> None:
    (count, cells), channels, outputs = windows.shape, table.shape[1], out.shape[1]
    starts = np.empty((count + _ROWS, cells), np.uint64)
    for row in range(len(starts) if count else 0):
        for cell in range(cells):
            starts[row, cell] = _start(table, windows[min(row, count - 1), cell])  # copies fill up the last tile
    x, weights, sums = table.reshape(-1), filters.weights, aligned_floats(_ROWS * PANEL)
    for column in range(0, outputs, PANEL):
        for row in range(0, count, _ROWS):
            s0 = s1 = s2 = s3 = s4 = s5 = load(filters.bias, column, PANEL)
            at = column * cells * channels
            for cell in range(cells):
                r0, r1, r2 = starts[row, cell], starts[row + 1, cell], starts[row + 2, cell]
                r3, r4, r5 = starts[row + 3, cell], starts[row + 4, cell], starts[row + 5, cell]
                for channel in range(np.uint64(channels)):
                    w = load(weights, at, PANEL)
                    at += PANEL
                    s0 = multiply_add(splat(x[r0 + channel], PANEL), w, s0)
                    s1 = multiply_add(splat(x[r1 + channel], PANEL), w, s1)
                    s2 = multiply_add(splat(x[r2 + channel], PANEL), w, s2)
                    s3 = multiply_add(splat(x[r3 + channel], PANEL), w, s3)
                    s4 = multiply_add(splat(x[r4 + channel], PANEL), w, s4)
                    s5 = multiply_add(splat(x[r5 + channel], PANEL), w, s5)
            store(sums, 0, s0)
            store(sums, PANEL, s1)
            store(sums, 2 * PANEL, s2)
            store(sums, 3 * PANEL, s3)
            store(sums, 4 * PANEL, s4)
            store(sums, 5 * PANEL, s5)
            for r in range(min(_ROWS, count - row)):
                y = load(sums, r * PANEL, PANEL) + load(added, added_rows[row + r] * outputs + column, PANEL)
                store(out, (row + r) * outputs + column, maximum(splat(floor, PANEL), y))  # this order keeps a NaN
