"""Picks the replies worth keeping from one shard's tables, and puts them as a trainer takes them."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import numbers
from holdwater.analysis.ranking import HAIR
from holdwater.replies import split_thinking
from holdwater.scoring.schema import CONTEXT, CONVERSATION
from holdwater.scoring.vote import group_answers

Keep = Literal["best", "all", "original"]
_OF_THE_REPLY = (
    *("id", "kind", "role", "position", "paraphrase", "text", "steps", "answer", "correct"),
    *("trust", "logprob"),
)
PAIRS = pa.schema(dict.fromkeys(("prompt", "chosen", "rejected"), CONVERSATION.type))
# These judge prose, such as a summary, which need give no answer.
_OF_PROSE = ("consistency", "grounding")
SELECTABLE_BY = ["status", "answer"]

Turns = list[dict[str, str]]


def selectable(replies: pa.Table, score: str) -> np.ndarray:
    """Which rows of `explanations` a threshold on `score` can keep: those that are whole and give an answer."""
    answers = replies["answer"].is_valid().to_numpy()
    has_steps, is_bare = (pc.equal(replies["status"], status).to_numpy() for status in ("ok", "empty"))
    return has_steps & (answers | (score in _OF_PROSE)) | is_bare & answers


class Candidates:
    """A shard's replies, ranked by a score. One that only `scores` has is about the original."""

    def __init__(
        self, scores: pa.Table, explanations: pa.Table, score: str, keep: str, threshold: float | None
    ) -> None:
        self._scores, self._replies, self._score, self._keep = scores, explanations, score, keep
        is_original = pc.equal(explanations["role"], "original").to_numpy()
        self._owner = np.cumsum(is_original) - 1
        of_question = keep == "original" and score in scores.column_names
        self._values = numbers(scores, score)[self._owner] if of_question else numbers(explanations, score)
        self._asked = pc.not_equal(explanations["role"], "weighted").to_numpy()
        self._usable = selectable(explanations, score) & (is_original if keep == "original" else self._asked)
        self._sides = self._answer_groups() if score == "trust" else np.arange(len(explanations))
        self._passes = self._usable & (~self._hopeless() if threshold is None else self._values >= threshold - HAIR)
        self.counts = Counter(unscored=int(np.sum(self._usable & np.isnan(self._values))))
        self.counts["hopeless"] = int(np.sum(self._usable & ~self._passes)) if threshold is None else 0

    def kept(self) -> np.ndarray:
        """Rows of `explanations`. Of equal replies, the best is the earliest."""
        rows = np.flatnonzero(self._passes)
        if self._keep != "best":
            return rows
        rows = self._ranked(rows)
        return rows[np.unique(self._owner[rows], return_index=True)[1]]

    def pairs(self, margin: float) -> np.ndarray:
        """The rows chosen and the rows rejected: for each question its best, and the worst with the same prompt."""
        ranked = self._ranked(np.flatnonzero(self._usable & ~np.isnan(self._values)))
        replies = dict(zip(ranked.tolist(), self.table(ranked).to_pylist(), strict=True))
        questions = (list(rows) for _, rows in groupby(replies, key=self._owner.__getitem__))
        found = (next(self._contrasts(rows, replies, margin), None) for rows in questions)
        return np.array([pair for pair in found if pair], np.int64).reshape(-1, 2).T

    def table(self, rows: np.ndarray, thinking: bool = True) -> pa.Table:
        """These replies, with all that they were asked."""
        replies, questions = self._replies.take(rows), self._scores.take(self._owner[rows])
        kept = replies.select([name for name in _OF_THE_REPLY if name in replies.column_names])
        for at, name in enumerate(("question", "gold"), start=2):
            kept = kept.add_column(at, name, questions[name])
        if self._score not in kept.column_names:
            kept = kept.append_column(self._score, pa.array(self._values[rows], from_pandas=True))
        for field in (CONVERSATION, CONTEXT):
            # A reply has its own only where it differs. In an older folder, the name may be any column's.
            held = [each[field.name] for each in (replies, questions) if field.name in each.column_names]
            if held := [column.cast(field.type) for column in held if column.type == field.type]:
                kept = kept.append_column(field, pc.coalesce(*held))
        if not thinking:
            said = [text and split_thinking(text)[1] for text in kept["text"].to_pylist()]
            kept = kept.set_column(kept.column_names.index("text"), "text", pa.array(said, pa.string()))
        return kept

    def _ranked(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.lexsort((-self._values[rows], self._owner[rows]))]  # a null sorts last

    def _contrasts(self, ranked: list[int], replies: dict[int, Any], margin: float) -> Iterator[tuple[int, int]]:
        rivals: dict[str, list[int]] = {}
        for row in ranked:
            rivals.setdefault(repr(prompt_of(replies[row])), []).append(row)
        for best, *others in (rows for rows in rivals.values() if self._passes[rows[0]]):
            for row in reversed(others):
                differs = self._sides[row] != self._sides[best] and reply_of(replies[row]) != reply_of(replies[best])
                if differs and self._values[best] - self._values[row] >= margin - HAIR:
                    yield best, row

    def _answer_groups(self) -> np.ndarray:
        """A number for each reply, which those to one question with one answer share."""
        answers = pc.if_else(self._asked, self._replies["answer"], None).to_pylist()
        sides, bounds = np.arange(len(answers)), np.searchsorted(self._owner, np.arange(len(self._scores) + 1))
        for question, (start, end) in zip(self._scores["question"].to_pylist(), pairwise(bounds), strict=True):
            for group in group_answers(answers[start:end], question):
                sides[start + np.array(group)] = start + group[0]
        return sides

    def _hopeless(self) -> np.ndarray:
        """What is left out even with no threshold. A reply with no other voter has no trust, and stays."""
        is_unshared = (np.bincount(self._sides)[self._sides] == 1) & (self._values > 0) & (self._score == "trust")
        return is_unshared | (self._values == 0) & (self._score in ("trust", "confidence", "accepted", "correct"))


def prompt_of(reply: dict[str, Any]) -> Turns:
    """Every turn before the reply, or none if they are not known. The last question follows its passages."""
    turns = [dict(turn) for turn in reply.get("conversation") or ()]
    if not turns and (asked := reply["paraphrase"] or reply["question"]):
        turns = [{"role": "user", "content": asked}]
    if last := next((turn for turn in reversed(turns) if turn["role"] == "user"), None):
        last["content"] = reply["paraphrase"] or last["content"]
        unseen = [each for each in reply.get("context") or () if not any(each in turn["content"] for turn in turns)]
        last["content"] = "\n\n".join([*unseen, last["content"]])
    return turns


def reply_of(reply: dict[str, Any]) -> Turns:
    return [{"role": "assistant", "content": reply["text"] or "\n".join(reply["steps"] or ())}]
