"""Whether the model reaches the same answer when it is asked again, and which answer wins the vote."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from holdwater.replies import declines
from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.shard import ParsedQuestion, ParsedShard
from holdwater.scoring.vote import group_answers
from holdwater.wording import counted

_REAL = pa.float64()


class _Vote(NamedTuple):
    agreement: float | None = None
    marked: int | None = None
    """The reply whose answer and mark are the vote's, by its number in the shard."""
    share: float | None = None
    entropy: float | None = None


class Answers(Measure):
    name = "answers"
    columns = (
        Column("answer_agreement", _REAL, "answer agreement", "the share of probes that reach the same answer"),
        Column("majority_answer", pa.string(), "majority answer", "the answer that most replies give"),
        Column("majority_share", _REAL, "majority share", "the share of replies that give the commonest answer"),
        Column(
            "majority_correct", pa.bool_(), "majority correct", "the majority answer equals the gold", is_score=False
        ),
        # The report takes a higher score for a better one, and entropy runs the other way.
        Column("answer_entropy", _REAL, "answer entropy", "how evenly the answers are spread, in nats", is_score=False),
    )

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        firsts, logprobs = shard.first_replies.tolist(), shard.logprobs[0]
        votes = [_vote(question, first, logprobs) for question, first in zip(shard.questions, firsts, strict=True)]
        marked = pa.array([vote.marked for vote in votes], pa.int64())
        return {
            "answer_agreement": [vote.agreement for vote in votes],
            "majority_answer": shard.explanations["answer"].take(marked),
            "majority_share": [vote.share for vote in votes],
            "majority_correct": shard.explanations["correct"].take(marked),
            "answer_entropy": [vote.entropy for vote in votes],
        }

    def findings(self, stats: Mapping[str, Any]) -> Iterator[str]:
        golds, unread = stats.get("golds", 0), stats.get("golds_unread", 0)
        if unread * 2 > golds:
            yield (
                f"Most golds can't be read as one value ({unread:,} of {golds:,}). So `correct` misses right answers. "
                'Give each gold as its bare answer, or end it with "Answer:" and that.'
            )
        if ambiguous := stats.get("golds_ambiguous"):
            yield (
                f"{counted(ambiguous, 'golds')} like 2,125 may be ambiguous. The comma is read as a thousands mark, "
                "but a reply gives the decimal. Write 2.125 if that is meant."
            )


def _vote(question: ParsedQuestion, first: int, logprobs: list[float | None]) -> _Vote:
    """Ties go to the answer with the likeliest reply, and then to the earliest. One voter alone is no vote."""
    original, voters = question.original, [at for at, reply in enumerate(question.replies) if reply.votes]
    groups = group_answers([question.replies[at].answer for at in voters], question.text)
    others = len(voters) - original.votes
    if original.answer is not None:
        agreement = (len(groups[0]) - 1) / others if others else None
    else:  # No probe can bear out an original that declines to answer. An answer we can't read is null.
        agreement = 0.0 if others and declines(original.text or "\n".join(original.steps)) else None
    if len(voters) < 2:  # A probe's answer stands in for an original that has none, with no share to vouch for it.
        return _Vote(agreement, first + voters[0] if groups and others else None)
    if not groups:  # With no answer at all, the vote is as wrong as the original.
        return _Vote(agreement, first)

    def likeliest(group: list[int]) -> float:
        return max((each for at in group if (each := logprobs[first + voters[at]]) is not None), default=-math.inf)

    most, answered = max(map(len, groups)), sum(map(len, groups))
    tied = [group for group in groups if len(group) == most]
    winner = max(tied, key=likeliest) if len(tied) > 1 else tied[0]
    entropy = sum(len(group) * math.log(answered / len(group)) for group in groups) / answered
    return _Vote(agreement, first + voters[winner[0]], most / len(voters), entropy)
