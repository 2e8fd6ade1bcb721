"""The evidence that a confidence rests on, as docs/calibration.md defines it.

Calibration files name these features, so the meaning of one may change only with the format's version.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import numbers
from holdwater.replies import same_answer
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.vote import group_answers

_OF_ANSWERS = ("closed_answer", "closed_agreement", "unanimous", "rival_share", "samples_lead")
_OF_MATCHES = ("weakest_support", "last_support", "log_steps")
# The features beside the scores themselves, each with the column that it can't be had without.
DERIVED = dict.fromkeys(_OF_ANSWERS, "answer_agreement") | dict.fromkeys(_OF_MATCHES, "matches")
# A score that means something else in a job without this other column.
RESTS_ON = {"trust": "soundness"}
EXPLANATIONS_READ = ["role", "status", "answer", "matches"]
WRITER = "model"  # the input's column, as the readers of logs name it

# Told by the answer, not by `answer_type`, which a question may lack.
_CLOSED_ANSWERS = "^(yes|no|plausible|implausible|[A-Z])$"


class Evidence(NamedTuple):
    """Each array has a value for each question."""

    found: dict[str, np.ndarray]
    """The features, with NaN where one is missing."""
    answered: np.ndarray
    probes: np.ndarray
    """Those that `answer_agreement` counts."""
    samples: np.ndarray
    writers: np.ndarray

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence({name: each[rows] for name, each in self.found.items()}, *(each[rows] for each in self[1:]))


def gather(scores: pa.Table, explanations: pa.Table, stored: Iterable[str]) -> Evidence:
    """`explanations` holds the questions' replies in order, each original first.

    A `stored` column that only replies have stands for the original's value.
    """
    is_original = pc.equal(explanations["role"], "original")
    owner, originals = np.cumsum(is_original.to_numpy()) - 1, explanations.filter(is_original)
    holders = dict.fromkeys(originals.column_names, originals) | dict.fromkeys(scores.column_names, scores)
    found = {name: numbers(holders[name], name) for name in ("answer_agreement", *stored)}
    agreement = found["answer_agreement"]
    closed = pc.match_substring_regex(scores["answer"], _CLOSED_ANSWERS).fill_null(False).to_numpy().astype(float)
    probes, rival, samples, agreeing = _votes(scores, explanations, owner)
    has_matches = "matches" in explanations.column_names
    found |= {
        "closed_answer": closed,
        "closed_agreement": closed * (agreement - 1),
        "unanimous": (agreement == 1).astype(float),
        "rival_share": _shares(rival, probes),
        "samples_lead": _shares(agreeing, samples) - agreement,
        **(_support(explanations["matches"].combine_chunks(), owner, len(scores)) if has_matches else {}),
    }
    named = holders[WRITER][WRITER].to_pylist() if WRITER in holders else [None] * len(scores)
    writers = np.array([name if isinstance(name, str) else None for name in named], object)
    return Evidence(found, scores["answer"].is_valid().to_numpy(), probes, samples, writers)


def trust_of_version_1(evidence: Evidence) -> np.ndarray:
    """What those files were fitted on: answer agreement, with the log-probability as one more voter."""
    agreement, voter = evidence.found["answer_agreement"], 1 / (1 + np.abs(evidence.found["logprob"]) / 10)
    return np.where(np.isnan(voter), agreement, (agreement * evidence.probes + voter) / (evidence.probes + 1))


def _votes(scores: pa.Table, explanations: pa.Table, owner: np.ndarray) -> np.ndarray:
    """Counts the probes that vote, those with the commonest rival answer, the samples, and those that agree."""
    counted = pc.field("role").isin(PROBE_ROLES) & ((pc.field("status") == "ok") | pc.field("answer").is_valid())
    probes = explanations.select(["role", "status", "answer"]).append_column("owner", pa.array(owner)).filter(counted)
    asked = probes.group_by("owner", use_threads=False).aggregate([("role", "list"), ("answer", "list")])
    originals, texts = scores["answer"].to_pylist(), scores["question"].to_pylist()
    counts = np.zeros((4, len(scores)), np.int64)
    columns = (asked[name].to_pylist() for name in ("owner", "role_list", "answer_list"))
    for at, roles, answers in zip(*columns, strict=True):
        same = {each for each in set(answers) if each and originals[at] and same_answer(originals[at], each, texts[at])}
        rivals = group_answers([each for each in answers if each not in same], texts[at])
        samples = [each in same for role, each in zip(roles, answers, strict=True) if role == "sample"]
        counts[:, at] = len(answers), max(map(len, rivals), default=0), len(samples), sum(samples)
    return counts


def _support(matches: pa.ListArray, owner: np.ndarray, questions: int) -> dict[str, np.ndarray]:
    compared = matches.is_valid().to_numpy(zero_copy_only=False)
    matches, owner = matches.drop_null(), owner[compared]
    sizes = matches.value_lengths().to_numpy()
    steps = np.zeros(questions, np.int64)
    steps[owner] = sizes
    starts = np.cumsum(steps) - steps
    step = np.arange(sizes.sum()) + np.repeat(starts[owner] - (np.cumsum(sizes) - sizes), sizes)
    matched = matches.flatten().is_valid().to_numpy(zero_copy_only=False)
    support = _shares(np.bincount(step, matched), np.bincount(step))
    weakest, last, log_steps = np.full((3, questions), np.nan)
    has = steps > 0
    weakest[has] = np.minimum.reduceat(support, starts[has])
    last[has] = support[(starts + steps - 1)[has]]
    log_steps[has] = np.log(steps[has])
    return {"weakest_support": weakest, "last_support": last, "log_steps": log_steps}


def _shares(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return np.divide(parts, wholes, out=np.full(len(parts), np.nan), where=wholes > 0)
