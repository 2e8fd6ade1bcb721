"""Reads every reply of a shard, once, and settles which probes are compared with their original."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.meter import Meter
from holdwater.replies import Reading, is_right, read_steps, type_of
from holdwater.replies.golds import is_one_value
from holdwater.replies.reading import STORED
from holdwater.scoring.schema import EXPLANATIONS, PROBE_ROLES, SCORES
from holdwater.scoring.settings import MAX_PROBES, MAX_REPLY_CHARACTERS, MAX_STEPS, ScoringSettings
from holdwater.scoring.shard import ParsedShard
from holdwater.scoring.vote import without_idle_units

_GIVEN = ("role", "text", "steps", "finish_reason", "cause")
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@dataclass
class _Reader:
    """Reads one question's replies."""

    kind: str
    answer_type: str | None
    question: str | None
    settings: ScoringSettings
    readings: dict[str | None, Reading] = field(default_factory=dict)
    """By text, since samples often repeat."""

    def read(
        self,
        role: str,
        text: str | None,
        steps: list[str] | None,
        finish_reason: str | None,
        cause: str | None,
        reading: Reading | None = None,
    ) -> Reading:
        if finish_reason == "failed":
            return Reading(role, text, [], [], status="failed", cause=cause or "the request failed")
        if finish_reason == "prompt_too_long":
            return Reading(role, text, [], [], status="too_large", cause="the prompt does not fit the model's window")
        if (size := sum(map(len, steps)) if steps else len(text or "")) > MAX_REPLY_CHARACTERS:
            cause = f"{size:,} characters; the limit is {MAX_REPLY_CHARACTERS:,}"
            return Reading(role, text, steps or [], [None] * len(steps or []), status="too_large", cause=cause)
        if steps is not None:
            reading = read_steps(steps, self.kind, self.answer_type, self.question)
        elif reading is None and (reading := self.readings.get(text)) is None:
            reading = self.readings[text] = self.settings.read(text or "", self.kind, self.answer_type, self.question)
        reading = Reading(role, text, *reading[2:])
        if finish_reason not in (None, "stop"):
            answer = reading.answer if reading.states_answer else None  # Its last number is where the working stopped.
            cause = cause or "cut off by --max-tokens or the model's window"
            reading = reading._replace(answer=answer, status="unfinished", cause=cause)
        if len(reading.steps) > MAX_STEPS:
            return reading._replace(
                status="too_large", cause=f"{len(reading.steps):,} steps; the limit is {MAX_STEPS:,}"
            )
        is_empty = reading.status == "ok" and not reading.steps
        return reading._replace(status="empty", cause="no steps or words") if is_empty else reading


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
    nulls = [None] * len(flat)
    cells = (flat.field(name).to_pylist() if name in flat.type.names else nulls for name in _GIVEN)
    given = list(zip(*cells, readings or nulls, strict=True))
    about = (rows[name].to_pylist() for name in ("kind", "question", "gold", "answer_type"))
    replies: list[Reading] = []
    usable: list[int]
    verdicts, compared, correct = [], [], []
    for first, size, kind, question, gold, answer_type in zip(
        first_replies.tolist(), sizes.tolist(), *about, strict=True
    ):
        reader, own_given = _Reader(kind, answer_type, question, settings), given[first : first + size]
        probes = sum(role in PROBE_ROLES for role, *_ in own_given[1:])
        own = [reader.read(*each) for each in (own_given if probes <= MAX_PROBES else own_given[:1])]
        status, cause, usable = own[0].status, own[0].cause, []
        if probes > MAX_PROBES:
            status, cause = "too_large", f"{probes:,} probes; the limit is {MAX_PROBES:,}"
            own += [Reading(role, text, [], [], status=status, cause=cause) for role, text, *_ in own_given[1:]]
        elif status == "ok":
            status, cause, usable = _choose_probes(own, settings, limits_pairs and kind == "cot")
        correct += _judged(own, gold, question, meter)
        if bare := without_idle_units([reply.answer for reply in own], question):
            own = [reply._replace(answer=bare[reply.answer]) if reply.answer in bare else reply for reply in own]
        answer_type = answer_type or _shared_type(own, own_given, reader)
        samples = sum(own[index].role == "sample" for index in usable)
        verdicts.append(
            _Verdict(answer_type, status, cause, own[0].answer, correct[first], len(usable) - samples, samples)
        )
        replies += own
        compared += [first + index for index in usable]
        meter.counts["probes_left_out"] += probes - len(usable)
    shard = ParsedShard(
        rows,
        settings,
        meter,
        scores=_columns(SCORES, _Verdict._fields, verdicts),
        explanations=_columns(EXPLANATIONS, STORED, replies, skip=("role", "text"))
        | {"correct": pa.array(correct, pa.bool_())},
        question_of_reply=np.repeat(np.arange(len(sizes)), sizes),
        first_replies=first_replies,
        compared=np.array(compared, np.int64),
    )
    shard.questions = shard.group(replies)
    return shard


def _judged(replies: list[Reading], gold: str | None, question: str | None, meter: Meter) -> list[bool | None]:
    """Whether each reply is right. Nothing else may see the gold, or a calibration would fail on runs without one."""
    if not gold or gold.isspace():
        return [None] * len(replies)
    said = [(reply.answer, reply.phrase) for reply in replies]
    verdicts = {(answer, phrase): is_right(answer, gold, question, phrase) for answer, phrase in set(said)}
    meter.counts["golds"] += 1
    if not any(verdicts.values()) and not is_one_value(gold, question):
        meter.counts["golds_unread"] += 1
    if _THOUSANDS_OR_DECIMALS.fullmatch(gold) and any(
        is_right(answer, gold.replace(",", ".")) for answer, _ in verdicts
    ):
        meter.counts["golds_ambiguous"] += 1
    return [verdicts[each] for each in said]


def _shared_type(replies: list[Reading], given: list[tuple[Any, ...]], reader: _Reader) -> str | None:
    """The type that every answer has. Scoring the folder again takes it as given, so it may bring no new answer."""
    types = {type_of(answer) for answer in {reply.answer for reply in replies} if answer is not None}
    if len(types) != 1:
        return None
    shared = types.pop()
    typed = replace(reader, answer_type=shared, readings={})
    unanswered = (
        each for each, reply in zip(given, replies, strict=True) if not reply.answer and reply.status != "too_large"
    )
    return None if any(typed.read(*each[:-1]).answer for each in unanswered) else shared


def _choose_probes(
    replies: list[Reading], settings: ScoringSettings, limits_pairs: bool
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
