"""Chooses the links to ask about, wave by wave.

A binary maximum stops at 1, so a cell whose row and column both have a match can't change the score. Waves ask the
likeliest cells first, and skip those. Scores stay exact.
"""

from collections.abc import Iterator

import numpy as np

from holdwater.kernels.ragged_max import ragged_max
from holdwater.scoring.measures.agreement.plan import LinkPlan

_GUESSES = 2  # more save about 1% of the pairs, and make the batches smaller


def waves(plan: LinkPlan, matched: np.ndarray) -> Iterator[np.ndarray]:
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
            wanted[plan.cells[: plan.size][open_lines[rows] | open_lines[columns]]] = True
        wave = np.flatnonzero(wanted & unasked)
        unasked[wave] = False
        yield wave
