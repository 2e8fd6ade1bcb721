"""Lays out the pairs of steps that the NLI model may be asked about.

Each comparison of two chains is a matrix with a cell for each pair of steps. Cells with the same two steps share
a *link*, which is asked at most once.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from holdwater.kernels.lines import Lines, lines_of
from holdwater.scoring.intern import Interned
from holdwater.scoring.likeness import word_overlap


@dataclass
class Plan:
    heights: np.ndarray
    widths: np.ndarray
    lines: Lines
    cells: np.ndarray
    """Each cell's link."""
    cell_lines: tuple[np.ndarray, np.ndarray]
    """Each cell's row and column, as places in `lines`."""
    premises: np.ndarray
    hypotheses: np.ndarray
    likeness: np.ndarray
    """For each link, above 0."""

    @property
    def identical(self) -> np.ndarray:
        return self.premises == self.hypotheses


def plan(chains: Interned, mutual: bool) -> Plan:
    sizes = np.diff(chains.offsets)
    heights, widths = sizes[chains.originals], sizes[chains.probes]
    lines = lines_of(heights, widths)
    rows = int(heights.sum())
    row_of_cell = np.repeat(np.arange(rows), lines.lengths[:rows])
    matrix = lines.matrices[row_of_cell]
    i = row_of_cell - (np.cumsum(heights) - heights)[matrix]
    j = np.arange(len(matrix)) - lines.starts[row_of_cell]
    left = chains.ids[chains.offsets[chains.originals][matrix] + i].astype(np.int64)
    right = chains.ids[chains.offsets[chains.probes][matrix] + j].astype(np.int64)

    if mutual:
        # One "no" settles a link, and a shorter step seldom entails a longer one, so that way is asked first.
        order = np.argsort(np.argsort(pc.binary_length(chains.texts).to_numpy(), kind="stable"))
        swap = order[left] > order[right]
        left, right = np.where(swap, right, left), np.where(swap, left, right)
    links, cells = np.unique(left << 32 | right, return_inverse=True)
    premises, hypotheses = links >> 32, links & 0xFFFFFFFF
    likeness = word_overlap(chains.texts, premises, hypotheses) + np.float32(1)
    column_of_cell = rows + (np.cumsum(widths) - widths)[matrix] + j
    return Plan(heights, widths, lines, cells, (row_of_cell, column_of_cell), premises, hypotheses, likeness)
