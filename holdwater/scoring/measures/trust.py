"""One number to sort replies by: the weight of those that give the same answer. See docs/audit.md."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import pyarrow as pa

from holdwater.replies import Reading
from holdwater.replies.numerals import digit_values
from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.shard import ParsedQuestion, ParsedShard
from holdwater.scoring.vote import group_answers

_BOTH = ("scores", "explanations")
_EVEN_AT = -10.0  # the log-probability that counts as half a reply in agreement
_BARE = 0.1  # the weight of an answer with no working, beside replies that show theirs
_OWN_POWER = 0.1  # of its own weight, which ranks a reply among those that give the same answer


class Trust(Measure):
    name = "trust"
    needs = ("answers",)
    uses = ("audit",)
    columns = (
        Column("trust", pa.float64(), "trust", "how many replies give an answer, weighed by their soundness", _BOTH),
        Column("logprob", pa.float64(), "log-probability", "the model's own log-probability of a reply", _BOTH),
        Column("mean_logprob", pa.float64(), "mean log-probability", "a reply's log-probability for each token", _BOTH),
    )

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        sums, means = shard.logprobs
        soundness = shard.explanations["soundness"].to_pylist() if "audit" in shard.computed else None
        trust = []
        for question, first in zip(shard.questions, shard.first_replies.tolist(), strict=True):
            span = slice(first, first + len(question.replies))
            weights = _weights(question.replies, soundness[span]) if soundness else [1.0] * len(question.replies)
            trust += _trust(question, weights, sums[span])
        return {"trust": trust, "logprob": sums, "mean_logprob": means}


def _weights(replies: Sequence[Reading], soundness: Sequence[float | None]) -> list[float]:
    """Each reply's soundness, or a stand-in where it has none."""
    known = [each for each in soundness if each is not None]
    usual = fmean(known) if known else 1.0
    shows_working = bool(known) or any("=" in step for reply in replies for step in reply.steps)
    return [
        own if own is not None else _BARE if shows_working and _is_bare(reply) else usual
        for reply, own in zip(replies, soundness, strict=True)
    ]


def _is_bare(reply: Reading) -> bool:
    """Whether it has no steps, or answers with a number and has no other."""
    answered = set(digit_values(reply.answer or ""))
    return not reply.steps or (bool(answered) and answered.issuperset(digit_values(" ".join(reply.steps))))


def _trust(question: ParsedQuestion, weights: Sequence[float], logprobs: Sequence[float | None]) -> list[float | None]:
    """One more voter is taken to disagree, so five of five outrank two of two.

    The log-probability is another, who agrees in part.
    """
    votes = [weight * reply.votes for reply, weight in zip(question.replies, weights, strict=True)]
    voters, total = sum(map(bool, votes)), sum(votes) + 1
    trust: list[float | None] = [
        0.0 if voters > reply.votes and reply.status != "failed" else None for reply in question.replies
    ]
    for group in group_answers([reply.answer for reply in question.replies], question.text):
        support = sum(votes[at] for at in group)
        for at in group:
            if trust[at] is not None:
                own, logprob = weights[at] - votes[at], logprobs[at]  # A reply with no vote still counts for itself.
                agreeing, more = (0.0, 0) if logprob is None else (1 / (1 + abs(logprob / _EVEN_AT)), 1)
                trust[at] = (support + own + agreeing) / (total + own + more) * weights[at] ** _OWN_POWER
    return trust
