"""The evidence that a confidence rests on, as docs/calibration.md defines it.

Calibration files name these features, so the meaning of one must never change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.statistics.groups import numbers
from holdwater.replies import likeness, same_answer
from holdwater.scoring.schema import PROBE_ROLES

_OF_ANSWERS = ("closed_answer", "closed_agreement", "unanimous", "rival_share", "samples_lead")
_OF_MATCHES = ("weakest_support", "last_support", "log_steps")
# The features beside the scores themselves, each with the column that it can't be had without.
DERIVED = dict.fromkeys(_OF_ANSWERS, "answer_agreement") | dict.fromkeys(_OF_MATCHES, "matches")
EXPLANATIONS_READ = ["role", "status", "answer", "matches"]

# Told by the answer, not by `answer_type`, which a question may lack.
_CLOSED_ANSWERS = "^(yes|no|plausible|implausible|[A-Z])$"


def features(scores: pa.Table, explanations: pa.Table, stored: Iterable[str]) -> dict[str, np.ndarray]:
    """A value or NaN for each question. `explanations` holds their replies in order, each original first."""
    found = {name: numbers(scores, name) for name in ("answer_agreement", *stored)}
    agreement = found["answer_agreement"]
    closed = pc.match_substring_regex(scores["answer"], _CLOSED_ANSWERS).fill_null(False).to_numpy().astype(float)
    owner = np.cumsum(pc.equal(explanations["role"], "original").to_numpy()) - 1
    rival_share, among_samples = _votes(scores, explanations, owner)
    has_matches = "matches" in explanations.column_names
    return found | {
        "closed_answer": closed,
        "closed_agreement": closed * (agreement - 1),
        "unanimous": (agreement == 1).astype(float),
        "rival_share": rival_share,
        "samples_lead": among_samples - agreement,
        **(_support(explanations["matches"].combine_chunks(), owner, len(scores)) if has_matches else {}),
    }


def _votes(scores: pa.Table, explanations: pa.Table, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the probes that `answer_agreement` counts: the commonest rival's share, and agreement among samples."""
    answers, texts = scores["answer"].to_pylist(), scores["question"].to_pylist()
    counted = pc.field("role").isin(PROBE_ROLES) & ((pc.field("status") == "ok") | pc.field("answer").is_valid())
    probes = explanations.select(["role", "status", "answer"]).append_column("owner", pa.array(owner)).filter(counted)
    tally = probes.group_by(["owner", "role", "answer"], use_threads=False).aggregate([([], "count_all")])
    voters, rival, samples, agreeing = np.zeros((4, len(answers)))
    rivals: defaultdict[int, Counter[str]] = defaultdict(Counter)
    columns = (tally[name].to_pylist() for name in ("owner", "role", "answer", "count_all"))
    for question, role, answer, votes in zip(*columns, strict=True):
        original = answers[question]
        alike = 0.0 if original is None or answer is None else likeness(original, answer, texts[question])
        voters[question] += votes
        if role == "sample":
            samples[question] += votes
            agreeing[question] += votes * alike
        if answer is not None and alike < 1:
            known = rivals[question]
            answer = next((each for each in known if same_answer(each, answer, texts[question])), answer)
            known[answer] += votes
            rival[question] = max(rival[question], known[answer])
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
