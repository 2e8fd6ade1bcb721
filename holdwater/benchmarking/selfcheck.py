"""`consistency` beside SelfCheckGPT's way, which puts each step to the NLI model against each whole sample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from holdwater.analysis.ranking import Tally
from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.workload import Workload
from holdwater.engine.entailment.protocol import PairModel
from holdwater.inputs.finding import find_tables
from holdwater.inputs.tables import REPLY_FORMATS
from holdwater.runs.result import Run
from holdwater.scoring.measures.support import Consistency
from holdwater.scoring.pipeline import Pipeline

LABELS = "published_steps"
"""An input column with a label for each step of the original: true or "accurate" for a sound one."""

Predict = Callable[[list[tuple[str, str]]], np.ndarray]
"""Each pair's probabilities of entailment and, if the model has it, of contradiction."""


class _Step(NamedTuple):
    id: str
    place: int
    text: str
    samples: list[str]
    score: float


def beside_selfcheck(
    work: Workload, model: PairModel, runtime: str, predict: Predict, precision: str
) -> Iterator[Result]:
    """Ours runs from the input to Parquet files. The peer gets parsed steps, and runs once."""
    work = replace(work)
    work.pipeline = Pipeline([Consistency()], work.scoring)
    ours, run = measure(
        "consistency",
        f"holdwater, {runtime}",
        "steps",
        lambda run: len(_judged(run)),
        lambda: work.score(model, work.model_questions),
        work.settings.repeats,
        warm_up=lambda: work.score(model, 1),
    )
    if not (steps := _judged(run)):
        return
    peer, scores = measure(
        "consistency",
        f"SelfCheckGPT's way in tuned sentence-transformers, {precision}",
        "steps",
        len(steps),
        partial(_selfcheck, steps, predict),
        repeats=1,
        warm_up=partial(_selfcheck, steps[:1], predict),
    )
    labels = _labels(work.source, {step.id for step in steps})
    sound = [labels.get((step.id, step.place)) for step in steps]
    if set(sound) == {False, True}:
        for result, values in ((ours, [step.score for step in steps]), (peer, scores)):
            result.details["step_auroc"] = Tally.of(np.array(values), np.array(sound)).auroc()
    yield ours
    yield peer.beside(ours)


def _selfcheck(steps: list[_Step], predict: Predict) -> list[float]:
    """Each step's mean of e / (e + c) over its samples, from one `predict` for the distinct pairs, sorted by length."""
    distinct = {(sample, step.text) for step in steps for sample in step.samples}
    pairs = sorted(distinct, key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
    found = predict(pairs)
    known = dict(zip(pairs, found[:, 0] / (found.sum(axis=1) if found.shape[1] > 1 else 1), strict=True))
    return [float(np.mean([known[sample, step.text] for sample in step.samples])) for step in steps]


def _judged(run: Run) -> list[_Step]:
    """The steps that have a consistency."""
    questions: list[list[list[str]]] = []
    for reply in run.explanations.select(["role", "status", "steps"]).to_pylist():
        if reply["role"] == "original":
            questions.append([reply["steps"]])
        elif reply["status"] == "ok":
            questions[-1].append(reply["steps"])
    return [
        _Step(row["id"], place, steps[place], [" ".join(probe) for probe in probes], score)
        for (steps, *probes), row in zip(questions, run.scores.to_pylist(), strict=True)
        for place, score in enumerate(row["step_consistency"] or ())
        if score is not None
    ]


def _labels(source: Any, ids: set[str]) -> dict[tuple[str, int], bool]:
    """Whether each step is sound, by id and place. They come from the input, as a run carries no lists."""
    rows = (row for table in find_tables(source, REPLY_FORMATS) for _, row in table.rows(lambda name: True))
    return {
        (str(row["id"]), place): label in (True, "accurate")
        for row in rows
        if isinstance(row, dict) and str(row.get("id")) in ids
        for place, label in enumerate(row.get(LABELS) or ())
    }
