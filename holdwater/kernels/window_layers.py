"""Finds the distinct sliding windows of a batch, and convolves and pools those in fp32, for CPUs with AVX-512.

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
PADDING = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)
Pair = tuple[int, int]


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


def distinct_windows(grids: np.ndarray, size: Pair, stride: Pair, padding: Pair) -> tuple[np.ndarray, np.ndarray]:
    """For int32 [grid, y, x], returns the distinct windows as [window, cell], and which one is at each position."""
    padded = np.pad(grids, [(0, 0), *((each, each) for each in padding)], constant_values=PADDING)
    rows, columns = ((padded.shape[1 + axis] - size[axis]) // stride[axis] + 1 for axis in (0, 1))
    which = np.empty((len(grids), rows, columns), np.int32)
    windows = np.empty((which.size, size[0] * size[1]), np.int32)
    offsets = np.add.outer(np.arange(size[0]) * padded.shape[2], np.arange(size[1])).ravel().astype(np.uint64)
    return windows[: _number(padded, offsets, stride, windows, which)], which


@numba.njit(cache=True, nogil=True)
def _number(grids: np.ndarray, offsets: np.ndarray, stride: Pair, windows: np.ndarray, which: np.ndarray) -> int:
    cells, found = grids.reshape(-1), 0
    bits = int(np.log2(which.size + 1)) + 2
    slots = np.zeros(1 << bits, np.int32)  # 1 + a window's number, or 0 where free
    for grid, row, column in np.ndindex(which.shape):
        corner = np.uint64((grid * grids.shape[1] + row * stride[0]) * grids.shape[2] + column * stride[1])
        # Most windows are as they were in the grid before, which saves a look-up that would miss the cache.
        if grid and _holds(windows, which[grid - 1, row, column], cells, corner, offsets):
            which[grid, row, column] = which[grid - 1, row, column]
            continue
        digest = np.uint64(0)
        for cell, offset in enumerate(offsets):
            windows[found, cell] = cells[corner + offset]
            digest = (digest + np.uint64(cells[corner + offset])) * _MIX
        slot = np.int64(digest >> np.uint64(64 - bits))
        while slots[slot] and not _holds(windows, slots[slot] - 1, cells, corner, offsets):
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            found += 1
            slots[slot] = found
        which[grid, row, column] = slots[slot] - 1
    return found


@numba.njit(cache=True, inline="always")
def _holds(windows: np.ndarray, window: int, cells: np.ndarray, corner: np.uint64, offsets: np.ndarray) -> bool:
    unlike = 0
    for cell in range(len(offsets)):
        unlike |= windows[np.uint64(window), cell] ^ cells[corner + offsets[cell]]
    return unlike == 0
