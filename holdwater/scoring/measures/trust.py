"""One number to sort replies by: agreement with the other replies, refined by the model's own probabilities."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from holdwater.replies import likeness
from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.shard import ParsedQuestion, ParsedShard

_BOTH = ("scores", "explanations")
_EVEN_AT = -10.0  # the log-probability that counts as half a reply in agreement


class Trust(Measure):
    name = "trust"
    needs = ("answers",)
    columns = (
        Column("trust", pa.float64(), "trust", "agreement with the other replies, refined by log-probability", _BOTH),
        Column("logprob", pa.float64(), "log-probability", "of the whole reply, by the model itself", _BOTH),
        Column("mean_logprob", pa.float64(), "mean log-probability", "the same, for each token", _BOTH),
    )

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        sums, means = shard.logprobs
        of_replies = iter(sums)
        trust = [each for q in shard.questions for each in _trust(q, list(islice(of_replies, len(q.replies))))]
        return {"trust": trust, "logprob": sums, "mean_logprob": means}


def _trust(question: ParsedQuestion, logprobs: Sequence[float | None]) -> Iterator[float | None]:
    """The log-probability is one more voter, who agrees in part. So it can never outweigh a reply that agrees."""
    votes = Counter(reply.answer for reply in question.replies if reply.votes)
    support = {
        answer: sum(count * likeness(answer, other, question.text) for other, count in votes.items() if other)
        for answer in {reply.answer for reply in question.replies}
        if answer
    }
    for reply, logprob in zip(question.replies, logprobs, strict=True):
        if not reply.answer:
            yield 0.0
            continue
        agreeing, voters = support[reply.answer] - reply.votes, votes.total() - reply.votes
        if logprob is not None:
            agreeing, voters = agreeing + 1 / (1 + math.fabs(logprob / _EVEN_AT)), voters + 1
        yield agreeing / voters if voters else None
