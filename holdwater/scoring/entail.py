"""Asks the NLI model about a plan's links."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holdwater.engine.entailment.protocol import THRESHOLD, Array, PairModel, download
from holdwater.meter import Meter
from holdwater.scoring.plan import Plan
from holdwater.scoring.waves import waves


def entail(plan: Plan, steps: Any, mode: str, load_model: Callable[[], PairModel], meter: Meter) -> Array:
    """Each link's value, on the model's device: its probability in `soft`, else 1 or 0. One never asked is 0."""
    matched = plan.identical.astype(np.float32)
    values, asked, reversed_too = None, 0, 0
    for wave in [np.flatnonzero(~plan.identical)] if mode == "soft" else waves(plan, matched):
        if not len(wave):
            continue
        model = load_model()
        values = model.upload(matched.copy()) if values is None else values
        asked += len(wave)
        with meter.stage("entail"):
            answers = model.probabilities(steps, plan.premises[wave], plan.hypotheses[wave], meter)
            if mode == "mutual":
                wave = wave[download(answers >= THRESHOLD)]
                if not len(wave):
                    continue
                reversed_too += len(wave)
                answers = model.probabilities(steps, plan.hypotheses[wave], plan.premises[wave], meter)
            values[wave] = answers if mode == "soft" else (answers >= THRESHOLD) * 1.0
            matched[wave] = download(answers >= THRESHOLD)
    _count_savings(plan, 2 if mode == "mutual" else 1, asked, reversed_too, meter)
    return matched if values is None else values


def _count_savings(plan: Plan, directions: int, asked: int, reversed_too: int, meter: Meter) -> None:
    """With `nli_pairs`, the four savings add up to `every_cell_pairs`."""
    identical_cells, links = np.count_nonzero(plan.identical[plan.cells]), np.count_nonzero(~plan.identical)
    meter.count("every_cell_pairs", directions * len(plan.cells))
    meter.count("saved_identical", directions * identical_cells)
    meter.count("saved_repeated", directions * (len(plan.cells) - identical_cells - links))
    meter.count("saved_matched", directions * (links - asked))
    meter.count("saved_reverse", (directions - 1) * asked - reversed_too)
