"""Reads each reply alone, as a careful marker would, with no model and no gold. See docs/audit.md."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from holdwater.replies import Reading
from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.measures.audit.signs import find_signs
from holdwater.scoring.shard import ParsedShard

_BOTH = ("scores", "explanations")
_NOTES = pa.list_(pa.struct([("step", pa.int32()), ("kind", pa.string()), ("note", pa.string())]))
_CERTAIN = ("false_sum", "false_equation")
_MOST_NOTES = 20
FITTED = {
    "false_sum": 0.06,
    "unreached_answer": 0.06,
    "copied_answer": 0.33,  # It is one of the question's numbers.
    "number_from_nowhere": 0.35,
    "overlooked_quantity": 0.46,  # A chain of several sums never so much as mentions it.
    "not_followed": 0.31,  # Algebra, higher mathematics or a long search.
    "dropped_result": 0.53,
    "unused_quantity": 0.56,
    "unwritten_sum": 0.59,
    "constant": 0.63,
    "uneven_use": 0.69,  # A quantity is used more or less often than the question has it.
    "passed_answer": 0.53,  # The chain works the answer out, and goes on from it.
    "leap": 0.84,  # What is left unused gives the answer, by a sum that is not written.
}
"""What each sign does to the odds that the answer is right. tests/acceptance/test_audit.py fits them."""
_FACTORS = FITTED | {"false_equation": FITTED["false_sum"], "loop": 0.1, "contradicted_answer": 0.5}  # too rare to fit


class _Verdict(NamedTuple):
    soundness: float | None = None
    audit_step: int | None = None
    audit_notes: list[tuple[int | None, str, str]] | None = None


class Audit(Measure):
    name = "audit"
    columns = (
        Column("soundness", pa.float64(), "soundness", "how well a reply's sums and quantities hold together", _BOTH),
        Column(
            "audit_step",
            pa.int32(),
            "faulty step",
            "the first step that is surely wrong, from 0",
            _BOTH,
            False,
            on_steps="mark",
        ),
        Column(
            "audit_notes",
            _NOTES,
            "notes",
            "what a careful marker would note, step by step",
            _BOTH,
            False,
            on_steps="notes",
            explains="audit_step",
        ),
    )

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        audit = cache(_audit)  # Samples often repeat.
        verdicts = [
            audit(question.text or "", reply.answer, *_whole_steps(reply))
            if question.kind == "cot" and reply.status != "too_large"
            else _Verdict()
            for question in shard.questions
            for reply in question.replies
        ]
        for soundness, step, notes in (verdicts[first] for first in shard.first_replies):
            shard.meter.count("audited", soundness is not None)
            shard.meter.count("audit_faulty", step is not None)
            shard.meter.count("audit_doubtful", step is None and bool(notes))
        return {name: [each[at] for each in verdicts] for at, name in enumerate(_Verdict._fields)}

    def findings(self, stats: Mapping[str, Any]) -> Iterator[str]:
        audited, faulty, doubtful = (stats.get(name, 0) for name in ("audited", "audit_faulty", "audit_doubtful"))
        checked = f"the {audited:,} originals with working to check" if audited > 1 else "the one original with working"
        if audited:
            found = "A step is surely wrong in" + f" {faulty:,} of" * (audited > 1)
            yield f"{found if faulty else 'No step is surely wrong in'} {checked}."
        if doubtful:
            among = "more" if faulty else "of them"
            yield f"The audit notes a loose end, such as an unused quantity, in {doubtful:,} {among}."


def _whole_steps(reply: Reading) -> list[str]:
    """A reply that is cut off may stop inside a number."""
    return reply.steps[:-1] if reply.unfinished and (reply.text or "")[-1:].isdigit() else reply.steps


def _audit(question: str, answer: str | None, *steps: str) -> _Verdict:
    if (signs := find_signs(question, steps, answer)) is None:
        return _Verdict()
    odds, seen = 1.0, dict.fromkeys(_FACTORS, 0)
    for sign in signs:
        seen[sign.kind] += 1
        odds *= _FACTORS[sign.kind] ** (1 / seen[sign.kind])  # A kind's later signs say less.
    notes = list(dict.fromkeys((step, kind, note) for kind, step, note in signs if note))[:_MOST_NOTES]
    notes.sort(key=lambda note: (note[0] is None, note[0]))
    # The chance of a right answer as a share of a flawless chain's, whose odds are taken to be 3 to 1.
    return _Verdict(4 * odds / (1 + 3 * odds), next((at for at, kind, _ in notes if kind in _CERTAIN), None), notes)
