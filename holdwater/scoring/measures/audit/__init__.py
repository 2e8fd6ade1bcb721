"""Reads each reply alone, as a careful marker would, with no model and no gold. See docs/audit.md."""

from collections.abc import Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.measures.audit.signs import Sign, find_signs
from holdwater.scoring.shard import ParsedShard

_BOTH = ("scores", "explanations")
_NOTES = pa.list_(pa.struct([("step", pa.int32()), ("kind", pa.string()), ("note", pa.string())]))
_CERTAIN = ("false_sum", "false_equation")
_MOST_NOTES = 20
FACTORS = {
    "false_sum": 0.08,
    "false_equation": 0.1,
    "loop": 0.1,
    "contradicted_answer": 0.14,
    "unreached_answer": 0.14,
    "number_from_nowhere": 0.25,
    "unused_quantity": 0.16,
    "dropped_result": 0.3,
    "assumed_constant": 0.55,
    "uneven_use": 0.6,
    "not_followed": 0.5,
    "aside": 0.85,
}
"""What each sign does to the odds that the answer is right."""


class _Verdict(NamedTuple):
    soundness: float | None = None
    audit_step: int | None = None
    audit_notes: list[tuple[int | None, str, str | None]] | None = None


class Audit(Measure):
    name = "audit"
    columns = (
        Column(
            "soundness", pa.float64(), "soundness", "how well the reply's own sums and quantities hold together", _BOTH
        ),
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
            audit(question.text or "", reply.answer, *reply.steps)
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
        if audited:
            yield f"A step is surely wrong in {faulty:,} of the {audited:,} originals with working to check."
        if doubtful:
            yield f"The audit notes a loose end, such as an unused quantity, in {doubtful:,} more."


def _audit(question: str, answer: str | None, *steps: str) -> _Verdict:
    if (signs := find_signs(question, steps, answer)) is None:
        return _Verdict()
    notes = list(dict.fromkeys((sign.step, sign.kind, sign.note) for sign in signs if sign.note))[:_MOST_NOTES]
    notes.sort(key=lambda note: (note[0] is None, note[0]))
    return _Verdict(_soundness(signs), next((step for step, kind, _ in notes if kind in _CERTAIN), None), notes)


def _soundness(signs: list[Sign]) -> float:
    """The chance of a right answer beside a flawless chain's, if that is 3 to 1. A kind's later signs say less."""
    odds, seen = 1.0, dict.fromkeys(FACTORS, 0)
    for kind, _, _, sureness in sorted(signs, key=attrgetter("sureness"), reverse=True):
        seen[kind] += 1
        odds *= FACTORS[kind] ** (sureness / seen[kind])
    return 4 * odds / (1 + 3 * odds)
