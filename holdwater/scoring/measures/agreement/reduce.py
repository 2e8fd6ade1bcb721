"""From the links' values to each comparison's CoTA, and from ranked words to token rank, with the evidence."""

import numpy as np
import pyarrow as pa

from holdwater.engine.devices import triton_works
from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.kernels.ragged_max import ragged_max
from holdwater.kernels.token_rank import compare_rankings, find_words
from holdwater.scoring.measures.agreement.intern import Interned
from holdwater.scoring.measures.agreement.plan import LinkPlan


def reduce(plan: LinkPlan, values: Array) -> tuple[np.ndarray, pa.ListArray, np.ndarray]:
    """CoTA, the mean of the row and column maxima; for each row a column that matched, or null; and which lines did."""
    if not isinstance(values, np.ndarray) and not triton_works(values.device):
        values = values.cpu().numpy()
    if isinstance(values, np.ndarray):
        maxima, places = ragged_max(values, plan.cells, plan.lines)
    else:
        from holdwater.kernels import ragged_max_triton

        maxima, places = ragged_max_triton.ragged_max(values, plan.cells, plan.lines)
    totals = np.bincount(plan.lines.matrices, weights=maxima, minlength=len(plan.heights))
    offsets = np.concatenate([[0], np.cumsum(plan.heights)])
    matched = maxima >= THRESHOLD
    rows, columns = np.flatnonzero(matched[: offsets[-1]]), np.zeros(offsets[-1], np.int32)
    first_columns = offsets[-1] + np.cumsum(plan.widths) - plan.widths
    columns[rows] = (
        plan.cell_lines[1][plan.lines.starts[rows] + places[rows]] - first_columns[plan.lines.matrices[rows]]
    )
    matches = pa.ListArray.from_arrays(offsets.astype(np.int32), pa.array(columns, mask=~matched[: offsets[-1]]))
    return totals / (plan.heights + plan.widths), matches, matched


def compare_words(words: Interned, k: int) -> tuple[np.ndarray, np.ndarray, pa.ListArray]:
    """Token rank, token agreement, and each word's place in the probe's list."""
    lists = words.ids.copy(), words.offsets, words.originals, words.probes  # Numba compiles anew for a read-only array
    places, offsets = find_words(*lists)
    return *compare_rankings(*lists, k), pa.ListArray.from_arrays(offsets, pa.array(places, mask=places < 0))
