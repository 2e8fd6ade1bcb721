"""Reads each reply alone, as a careful marker would, with no model and no gold. See docs/audit.md."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any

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
        found: list[list[Sign] | None] = []
        for question in shard.questions:
            seen: dict[tuple[str | None, ...], list[Sign] | None] = {}  # Samples often repeat.
            for reply in question.replies:
                key = (reply.answer, *reply.steps)
                if key not in seen:
                    is_read = question.kind == "cot" and reply.status != "too_large"
                    seen[key] = find_signs(question.text or "", reply.steps, reply.answer) if is_read else None
                found.append(seen[key])
        soundness = [None if signs is None else _soundness(signs) for signs in found]
        steps = list(map(first_faulty_step, found))
        notes = [None if signs is None else _notes(signs) for signs in found]
        for first in shard.first_replies.tolist():
            shard.meter.count("audited", found[first] is not None)
            shard.meter.count("audit_faulty", steps[first] is not None)
            shard.meter.count("audit_doubtful", steps[first] is None and bool(notes[first]))
        return {"soundness": soundness, "audit_step": steps, "audit_notes": notes}

    def findings(self, stats: Mapping[str, Any]) -> Iterator[str]:
        audited, faulty, doubtful = (stats.get(name, 0) for name in ("audited", "audit_faulty", "audit_doubtful"))
        if audited:
            yield f"A step is surely wrong in {faulty:,} of the {audited:,} originals with working to check."
        if doubtful:
            yield f"The audit notes a loose end, such as an unused quantity, in {doubtful:,} more."


def _soundness(signs: list[Sign]) -> float:
    """The chance of a right answer beside a flawless chain's, if that is 3 to 1. A kind's later signs say less."""
    odds, seen = 1.0, dict.fromkeys(FACTORS, 0)
    for kind, _, _, sureness in sorted(signs, key=attrgetter("sureness"), reverse=True):
        seen[kind] += 1
        odds *= FACTORS[kind] ** (sureness / seen[kind])
    return 4 * odds / (1 + 3 * odds)


def first_faulty_step(signs: list[Sign] | None) -> int | None:
    return min((each.step for each in signs or () if each.kind in _CERTAIN and each.step is not None), default=None)


def _notes(signs: list[Sign]) -> list[dict[str, Any]]:
    """The gravest, in the order of their steps."""
    told = sorted(dict.fromkeys(sign for sign in signs if sign.note), key=lambda sign: sign.kind not in _CERTAIN)
    return [
        {"step": step, "kind": kind, "note": note}
        for kind, step, note, _ in sorted(told[:_MOST_NOTES], key=lambda sign: (sign.step is None, sign.step))
    ]
