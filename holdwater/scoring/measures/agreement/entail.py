"""Asks the NLI model about a plan's links."""

from typing import Any

import numpy as np

from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.meter import Meter
from holdwater.scoring.measures.agreement.plan import LinkPlan
from holdwater.scoring.measures.agreement.waves import waves
from holdwater.scoring.nli import SharedNli


def entail(plan: LinkPlan, steps: Any, mode: str, nli: SharedNli | None, meter: Meter) -> Array:
    """Each link's value, on the model's device: its probability in `soft`, else 1 or 0. One never asked is 0."""
    values, asked, pairs = plan.identical.astype(np.float32), 0, 0
    for wave in [np.flatnonzero(~plan.identical)] if mode == "soft" else waves(plan, values):
        values[wave], cost = ask_links(plan.premises[wave], plan.hypotheses[wave], steps, mode, nli, meter)
        asked, pairs = asked + len(wave), pairs + cost
    _count_savings(plan, 2 if mode == "mutual" else 1, asked, pairs, meter)
    return nli.load(meter).upload(values) if nli and asked else values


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


def _count_savings(plan: LinkPlan, directions: int, asked: int, pairs: int, meter: Meter) -> None:
    """With `nli_pairs` and the screen's own saving, these add up to `every_cell_pairs`."""
    identical_cells, links = (
        np.count_nonzero(plan.identical[plan.cells[: plan.size]]),
        np.count_nonzero(~plan.identical),
    )
    meter.count("every_cell_pairs", directions * plan.heights @ plan.widths)
    meter.count("saved_identical", directions * identical_cells)
    meter.count("saved_repeated", directions * (plan.size - identical_cells - links))
    meter.count("saved_matched", directions * (links - asked))
    meter.count("saved_reverse", directions * asked - pairs)
