"""Lays out the pairs of steps that the NLI model may be asked about.

Cells with the same two steps share a *link*, which is asked at most once. A cell that is not in the plan is 0.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from holdwater.kernels.lines import Lines, lines_of
from holdwater.scoring.measures.agreement.cells import Cells, every_cell, steps_at
from holdwater.scoring.measures.agreement.intern import Interned
from holdwater.scoring.measures.agreement.likeness import likeness, terms_of
from holdwater.scoring.measures.agreement.screen import screened_cells


@dataclass
class LinkPlan:
    heights: np.ndarray
    widths: np.ndarray
    lines: Lines
    size: int
    """How many cells it has."""
    cells: np.ndarray
    """Each cell's link, row by row. A screened plan has no even stride, so its cells follow again, by column."""
    cell_lines: tuple[np.ndarray, np.ndarray]
    """The row and the column of each of the first `size`, as places in `lines`."""
    premises: np.ndarray
    hypotheses: np.ndarray
    likeness: np.ndarray
    """For each link, above 0."""

    @property
    def identical(self) -> np.ndarray:
        return self.premises == self.hypotheses


def plan(chains: Interned, mutual: bool, screen: bool = False) -> LinkPlan:
    heights, widths, terms = chains.heights, chains.widths, terms_of(chains.texts)
    kept = screened_cells(chains, terms, mutual) if screen else every_cell(heights, widths)
    premises, hypotheses, cells = links_of(kept, chains, mutual)
    rows = (np.cumsum(heights) - heights)[kept.matrices] + kept.rows
    columns = (heights.sum() + np.cumsum(widths) - widths)[kept.matrices] + kept.columns
    lines = lines_of(heights, widths)
    if screen:
        lengths = np.bincount(np.concatenate([rows, columns]), minlength=len(lines.starts))
        lines = Lines(np.cumsum(lengths) - lengths, np.ones_like(lengths), lengths, lines.matrices)
        cells = np.concatenate([cells, cells[np.argsort(columns, kind="stable")]])
    alike = likeness(terms, premises, hypotheses, mutual) + np.float32(1)
    return LinkPlan(heights, widths, lines, len(rows), cells, (rows, columns), premises, hypotheses, alike)


def links_of(cells: Cells, chains: Interned, mutual: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct links' premises and hypotheses, and each cell's link."""
    left, right = steps_at(cells, chains)
    if mutual:
        # One "no" settles a link, and a shorter step seldom entails a longer one, so that way is asked first.
        order = np.argsort(np.argsort(pc.binary_length(chains.texts).to_numpy(), kind="stable"))
        swap = order[left] > order[right]
        left, right = np.where(swap, right, left), np.where(swap, left, right)
    links, of_cell = np.unique(left << 32 | right, return_inverse=True)
    return links >> 32, links & 0xFFFFFFFF, of_cell
