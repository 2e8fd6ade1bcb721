"""What each threshold on a score keeps of the originals, counted as `select` counts it."""

import math
import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from holdwater.analysis.ranking import HAIR, sweep
from holdwater.analysis.select import selectable
from holdwater.reporting.parts import KINDS, Section
from holdwater.reporting.study import Subject

_POINTS = 100


class Cut(NamedTuple):
    threshold: float
    kept: int
    labelled: int
    wrong: int


class Curve(NamedTuple):
    run: str
    kind: str
    score: str
    label: str
    questions: int
    cuts: list[Cut]
    """From the lowest threshold, which keeps all that can be kept."""
    suggested: int
    case: str
    """Of the originals that can be kept."""
    command: tuple[str, str] | None
    """What stands before the threshold and after it. A run in memory has none."""


def curves(it: Subject) -> Iterator[Curve]:
    """First that of the score that the findings lead with."""
    run, path, questions = it.run, it.run.stored.path, int(it.own.sum())
    for score in it.ranked:
        rows = selectable(run.originals, score)[it.own]
        if len(cuts := _cuts(it.values(score)[rows], it.values("correct")[rows])) > 1:
            before = [
                "holdwater",
                "select",
                str(path),
                "-o",
                "kept.parquet",
                "--score",
                score,
                "--threshold",
            ]
            command = (shlex.join(before), f"--keep original --kind {it.kind}") if path else None
            case, label = "prose" if (rows > it.has("whole")).any() else "whole", run.described[score].label
            yield Curve(run.name, it.kind, score, label, questions, cuts, _best(cuts), case, command)


def _cuts(values: np.ndarray, correct: np.ndarray) -> list[Cut]:
    """Thresholds are rounded down before anything is counted, so the one that is shown keeps just what is said."""
    finite = values[np.isfinite(values)]
    if not len(finite) or np.ptp(finite) <= HAIR:
        return []
    scale = 10.0 ** min(max(3 - math.floor(math.log10(np.ptp(finite))), 0), 8)
    marks = np.unique(finite)
    if len(marks) > _POINTS:
        marks = np.quantile(finite, np.arange(_POINTS) / _POINTS, method="lower")
    thresholds = np.floor((marks + HAIR / 2) * scale) / scale
    cuts = map(Cut, thresholds.tolist(), *(counts.tolist() for counts in sweep(values, correct, thresholds)))
    return [next(same) for _, same in groupby(cuts, lambda cut: cut.kept)]


def _best(cuts: list[Cut]) -> int:
    """Youden's J: the share of correct answers kept, less that of wrong ones. No lower threshold errs as little."""
    right, wrong = cuts[0].labelled - cuts[0].wrong, cuts[0].wrong
    if not cuts[0].labelled:
        return len(cuts) // 2
    return int(np.argmax([(cut.labelled - cut.wrong) * wrong - cut.wrong * right for cut in cuts]))


def thresholds(found: list[Curve], several: bool) -> Section:
    text = (
        "Keep the original replies that score at least a threshold, and see how many of them are wrong. Only a whole "
        "reply can be kept, and most scores need it to give an answer. The counts cover the whole run. A threshold "
        "chosen on these questions will do a little worse on new ones."
    )
    browser = {"curves": [curve._asdict() for curve in found], "kinds": KINDS, "several": several}
    return Section("threshold", "Which answers can be kept?", [text], browser=browser)
