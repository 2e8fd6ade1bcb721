"""Reads every reply of a shard, once, and settles which probes are compared with their original."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.meter import Meter
from holdwater.replies import Reading, is_right, read_steps, type_of
from holdwater.scoring.schema import EXPLANATIONS, PROBE_ROLES, SCORES
from holdwater.scoring.settings import MAX_PROBES, MAX_REPLY_CHARACTERS, MAX_STEPS, ScoringSettings
from holdwater.scoring.shard import ParsedReply, ParsedShard

_NOTHING = Reading([], [], None, None, False, False)


class _Given(NamedTuple):
    role: str
    text: str | None
    steps: list[str] | None
    finish_reason: str | None
    reading: Reading | None


class _Reader(NamedTuple):
    """How one question's replies are read."""

    kind: str
    answer_type: str | None
    question: str | None
    settings: ScoringSettings
    readings: dict[str | None, Reading]
    """By text, since samples often repeat."""


class _Verdict(NamedTuple):
    """A question's columns."""

    answer_type: str | None
    status: str
    cause: str | None
    answer: str | None
    correct: bool | None
    paraphrases_used: int
    samples_used: int


def parse(
    rows: pa.Table,
    settings: ScoringSettings,
    meter: Meter,
    limits_pairs: bool = True,
    readings: Sequence[Reading | None] | None = None,
) -> ParsedShard:
    """`readings` has each reply's, where generating has read it already. `limits_pairs` applies --max-pairs."""
    lists = rows["replies"].combine_chunks()
    sizes, flat = lists.value_lengths().to_numpy(), lists.flatten()
    first_replies = np.cumsum(sizes) - sizes
    cells = (flat.field(name).to_pylist() for name in _Given._fields[:-1])
    given = list(map(_Given, *cells, readings or [None] * len(flat)))
    about = (rows[name].to_pylist() for name in ("kind", "question", "gold", "answer_type"))
    replies: list[ParsedReply] = []
    usable: list[int]
    verdicts, compared, correct = [], [], []
    for first, size, kind, question, gold, answer_type in zip(
        first_replies.tolist(), sizes.tolist(), *about, strict=True
    ):
        reader = _Reader(kind, answer_type, question, settings, {})
        original, cause, phrase = _read(given[first], reader)
        own, phrases = [original], [phrase]
        others, status, usable = given[first + 1 : first + size], original.status, []
        probes = sum(each.role in PROBE_ROLES for each in others)
        if probes > MAX_PROBES:
            own += [_parsed(each, _NOTHING, "too_large") for each in others]
            phrases += [None] * len(others)
            status, cause = "too_large", f"{probes:,} probes; the limit is {MAX_PROBES:,}"
        else:
            for each in others:
                reply, _, phrase = _read(each, reader)
                own.append(reply)
                phrases.append(phrase)
        if status == "ok":
            status, cause, usable = _choose_probes(own, settings, limits_pairs and kind == "cot")
        correct += _judged(own, phrases, gold, question)
        answer_type = answer_type or _shared_type(own, given[first : first + size], reader)
        samples = sum(own[index].role == "sample" for index in usable)
        verdicts.append(
            _Verdict(answer_type, status, cause, original.answer, correct[first], len(usable) - samples, samples)
        )
        replies += own
        compared += [first + index for index in usable]
        meter.counts["probes_left_out"] += probes - len(usable)
    shard = ParsedShard(
        rows,
        settings,
        meter,
        scores=_columns(SCORES, _Verdict._fields, verdicts),
        explanations=_columns(EXPLANATIONS, ParsedReply._fields, replies, skip=("role", "text"))
        | {"correct": pa.array(correct, pa.bool_())},
        question_of_reply=np.repeat(np.arange(len(sizes)), sizes),
        first_replies=first_replies,
        compared=np.array(compared, np.int64),
    )
    shard.questions = shard.group(replies)
    return shard


def _judged(
    replies: list[ParsedReply], phrases: list[str | None], gold: str | None, question: str | None
) -> list[bool | None]:
    """Whether each reply is right. Nothing else may see the gold, or a calibration would fail on runs without one."""
    if not gold or gold.isspace():
        return [None] * len(replies)
    said = [(reply.answer, phrase) for reply, phrase in zip(replies, phrases, strict=True)]
    verdicts = {(answer, phrase): is_right(answer, gold, question, phrase) for answer, phrase in set(said)}
    return [verdicts[each] for each in said]


def _shared_type(replies: list[ParsedReply], given: list[_Given], reader: _Reader) -> str | None:
    """The type that every answer has. Scoring the folder again takes it as given, so it may bring no new answer."""
    types = {type_of(answer) for answer in {reply.answer for reply in replies} if answer is not None}
    if len(types) != 1:
        return None
    shared = types.pop()
    unanswered = (
        each._replace(reading=None)
        for each, reply in zip(given, replies, strict=True)
        if reply.answer is None and reply.status != "too_large"
    )
    typed = reader._replace(answer_type=shared, readings={})
    return None if any(_read(each, typed)[0].answer for each in unanswered) else shared


def _read(given: _Given, reader: _Reader) -> tuple[ParsedReply, str | None, str | None]:
    """The reply, why it is not `ok`, and the words that held its answer."""
    _, text, steps, finish_reason, reading = given
    kind, answer_type, question, settings, readings = reader
    if finish_reason == "prompt_too_long":
        return _parsed(given, _NOTHING, "too_large"), "the prompt does not fit the model's window", None
    size = sum(map(len, steps)) if steps else len(text or "")
    if size > MAX_REPLY_CHARACTERS:
        unread = _NOTHING._replace(steps=steps or [], step_confidences=[None] * len(steps or []))
        return _parsed(given, unread, "too_large"), f"{size:,} characters; the limit is {MAX_REPLY_CHARACTERS:,}", None
    if steps is not None:
        reading = read_steps(steps, kind, answer_type, question)
    elif reading is None:
        reading = readings[text] = readings.get(text) or settings.read(text or "", kind, answer_type, question)
    status, cause = "ok", None
    if len(reading.steps) > MAX_STEPS:
        status, cause = "too_large", f"{len(reading.steps):,} steps; the limit is {MAX_STEPS:,}"
    elif finish_reason == "length":
        status, cause = "unfinished", "cut off by --max-tokens or the model's window"
        if not reading.states_answer:  # Its last number is only where the working stopped.
            reading = reading._replace(answer=None)
    elif reading.unfinished:
        status, cause = "unfinished", "its thinking never ends"
    elif not reading.steps:
        status, cause = "empty", "no steps or words"
    return _parsed(given, reading, status), cause, reading.phrase


def _parsed(given: _Given, reading: Reading, status: str) -> ParsedReply:
    return ParsedReply(
        given.role, given.text, reading.steps, reading.step_confidences, reading.answer, reading.confidence, status
    )


def _choose_probes(
    replies: list[ParsedReply], settings: ScoringSettings, limits_pairs: bool
) -> tuple[str, str | None, list[int]]:
    """For a usable original: the question's status, its cause, and the places of the probes that count."""
    probes = [index for index, reply in enumerate(replies) if reply.role in PROBE_ROLES]
    usable = [index for index in probes if replies[index].status == "ok"]
    if not usable:
        return "no_probes", "no probe is usable" if probes else "no probe was given", []
    sizes = [len(replies[index].steps) for index in usable]
    if limits_pairs and (cause := settings.too_many_pairs(len(replies[0].steps), sizes)):
        return "too_large", cause, []
    return "ok", None, usable


def _columns(
    schema: pa.Schema, names: tuple[str, ...], rows: Sequence[Any], skip: tuple[str, ...] = ()
) -> dict[str, pa.Array]:
    return {
        name: pa.array([row[at] for row in rows], schema.field(name).type)
        for at, name in enumerate(names)
        if name not in skip
    }
