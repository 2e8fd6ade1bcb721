"""Decides which pairs of steps the NLI model is asked about, and in what order.

Each comparison of two chains is a matrix with a cell for each pair of steps. Cells with the same two steps share
a *link*, which is asked at most once. A binary maximum stops at 1, so a cell whose row and column both have a
match can't change the score: waves ask the likeliest cells first, and skip those. Scores stay exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from holdwater.kernels.ragged_max import Lines, lines_of, ragged_max
from holdwater.kernels.word_overlap import word_overlap, word_signatures
from holdwater.scoring.intern import Interned

# Measured: a second guess saves 1% more pairs, and nine save no more than two.
_GUESSES = 2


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

    text, text_offsets = _bytes_of(chains.texts)
    if mutual:
        # One "no" settles a link, and a shorter step seldom entails a longer one, so that way is asked first.
        order = np.argsort(np.argsort(np.diff(text_offsets), kind="stable"))
        swap = order[left] > order[right]
        left, right = np.where(swap, right, left), np.where(swap, left, right)
    links, cells = np.unique(left << 32 | right, return_inverse=True)
    premises, hypotheses = links >> 32, links & 0xFFFFFFFF
    likeness = word_overlap(word_signatures(text, text_offsets), premises, hypotheses) + np.float32(1)
    column_of_cell = rows + (np.cumsum(widths) - widths)[matrix] + j
    return Plan(heights, widths, lines, cells, (row_of_cell, column_of_cell), premises, hypotheses, likeness)


def waves(plan: Plan, matched: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the links to ask next. Before taking another wave, the caller sets `matched` to 1 for those that are."""
    unasked = ~plan.identical
    for guesses_left in range(_GUESSES, -1, -1):
        open_lines = ragged_max(matched, plan.cells, plan.lines)[0] == 0
        wanted = np.zeros_like(unasked)
        if guesses_left:
            _, best = ragged_max(plan.likeness * unasked, plan.cells, plan.lines)
            best_cells = plan.lines.starts + best * plan.lines.strides
            wanted[plan.cells[best_cells[open_lines & (best >= 0)]]] = True
        else:
            rows, columns = plan.cell_lines
            wanted[plan.cells[open_lines[rows] | open_lines[columns]]] = True
        wave = np.flatnonzero(wanted & unasked)
        unasked[wave] = False
        yield wave


def _bytes_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, text = texts.buffers()
    # Copies: Numba compiles again for read-only arrays.
    return np.frombuffer(text or b"", np.uint8).copy(), np.frombuffer(offsets, np.int32, len(texts) + 1).copy()
