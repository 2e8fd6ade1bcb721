"""Finds which sliding windows of a batch of grids are the same."""

import numba
import numpy as np

PADDING = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)
Pair = tuple[int, int]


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
