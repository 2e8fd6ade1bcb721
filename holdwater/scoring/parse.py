"""Reads every reply of a shard, and settles which probes are compared with their original."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.meter import Meter
from holdwater.scoring.replies import Reading, read_gold, read_reply, read_steps, same_answer
from holdwater.scoring.schema import EXPLANATIONS, PROBE_ROLES, SCORES
from holdwater.scoring.settings import MAX_PROBES, MAX_REPLY_CHARACTERS, MAX_STEPS, ScoringSettings

_NOTHING = Reading([], [], None, None, False, False)
_VERDICTS = ("answer_type", "status", "cause", "answer", "correct", "verbalized_confidence", "verbalized_steps")


class _Reply(NamedTuple):
    reading: Reading
    status: str
    cause: str | None = None


@dataclass
class Parsed:
    """Replies are numbered through the shard, and a question's first one is its original."""

    questions: dict[str, pa.Array]
    replies: dict[str, pa.Array]
    question_of_reply: np.ndarray
    first_replies: np.ndarray
    probes: np.ndarray
    """The replies that are compared with their original."""


def parse(rows: pa.Table, settings: ScoringSettings, meter: Meter) -> Parsed:
    lists = rows["replies"].combine_chunks()
    sizes, given = lists.value_lengths().to_numpy(), lists.flatten()
    first_replies = np.cumsum(sizes) - sizes
    roles = given.field("role").to_pylist()
    cells = list(zip(*(given.field(name).to_pylist() for name in ("text", "steps", "finish_reason")), strict=True))
    about = (rows[name].to_pylist() for name in ("kind", "gold", "answer_type"))
    replies: list[_Reply] = []
    usable: list[int]
    verdicts, probes = [], []
    for first, size, kind, gold, answer_type in zip(first_replies.tolist(), sizes.tolist(), *about, strict=True):
        expected = read_gold(gold, answer_type) if gold and not gold.isspace() else None
        answer_type = expected.answer_type if expected else answer_type
        is_probe = [role in PROBE_ROLES for role in roles[first : first + size]]
        if sum(is_probe) > MAX_PROBES:
            refused = _Reply(_NOTHING, "too_large", f"{sum(is_probe):,} probes; the limit is {MAX_PROBES:,}")
            own = [_read(cells[first], kind, answer_type, settings), *[refused] * (size - 1)]
            status, cause, usable = refused.status, refused.cause, []
        else:
            own = [_read(reply, kind, answer_type, settings) for reply in cells[first : first + size]]
            status, cause, usable = _choose_probes(own, is_probe, kind, settings.max_pairs)
        original = own[0].reading
        correct = expected and original.answer is not None and same_answer(original.answer, expected.answer)
        product = _product(original.step_confidences) if kind == "cot" else None
        shared = _answer_agreement(
            original.answer, [reply for reply, probe in zip(own, is_probe, strict=True) if probe]
        )
        verdicts.append((answer_type, status, cause, original.answer, correct, original.confidence, product, shared))
        replies += own
        probes += [first + index for index in usable]
        meter.counts["probes_left_out"] += sum(is_probe) - len(usable)
    return Parsed(
        questions=_columns(SCORES, (*_VERDICTS, "answer_agreement"), verdicts),
        replies=_columns(
            EXPLANATIONS,
            ("steps", "step_confidences", "answer", "verbalized_confidence", "status"),
            [(each.steps, each.step_confidences, each.answer, each.confidence, status) for each, status, _ in replies],
        ),
        question_of_reply=np.repeat(np.arange(len(sizes)), sizes),
        first_replies=first_replies,
        probes=np.array(probes, np.int64),
    )


def _read(given: tuple[Any, ...], kind: str, answer_type: str | None, settings: ScoringSettings) -> _Reply:
    text, steps, finish_reason = given
    if finish_reason == "prompt_too_long":
        return _Reply(_NOTHING, "too_large", "the prompt does not fit the model's window")
    size = sum(map(len, steps)) if steps else len(text or "")
    if size > MAX_REPLY_CHARACTERS:
        cause = f"{size:,} characters; the limit is {MAX_REPLY_CHARACTERS:,}"
        return _Reply(
            _NOTHING._replace(steps=steps or [], step_confidences=[None] * len(steps or [])), "too_large", cause
        )
    if steps is not None:
        reading = read_steps(steps, kind, answer_type)
    else:
        reading = read_reply(text or "", kind, answer_type, thinking=settings.score_text == "thinking")
    if len(reading.steps) > MAX_STEPS:
        return _Reply(reading, "too_large", f"{len(reading.steps):,} steps; the limit is {MAX_STEPS:,}")
    if finish_reason == "length":
        return _Reply(reading, "unfinished", "cut off by --max-tokens or the model's window")
    if reading.unfinished:
        return _Reply(reading, "unfinished", "its thinking never ends")
    return _Reply(reading, "ok") if reading.steps else _Reply(reading, "empty", "no steps or words")


def _choose_probes(
    replies: list[_Reply], is_probe: list[bool], kind: str, max_pairs: int
) -> tuple[str, str | None, list[int]]:
    """The question's status, its cause, and the places of the probes that count."""
    original = replies[0]
    if original.status != "ok":
        return original.status, original.cause, []
    usable = [index for index, reply in enumerate(replies) if is_probe[index] and reply.status == "ok"]
    if not usable:
        return "no_probes", "no probe is usable" if any(is_probe) else "no probe was given", []
    pairs = len(original.reading.steps) * sum(len(replies[index].reading.steps) for index in usable)
    if kind == "cot" and pairs > max_pairs:
        return "too_large", f"{pairs:,} pairs of steps; --max-pairs is {max_pairs:,}", []
    return "ok", None, usable


def _answer_agreement(answer: str | None, probes: list[_Reply]) -> float | None:
    """A probe that reasons and gives no answer disagrees. One with neither says nothing."""
    answers = [reading.answer for reading, status, _ in probes if status == "ok" or reading.answer is not None]
    if answer is None or not answers:
        return None
    return sum(other is not None and same_answer(answer, other) for other in answers) / len(answers)


def _product(confidences: list[float | None]) -> float | None:
    stated = [confidence for confidence in confidences if confidence is not None]
    return math.prod(stated) if stated else None


def _columns(schema: pa.Schema, names: tuple[str, ...], rows: list[Any]) -> dict[str, pa.Array]:
    return {name: pa.array([row[at] for row in rows], schema.field(name).type) for at, name in enumerate(names)}
