"""Saved replies, with a row per question or a row per reply, as the rows that scoring reads."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import accumulate
from typing import Any

import pyarrow as pa

from holdwater.errors import InputError, SettingsError
from holdwater.runs.inputs.carried import carried_arrays
from holdwater.runs.inputs.cells import (
    ANSWER_TYPES,
    BrokenRow,
    Record,
    as_choice,
    as_filled_text,
    as_gold,
    as_list,
    is_missing,
    is_texts,
    json_list,
    mended,
)
from holdwater.runs.inputs.columns import checked_mapping
from holdwater.runs.inputs.grouping import Groups
from holdwater.runs.inputs.intake import Intake, Row, flat_arrays, record_batch
from holdwater.runs.inputs.scratch import bounded_lists
from holdwater.runs.settings import FilePath
from holdwater.runs.source import Source
from holdwater.scoring.schema import KINDS, QUESTION_FIELDS, REPLY_FIELDS, ROLES, replies_schema

# Far beyond what scoring accepts. It keeps memory bounded where a million rows share one id.
LARGEST_QUESTION = 128 << 20

_COMMON = ("id", "kind", "question", "gold", "answer_type")
_BY_QUESTION = ("original", "samples", "paraphrased")
_BY_REPLY = ("text", "role")
# Python quotes each item its own way: "it's" but 'is'.
_PYTHON_LIST = re.compile(r"""\[['"].*['"]\]""", re.DOTALL)

# Role, text, steps, and the reply's carried cells.
Reply = tuple[str | None, str | None, list[str] | None, Record | None]


@contextmanager
def open_replies(
    source: object, *, column: Mapping[str, str] | None = None, per_file: bool = False, output: FilePath | None = None
) -> Iterator[Source]:
    """Read saved replies as rows of `replies_schema`."""
    mapped = checked_mapping((*_COMMON, *_BY_QUESTION, *_BY_REPLY), column)
    shapes = [names for names in (_BY_QUESTION, _BY_REPLY) if mapped.keys() & names]
    if len(shapes) == 2:
        raise SettingsError("--column mixes the two shapes: map `original`, `samples` and `paraphrased`, or `text`")
    # A mapping settles the shape, and the other shape's names are then ordinary columns.
    names = (*_COMMON, *(shapes[0] if shapes else (*_BY_QUESTION, *_BY_REPLY)))
    intake = Intake(source, names, mapped, per_file, output=output, shapes=(_BY_QUESTION, _BY_REPLY))
    with intake, closing(Groups()) as groups:
        checker = _Checker(intake, names)
        needs = [need for need in (["original"], ["samples"], ["text", "id"]) if need[0] in names]
        for offset, (_, cause, ours, _) in intake.read(checker.check, needs):
            if not checker.by_question:
                groups.add(None if cause else ours[0], not cause and ours[1] == "cot", offset)
        if checker.by_reply:
            groups.sort()
        carried = intake.carried.fields(())
        by_reply = carried if checker.by_reply else {}
        schema = replies_schema(list(carried.values()), list(by_reply.values()))

        def batches() -> Iterator[pa.RecordBatch]:
            questions = (_joined(intake, group) for group in groups) if checker.by_reply else iter(intake.spill)
            for rows in bounded_lists(questions):
                ours = [*flat_arrays(rows, QUESTION_FIELDS), _replies_array(rows, by_reply)]
                yield record_batch(rows, ours, carried, schema)

        count = groups.count if checker.by_reply else intake.count
        compares_chains = checker.compares_chains or groups.has_chain_with_probe
        yield Source(schema, count, intake.fingerprint(), batches, compares_chains)


class _Checker:
    """Checks rows, and holds them all to the shape of the first. Each shape's flag is where it was first seen."""

    def __init__(self, intake: Intake, names: tuple[str, ...]) -> None:
        self._intake = intake
        self._may_be_by_question = "original" in names
        self._may_be_by_reply = "text" in names
        self.by_question = ""
        self.by_reply = ""
        self.compares_chains = False

    def check(self, cells: Record) -> tuple[Any, ...]:
        if self._may_be_by_question and ("original" in cells or "samples" in cells or "paraphrased" in cells):
            self.by_question = self.by_question or self._intake.place
            check = self._question
        elif self._may_be_by_reply and "text" in cells:
            if "id" not in cells:
                raise BrokenRow("has `text` but no `id`")
            self.by_reply = self.by_reply or self._intake.place
            check = self._reply
        else:
            raise BrokenRow("has no reply")
        if self.by_question and self.by_reply:
            raise InputError(
                f"the input mixes a row per question ({self.by_question}) with a row per reply ({self.by_reply}); "
                "score them apart"
            )
        return check(cells)

    def _question(self, cells: Record) -> tuple[Any, ...]:
        about = _about(cells)
        probes = [
            _listed_reply(role, value)
            for role, name in (("paraphrased", "paraphrased"), ("sample", "samples"))
            for value in as_list(cells.get(name), name) or ()
        ]
        original = self._cell_reply("original", cells, "original")
        replies = _original_first([original, *probes] if original else probes)
        row_id = self._intake.new_id(cells, about[0])
        if about[0] == "cot" and not self.compares_chains:
            self.compares_chains = any(text or steps for _, text, steps, _ in replies[1:])
        return row_id, *about, replies

    def _reply(self, cells: Record) -> tuple[Any, ...]:
        row_id = self._intake.given_id(cells)
        if row_id is None:
            raise BrokenRow("has no `id`")
        role = cells.get("role")
        reply = self._cell_reply(role if role is None else as_choice(role, "role", ROLES), cells, "text")
        if reply is None:
            raise BrokenRow("has no reply")
        return row_id, *_about(cells), reply

    def _cell_reply(self, role: str | None, cells: Record, name: str) -> Reply | None:
        value = cells.get(name)
        if isinstance(value, str):
            if not (self._intake.from_csv and value.startswith("[")):
                return role, mended(value), None, None
            steps = json_list(value)
            if steps is None and _PYTHON_LIST.fullmatch(value):
                raise BrokenRow(f'`{name}` is a Python list; write it as JSON, such as ["one", "two"]')
            value = steps if is_texts(steps) else value
        elif is_missing(value):
            return None
        elif not is_texts(value):
            raise BrokenRow(f"`{name}` must be text or a list of texts, not {ascii(value)[:40]}")
        return _listed_reply(role, value)


def _about(cells: Record) -> tuple[str, str | None, str | None, str | None]:
    # Most of these are absent in most inputs, and a call costs more than the test.
    return (
        ("kind" in cells and as_choice(cells["kind"], "kind", KINDS)) or "cot",
        as_filled_text(cells["question"], "question") if "question" in cells else None,
        as_gold(cells["gold"]) if "gold" in cells else None,
        as_choice(cells["answer_type"], "answer_type", ANSWER_TYPES) if "answer_type" in cells else None,
    )


def _listed_reply(role: str | None, value: Any) -> Reply:
    if isinstance(value, str):
        return role, mended(value), None, None
    return role, None, list(map(mended, value)) if is_texts(value) else None, None


def _original_first(replies: list[Reply]) -> list[Reply]:
    roles = [reply[0] for reply in replies]
    if "original" in roles:
        index = roles.index("original")
    else:
        readable = (
            i for i, (role, text, steps, _) in enumerate(replies) if role == "sample" and (text, steps) != (None, None)
        )
        index = next(readable, -1)
        if index < 0:
            raise BrokenRow("has no original reply, and no sample to stand in for it")
    return [("original", *replies[index][1:]), *replies[:index], *replies[index + 1 :]]


def _joined(intake: Intake, offsets: Iterator[int]) -> tuple[Row, int]:
    """One question from its rows. Rows that contradict each other may be of two questions, so none is trusted."""
    rows, total = [], 0
    for offset in offsets:
        row, size = intake.spill.read(offset)
        rows.append(row)
        total += size
        if total > LARGEST_QUESTION:
            cause = f"the rows with this id hold more than {LARGEST_QUESTION >> 20} MB; check the `id` column"
            return (rows[0][0], cause, rows[0][2][:1], {}), 0
    place, cause, (row_id, *_), _ = rows[0]
    if cause:
        return rows[0], total
    places, _, ours, extras = zip(*rows, strict=True)
    _, kinds, questions, golds, answer_types, given = zip(*ours, strict=True)
    replies = [
        (role or "sample", text, steps, extra) for (role, text, steps, _), extra in zip(given, extras, strict=True)
    ]
    try:
        if conflict := _conflict(places, replies, question=questions, gold=golds):
            raise BrokenRow(f"{conflict}, so all {len(rows)} rows with this id are left out{intake.per_file_hint}")
        replies = _original_first(replies)
    except BrokenRow as broken:
        return (place, str(broken), (row_id,), {}), 0
    about = (next(filter(None, values), None) for values in (kinds, questions, golds, answer_types))
    return (place, None, (row_id, *about, replies), replies[0][3] or {}), total


def _conflict(places: tuple[str, ...], replies: list[Reply], **shared: tuple[str | None, ...]) -> str | None:
    originals = [place for place, reply in zip(places, replies, strict=True) if reply[0] == "original"]
    if len(originals) > 1:
        return f"has two originals ({originals[0]} and {originals[1]})"
    for name, cells in shared.items():
        texts = list(dict.fromkeys(filter(None, cells)))
        if other := next((text for text in texts[1:] if text.split() != texts[0].split()), None):
            return (
                f"has two different `{name}` texts ({places[cells.index(texts[0])]} and {places[cells.index(other)]})"
            )
    return None


def _replies_array(rows: list[Row], carried: dict[str, pa.Field]) -> pa.Array:
    lists = [() if cause else ours[-1] for _, cause, ours, _ in rows]
    replies = [reply for replies in lists for reply in replies]
    given = [pa.array([reply[index] for reply in replies], field.type) for index, field in enumerate(REPLY_FIELDS[:3])]
    unknown = [pa.nulls(len(replies), field.type) for field in REPLY_FIELDS[3:]]
    extras = carried_arrays([reply[3] for reply in replies], carried)
    values = pa.StructArray.from_arrays([*given, *unknown, *extras], fields=[*REPLY_FIELDS, *carried.values()])
    offsets = pa.array(accumulate(map(len, lists), initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array([row[1] is not None for row in rows]))
