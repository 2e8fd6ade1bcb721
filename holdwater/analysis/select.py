"""Picks the replies worth keeping from one shard's tables."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.statistics.groups import numbers
from holdwater.analysis.statistics.ranking import HAIR

KEEPS = ("best", "all", "original")
_OF_THE_REPLY = (
    *("id", "kind", "role", "position", "paraphrase", "text", "steps", "answer", "correct"),
    *("trust", "logprob"),
)
# These judge prose, such as a summary, which need give no answer.
_OF_PROSE = ("consistency", "grounding")
SELECTABLE_BY = ["status", "answer"]


def selectable(replies: pa.Table, score: str) -> np.ndarray:
    """Which rows of `explanations` a threshold on `score` can keep: those that are whole and give an answer."""
    answers = replies["answer"].is_valid().to_numpy()
    has_steps, is_bare = (pc.equal(replies["status"], status).to_numpy() for status in ("ok", "empty"))
    return has_steps & (answers | (score in _OF_PROSE)) | is_bare & answers


def select_replies(
    scores: pa.Table, explanations: pa.Table, score: str, keep: str, threshold: float | None
) -> pa.Table:
    """Of equal replies, the best is the earliest.

    A `score` that only `scores` has is about the original, so `keep` must then be `original`.
    """
    is_original = pc.equal(explanations["role"], "original").to_numpy()
    owner = np.cumsum(is_original) - 1
    of_question = keep == "original" and score in scores.column_names
    values = numbers(scores, score)[owner] if of_question else numbers(explanations, score)
    usable = selectable(explanations, score)
    usable &= is_original if keep == "original" else pc.not_equal(explanations["role"], "weighted").to_numpy()
    rows = np.flatnonzero(usable if threshold is None else usable & (values >= threshold - HAIR))
    if keep == "best":
        rows = rows[np.lexsort((-values[rows], owner[rows]))]  # a null sorts last
        rows = rows[np.unique(owner[rows], return_index=True)[1]]
    kept = explanations.select([name for name in _OF_THE_REPLY if name in explanations.column_names]).take(rows)
    for at, name in enumerate(("question", "gold"), start=2):
        kept = kept.add_column(at, name, scores[name].take(owner[rows]))
    if score not in kept.column_names:
        kept = kept.append_column(score, pa.array(values[rows], mask=np.isnan(values[rows])))
    return kept


def as_messages(reply: dict[str, Any]) -> list[dict[str, str]]:
    """A reply to a paraphrase follows that paraphrase."""
    asked, said = reply["paraphrase"] or reply["question"], reply["text"] or "\n".join(reply["steps"] or ())
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]
