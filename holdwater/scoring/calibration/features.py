"""The evidence that a confidence rests on. Calibration files name these features, so a meaning must never change."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.scoring.replies import same_answer
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.statistics.groups import numbers

FEATURES = {
    "answer_agreement": "the share of probes with the original's answer",
    "closed_answer": "1 if the answer is yes or no, plausible or not, or a choice",
    "closed_agreement": "answer agreement less 1, for closed answers, where probes also agree by luck",
    "unanimous": "1 if every probe has the original's answer",
    "rival_share": "the share of probes with the commonest other answer",
    "samples_lead": "answer agreement among the samples, less that among all probes",
    "paraphrase_agreement": "agreement of the explanation with those for paraphrases",
    "temperature_agreement": "agreement of the explanation with sampled ones",
    "paraphrase_overlap": "top words shared with the lists for paraphrases",
    "temperature_overlap": "top words shared with sampled lists",
    "weakest_support": "the share of probes that match the least supported step or word",
    "last_support": "the share of probes that match the last step or word",
    "log_steps": "the natural logarithm of the number of steps or words",
    "verbalized_confidence": "the confidence that the original states",
    "verbalized_steps": "the product of its steps' stated confidences",
    "faithfulness": "the faithfulness score",
}
_STORED = [name for name in FEATURES if name.startswith(("answer_", "paraphrase_", "temperature_", "verbal", "faith"))]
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
    found |= {
        "closed_answer": closed,
        "closed_agreement": closed * (agreement - 1),
        "unanimous": (agreement == 1).astype(float),
        "rival_share": rival_share,
        "samples_lead": among_samples - agreement,
        **_support(explanations["matches"].combine_chunks(), owner, len(scores)),
    }
    return {name: found[name] for name in FEATURES}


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
