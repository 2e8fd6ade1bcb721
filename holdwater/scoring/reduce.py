"""From the links' values to each comparison's CoTA, with the evidence."""

import numpy as np
import pyarrow as pa

from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.kernels.ragged_max import ragged_max
from holdwater.scoring.plan import Plan


def reduce(plan: Plan, values: Array) -> tuple[np.ndarray, pa.ListArray]:
    """CoTA is the mean of the row and column maxima. The list gives, for each row, a column that matched or null."""
    if isinstance(values, np.ndarray):
        maxima, places = ragged_max(values, plan.cells, plan.lines)
    else:
        from holdwater.kernels import ragged_max_triton

        maxima, places = ragged_max_triton.ragged_max(values, plan.cells, plan.lines)
    totals = np.bincount(plan.lines.matrices, weights=maxima, minlength=len(plan.heights))
    offsets = np.concatenate([[0], np.cumsum(plan.heights)])
    rows = slice(offsets[-1])
    matches = pa.ListArray.from_arrays(offsets.astype(np.int32), pa.array(places[rows], mask=maxima[rows] < THRESHOLD))
    return totals / (plan.heights + plan.widths), matches
