"""The maximum of every row and column of many matrices of different shapes, on the CPU."""

import numba
import numpy as np

from holdwater.kernels.lines import Lines


def ragged_max(values: np.ndarray, cells: np.ndarray, lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """Each line's largest `values[cell]`, and the first place that holds it. With none above 0: 0 and -1."""
    maxima, places = np.empty(len(lines.starts), np.float32), np.empty(len(lines.starts), np.int32)
    _ragged_max(values, cells, lines.starts, lines.strides, lines.lengths, maxima, places)
    return maxima, places


@numba.njit(parallel=True, cache=True)
def _ragged_max(
    values: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    strides: np.ndarray,
    lengths: np.ndarray,
    maxima: np.ndarray,
    places: np.ndarray,
) -> None:
    for line in numba.prange(len(starts)):
        best, best_place = np.float32(0), -1
        for place in range(lengths[line]):
            value = values[cells[starts[line] + place * strides[line]]]
            if value > best:
                best, best_place = value, place
        maxima[line], places[line] = best, best_place
