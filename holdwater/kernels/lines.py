"""The layout of ragged matrices, as the `ragged_max` kernels take it."""

from typing import NamedTuple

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
    of_row, row = number_within(heights)
    of_column, column = number_within(widths)
    return Lines(
        starts=np.concatenate([first_cells[of_row] + row * widths[of_row], first_cells[of_column] + column]),
        strides=np.concatenate([np.ones_like(row), widths[of_column]]),
        lengths=np.concatenate([widths[of_row], heights[of_column]]),
        matrices=np.concatenate([of_row, of_column]),
    )


def number_within(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each member of groups of these sizes: its group, and its place in it."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]
