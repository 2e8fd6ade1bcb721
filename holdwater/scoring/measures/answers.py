"""Whether the model reaches the same answer when it is asked again, and which answer wins the vote."""

import math
from typing import Any, NamedTuple

import pyarrow as pa

from holdwater.replies import declines, likeness
from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.shard import ParsedQuestion, ParsedShard
from holdwater.scoring.vote import group_answers

_REAL = pa.float64()


class _Vote(NamedTuple):
    winner: int | None = None
    """A reply that gives the winning answer, by its number in the shard."""
    share: float | None = None
    entropy: float | None = None


class Answers(Measure):
    name = "answers"
    columns = (
        Column("answer_agreement", _REAL, "answer agreement", "the share of probes that reach the same answer"),
        Column("majority_answer", pa.string(), "majority answer", "the answer that most replies give"),
        Column("majority_share", _REAL, "majority share", "the share of replies that give the commonest answer"),
        Column("majority_correct", pa.bool_(), "majority correct", "that answer equals the gold", is_score=False),
        # The report takes a higher score for a better one, and entropy runs the other way.
        Column("answer_entropy", _REAL, "answer entropy", "of the answers, by meaning, in nats", is_score=False),
    )

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        firsts, logprobs = shard.first_replies.tolist(), shard.logprobs[0]
        votes = [_vote(question, first, logprobs) for question, first in zip(shard.questions, firsts, strict=True)]
        winners = pa.array([vote.winner for vote in votes], pa.int64())
        # With no answer at all, the vote is as wrong as the original.
        marked = pa.array(
            [first if vote.winner is None else vote.winner for first, vote in zip(firsts, votes, strict=True)],
            pa.int64(),
        )
        return {
            "answer_agreement": [_agreement(question) for question in shard.questions],
            "majority_answer": shard.explanations["answer"].take(winners),
            "majority_share": [vote.share for vote in votes],
            "majority_correct": shard.explanations["correct"].take(marked),
            "answer_entropy": [vote.entropy for vote in votes],
        }


def _agreement(question: ParsedQuestion) -> float | None:
    """No probe can bear out an original that declines to answer, so that scores 0. An answer we can't read is null."""
    answer, others = question.original.answer, [reply.answer for reply in question.replies[1:] if reply.votes]
    if not others:
        return None
    if answer is None:
        return 0.0 if declines(question.original.text or "\n".join(question.original.steps)) else None
    return sum(likeness(answer, other, question.text) for other in others if other is not None) / len(others)


def _vote(question: ParsedQuestion, first: int, logprobs: list[float | None]) -> _Vote:
    """Ties go to the answer with the likeliest reply, and then to the earliest."""
    voters = [at for at, reply in enumerate(question.replies) if reply.votes]
    groups = group_answers([question.replies[at].answer for at in voters], question.text)
    if not groups:
        return _Vote()

    def likeliest(group: list[int]) -> float:
        return max((each for at in group if (each := logprobs[first + voters[at]]) is not None), default=-math.inf)

    most, answered = max(map(len, groups)), sum(map(len, groups))
    tied = [group for group in groups if len(group) == most]
    winner = max(tied, key=likeliest) if len(tied) > 1 else tied[0]
    entropy = sum(len(group) * math.log(answered / len(group)) for group in groups) / answered
    return _Vote(first + voters[winner[0]], most / len(voters), entropy)
