"""`consistency` beside SelfCheckGPT's way, which puts each step to the NLI model against each whole sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from holdwater.analysis.ranking import Tally
from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.workload import Workload
from holdwater.engine.entailment.protocol import PairModel
from holdwater.runs.result import Run
from holdwater.scoring.measures.support import Consistency
from holdwater.scoring.pipeline import Pipeline

LABELS = "published_steps"
"""An input column with a label for each step of the original: true or "accurate" for a sound one."""

Predict = Callable[[list[tuple[str, str]]], np.ndarray]
"""Each pair's probabilities of entailment and, if the model has it, of contradiction."""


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
    if not (judged := _judged(run)):
        return
    steps, samples, our_scores, labels = zip(*judged, strict=True)
    peer, scores = measure(
        "consistency",
        f"SelfCheckGPT's way in tuned sentence-transformers, {precision}",
        "steps",
        len(steps),
        partial(selfcheck, steps, samples, predict),
        repeats=1,
        warm_up=partial(selfcheck, steps[:1], samples[:1], predict),
    )
    sound = np.array([label in (True, "accurate") for label in labels])
    if 0 < sound.sum() < len(sound):
        for result, values in ((ours, our_scores), (peer, scores)):
            result.details["step_auroc"] = Tally.of(np.array(values), sound).auroc()
    yield ours
    yield peer.beside(ours)


def selfcheck(steps: Sequence[str], samples: Sequence[list[str]], predict: Predict) -> list[float]:
    """Each step's mean of e / (e + c) over its samples, from one `predict` for the distinct pairs, sorted by length."""
    distinct = {(sample, step) for step, own in zip(steps, samples, strict=True) for sample in own}
    pairs = sorted(distinct, key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
    found = predict(pairs)
    known = dict(zip(pairs, found[:, 0] / (found.sum(axis=1) if found.shape[1] > 1 else 1), strict=True))
    return [float(np.mean([known[sample, step] for sample in own])) for step, own in zip(steps, samples, strict=True)]


def _judged(run: Run) -> list[tuple[str, list[str], float, Any]]:
    """Each step that has a consistency, with its question's whole probes, that score, and its label if it has one."""
    questions: list[list[list[str]]] = []
    for reply in run.explanations.select(["role", "status", "steps"]).to_pylist():
        if reply["role"] == "original":
            questions.append([reply["steps"]])
        elif reply["status"] == "ok":
            questions[-1].append(reply["steps"])
    return [
        (step, [" ".join(probe) for probe in probes], score, label)
        for (steps, *probes), row in zip(questions, run.scores.to_pylist(), strict=True)
        for step, score, label in zip(
            steps, row["step_consistency"] or (), row.get(LABELS) or [None] * len(steps), strict=False
        )
        if score is not None
    ]
