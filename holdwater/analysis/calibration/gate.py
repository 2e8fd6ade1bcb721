"""Which answers are accepted, and which questions the guarantee on their error rate is about."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from holdwater.analysis.calibration.features import Evidence
from holdwater.analysis.ranking import HAIR

_NEAR = 0.8  # the ratio within which a number of probes is like the commonest
_RARE = 0.05


class Scope(NamedTuple):
    """What the labelled questions were like. Rare ones are outside it, since they hardly weigh in an error rate."""

    probes: list[int]
    """The fewest and the most that vote."""
    samples: list[int]
    """The same, for the samples among them."""
    closed_answer: list[int]
    """The same, for that feature."""
    features: list[str]
    """Those that may not be missing."""
    writers: list[str]
    """The models that wrote the replies, where known."""

    @classmethod
    def of(cls, evidence: Evidence, weighed: Collection[str]) -> "Scope":
        usual = np.bincount(evidence.probes).argmax()
        near = (evidence.probes >= usual * _NEAR) & (evidence.probes * _NEAR <= usual)
        closed = np.quantile(evidence.found["closed_answer"], (_RARE, 1 - _RARE), method="nearest")
        spans = evidence.probes[near], evidence.samples[near], closed
        ranges = ([int(each.min()), int(each.max())] for each in spans)
        features = [name for name in weighed if np.isnan(evidence.found[name][near]).mean() <= _RARE]
        return cls(*ranges, features=features, writers=sorted(set(evidence.writers) - {None}))

    def unlike(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        """The questions that are outside, by the name of the count that gives the cause."""
        is_stranger = [bool(self.writers and name and name not in self.writers) for name in evidence.writers]
        lacking = [np.isnan(evidence.found[name]) for name in ("answer_agreement", *self.features)]
        return {
            "unlike_probes": _outside(evidence.probes, self.probes) | _outside(evidence.samples, self.samples),
            "unlike_writer": np.array(is_stranger, bool),
            "unlike_answer": _outside(evidence.found["closed_answer"], self.closed_answer),
            "unlike_evidence": np.any(lacking, axis=0),
        }

    def covers(self, evidence: Evidence) -> np.ndarray:
        return evidence.answered & ~np.any(list(self.unlike(evidence).values()), axis=0)


class Gate(NamedTuple):
    error_rate: float
    threshold: float | None
    """None where the labels could vouch for none."""
    scope: Scope
    labels: int
    deciles: list[list[float]]
    """Some confidences, each with the share of the labelled answers that reach it. They show a later run's shift."""

    def accepts(self, confidence: np.ndarray, evidence: Evidence) -> np.ndarray:
        lowest = np.inf if self.threshold is None else self.threshold - HAIR
        return self.scope.covers(evidence) & (confidence >= lowest)


def _outside(values: np.ndarray, limits: list[int]) -> np.ndarray:
    return (values < limits[0]) | (values > limits[1])
