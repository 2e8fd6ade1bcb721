"""Asks the NLI model about a plan's links, wave by wave, and reduces its answers to CoTA.

A binary maximum stops at 1, so a cell whose row and column both have a match can't change the score. Waves ask the
likeliest cells first, and skip those. Scores stay exact.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.kernels.ragged_max import ragged_max
from holdwater.meter import Meter
from holdwater.scoring.measures.agreement.plan import LinkPlan
from holdwater.scoring.nli import SharedNli

_GUESSES = 2  # more save about 1% of the pairs, and make the batches smaller


def entail(plan: LinkPlan, steps: Any, mode: str, nli: SharedNli | None, meter: Meter) -> Array:
    """Each link's value, on the model's device: its probability in `soft`, else 1 or 0. One never asked is 0."""
    values, asked, pairs = plan.identical.astype(np.float32), 0, 0
    for wave in [np.flatnonzero(~plan.identical)] if mode == "soft" else waves(plan, values):
        values[wave], cost = ask_links(plan.premises[wave], plan.hypotheses[wave], steps, mode, nli, meter)
        asked, pairs = asked + len(wave), pairs + cost
    _count_savings(plan, 2 if mode == "mutual" else 1, asked, pairs, meter)
    return nli.load(meter).upload(values) if nli and asked else values


def waves(plan: LinkPlan, matched: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the links to ask next. Before taking another wave, the caller sets `matched` to 1 for those that are."""
    unasked = ~plan.identical & ~plan.unrelated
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


def ask_links(
    premises: np.ndarray, hypotheses: np.ndarray, steps: Any, mode: str, nli: SharedNli | None, meter: Meter
) -> tuple[np.ndarray, int]:
    """The links' values, and how many pairs it took."""
    if not len(premises):
        return np.empty(0, np.float32), 0
    assert nli, "the reader said that no chain has a probe"
    answers = nli.ask(steps, premises, hypotheses, meter)
    if mode == "soft":
        return answers, len(premises)
    matched = answers >= THRESHOLD
    back = np.flatnonzero(matched & (mode == "mutual"))
    if len(back):
        matched[back] = nli.ask(steps, hypotheses[back], premises[back], meter) >= THRESHOLD
    return matched, len(premises) + len(back)


def reduce(plan: LinkPlan, values: Array) -> tuple[np.ndarray, pa.ListArray, np.ndarray]:
    """CoTA, the mean of the row and column maxima; for each row a column that matched, or null; and which lines did."""
    maxima, places = ragged_max(values, plan.cells, plan.lines)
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


def _count_savings(plan: LinkPlan, directions: int, asked: int, pairs: int, meter: Meter) -> None:
    """With `nli_pairs` and the screen's own saving, these add up to `every_cell_pairs`."""
    identical_cells, links = (
        np.count_nonzero(plan.identical[plan.cells[: plan.size]]),
        np.count_nonzero(~plan.identical),
    )
    meter.count("every_cell_pairs", directions * plan.heights @ plan.widths)
    meter.count("saved_identical", directions * identical_cells)
    meter.count("saved_repeated", directions * (plan.size - identical_cells - links))
    meter.count("saved_unrelated", directions * plan.unrelated.sum())
    meter.count("saved_matched", directions * (links - plan.unrelated.sum() - asked))
    meter.count("saved_reverse", directions * asked - pairs)
