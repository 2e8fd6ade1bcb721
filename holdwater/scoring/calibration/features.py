"""The evidence that a confidence rests on, as docs/calibration.md defines it.

Calibration files name these features, so the meaning of one must never change.
"""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.scoring.replies import same_answer
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.statistics.groups import numbers

_STORED = (
    *("answer_agreement", "paraphrase_agreement", "temperature_agreement", "paraphrase_overlap", "temperature_overlap"),
    *("verbalized_confidence", "verbalized_steps", "faithfulness"),
)
FEATURES = (
    *_STORED,
    *("closed_answer", "closed_agreement", "unanimous", "rival_share", "samples_lead"),
    *("weakest_support", "last_support", "log_steps"),
)
SCORES_READ = ["answer", *_STORED]
EXPLANATIONS_READ = ["role", "status", "answer", "matches"]

# Told by the answer, not by `answer_type`, which a question without a gold may lack.
_CLOSED_ANSWERS = "^(yes|no|plausible|implausible|[A-Z])$"


def features(scores: pa.Table, explanations: pa.Table) -> dict[str, np.ndarray]:
    """A value or NaN for each question. `explanations` holds their replies in order, each original first."""
    found = {name: numbers(scores, name) for name in _STORED}
    agreement = found["answer_agreement"]
    closed = pc.match_substring_regex(scores["answer"], _CLOSED_ANSWERS).fill_null(False).to_numpy().astype(float)
    owner = np.cumsum(pc.equal(explanations["role"], "original").to_numpy()) - 1
    rival_share, among_samples = _votes(scores["answer"].to_pylist(), explanations, owner)
    return found | {
        "closed_answer": closed,
        "closed_agreement": closed * (agreement - 1),
        "unanimous": (agreement == 1).astype(float),
        "rival_share": rival_share,
        "samples_lead": among_samples - agreement,
        **_support(explanations["matches"].combine_chunks(), owner, len(scores)),
    }


def _votes(answers: list[str | None], explanations: pa.Table, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the probes that `answer_agreement` counts: the commonest rival's share, and agreement among samples."""
    counted = pc.field("role").isin(PROBE_ROLES) & ((pc.field("status") == "ok") | pc.field("answer").is_valid())
    probes = explanations.append_column("owner", pa.array(owner)).filter(counted)
    tally = probes.group_by(["owner", "role", "answer"], use_threads=False).aggregate([([], "count_all")])
    voters, rival, samples, agreeing = np.zeros((4, len(answers)))
    others: Counter[tuple[int, str]] = Counter()
    columns = (tally[name].to_pylist() for name in ("owner", "role", "answer", "count_all"))
    for question, role, answer, votes in zip(*columns, strict=True):
        original = answers[question]
        agrees = original is not None and answer is not None and same_answer(original, answer)
        voters[question] += votes
        if role == "sample":
            samples[question] += votes
            agreeing[question] += votes * agrees
        if answer is not None and not agrees:
            others[question, answer] += votes
            rival[question] = max(rival[question], others[question, answer])
    return _shares(rival, voters), _shares(agreeing, samples)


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
