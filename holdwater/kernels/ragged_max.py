"""The maximum of every row and column of many matrices of different shapes, on the CPU."""

from typing import NamedTuple

import numba
import numpy as np


class Lines(NamedTuple):
    """Every row of every matrix, then every column, each as a strided run of cells."""

    starts: np.ndarray
    strides: np.ndarray
    lengths: np.ndarray
    matrices: np.ndarray


def lines_of(heights: np.ndarray, widths: np.ndarray) -> Lines:
    """Describes matrices that lie one after another, each row by row."""
    first_cells = np.cumsum(heights * widths) - heights * widths
    of_row, row = _number_within(heights)
    of_column, column = _number_within(widths)
    return Lines(
        starts=np.concatenate([first_cells[of_row] + row * widths[of_row], first_cells[of_column] + column]),
        strides=np.concatenate([np.ones_like(row), widths[of_column]]),
        lengths=np.concatenate([widths[of_row], heights[of_column]]),
        matrices=np.concatenate([of_row, of_column]),
    )


def _number_within(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]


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
