"""Each comparison of two chains is a matrix, with a row for each step of the original and a column for the probe's."""

from typing import NamedTuple

import numpy as np

from holdwater.kernels.lines import number_within
from holdwater.scoring.measures.agreement.intern import Interned


class Cells(NamedTuple):
    matrices: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    def take(self, which: np.ndarray) -> "Cells":
        return Cells(*(each[which] for each in self))


def every_cell(heights: np.ndarray, widths: np.ndarray) -> Cells:
    """Matrix by matrix, and row by row."""
    matrices, rows = number_within(heights)
    row_of_cell, columns = number_within(widths[matrices])
    return Cells(matrices[row_of_cell], rows[row_of_cell], columns)


def steps_at(cells: Cells, chains: Interned) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's step of the original, and of the probe."""
    left = chains.ids[chains.offsets[chains.originals[cells.matrices]] + cells.rows]
    right = chains.ids[chains.offsets[chains.probes[cells.matrices]] + cells.columns]
    return left.astype(np.int64), right.astype(np.int64)
