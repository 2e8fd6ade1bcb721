"""Saved replies, with a row per question or a row per reply, as the rows that scoring reads."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from holdwater.errors import InputError, SettingsError
from holdwater.inputs.cells import (
    BrokenRow,
    RawRow,
    as_choice,
    as_filled_text,
    as_gold,
    as_list,
    is_missing,
    is_texts,
    json_list,
)
from holdwater.inputs.columns import OF_REPLY, carried_arrays, checked_mapping
from holdwater.inputs.intake import CheckedRow, Intake, as_batch
from holdwater.inputs.logs import open_logs
from holdwater.inputs.reply_objects import GivenReply, given_reply, is_readable
from holdwater.inputs.scratch import Groups, bounded_lists
from holdwater.inputs.source import Source
from holdwater.inputs.tables import REPLY_FORMATS
from holdwater.paths import FilePath
from holdwater.replies import ANSWER_TYPES
from holdwater.scoring.schema import KINDS, ROLES, replies_schema

# Far beyond what scoring accepts. It keeps memory bounded where a million rows share one id.
LARGEST_QUESTION = 128 << 20

_SHARED = ("question", "gold", "answer_type")
_COMMON = ("id", "kind", *_SHARED)
_BY_QUESTION = ("original", "samples", "paraphrased")
_BY_REPLY = ("text", "role")
# Python quotes each item its own way: "it's" but 'is'.
_PYTHON_LIST = re.compile(r"""\[['"].*['"]\]""", re.DOTALL)


class RepliesRow(CheckedRow, GivenReply, total=False):
    """A row per question has `replies`. A row per reply is itself a reply, until it is joined with the others."""

    kind: str
    question: str | None
    gold: str | None
    answer_type: str | None
    replies: list[GivenReply]


@contextmanager
def open_replies(
    source: object,
    *,
    column: Mapping[str, str] | None = None,
    per_file: bool = False,
    output: FilePath | None = None,
    as_released: bool = False,
) -> Iterator[Source]:
    """Read saved replies as rows of `replies_schema`."""
    mapped = checked_mapping((*_COMMON, *OF_REPLY, *_BY_QUESTION, *_BY_REPLY), column)
    shapes = [names for names in (_BY_QUESTION, _BY_REPLY) if mapped.keys() & names]
    if len(shapes) == 2:
        raise SettingsError("--column mixes the two shapes: map `original`, `samples` and `paraphrased`, or `text`")
    # Mapping a column of one shape chooses that shape. The other shape's names are then ordinary columns.
    names = (*_COMMON, *OF_REPLY, *(shapes[0] if shapes else (*_BY_QUESTION, *_BY_REPLY)))
    # Beside a row per question, `reasoning` is as often the data set's own solution, and is carried.
    rivals = (_BY_QUESTION, _BY_REPLY if "reasoning" in mapped else (*_BY_REPLY, "reasoning"))
    intake = Intake(source, names, mapped, per_file, REPLY_FORMATS, output, rivals)
    with intake, closing(Groups()) as groups:
        checker = _Checker(intake, names, mapped)
        needs = [need for need in (["original"], ["samples"], ["text", "id"]) if need[0] in names]
        with open_logs(intake.tables, mapped, intake.columns.wants, per_file) as logs:
            for offset, row in intake.read(checker.check, needs, tables=logs.tables):
                if not checker.by_question:
                    groups.add(None if "cause" in row else row["id"], row.get("kind") == "cot", offset)
        if checker.by_reply:
            groups.sort()
        carried = intake.carried.fields(())
        by_reply = carried if checker.by_reply else {}
        schema = replies_schema(list(carried.values()), list(by_reply.values()))

        def batches() -> Iterator[pa.RecordBatch]:
            questions = (_joined(intake, group) for group in groups) if checker.by_reply else intake.spill
            for rows in bounded_lists(questions):
                batch = as_batch(rows, replies_schema(), carried)
                yield _with_cells_of_replies(batch, rows, by_reply) if by_reply else batch

        count = groups.count if checker.by_reply else intake.count
        compares_chains = checker.compares_chains or groups.has_chain_with_probe
        yield replace(intake.source(schema, count, batches), compares_chains=compares_chains, formats=logs.formats)


class _Checker:
    """Checks that all rows have one shape. `by_question` and `by_reply` are the first place that had that shape."""

    def __init__(self, intake: Intake, names: tuple[str, ...], mapped: Mapping[str, str]) -> None:
        self._intake = intake
        self._of_original = tuple(name for name in OF_REPLY if name != "reasoning" or name in mapped)
        self._may_be_by_question = "original" in names
        self._may_be_by_reply = "text" in names
        self.by_question = ""
        self.by_reply = ""
        self.compares_chains = False

    def check(self, cells: RawRow) -> RepliesRow:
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

    def _question(self, cells: RawRow) -> RepliesRow:
        row = self._add_question({}, cells)
        probes = [
            given_reply(role, value)
            for role, name in (("paraphrased", "paraphrased"), ("sample", "samples"))
            for value in as_list(cells.get(name), name) or ()
        ]
        original = self._cell_reply("original", cells, "original", self._of_original)
        row["replies"] = _original_first([original, *probes] if original else probes)
        row["id"] = self._intake.new_id(cells, row["kind"])
        if row["kind"] == "cot" and not self.compares_chains:
            self.compares_chains = any(probe.get("text") or probe.get("steps") for probe in row["replies"][1:])
        return row

    def _reply(self, cells: RawRow) -> RepliesRow:
        row_id = self._intake.given_id(cells)
        if row_id is None:
            raise BrokenRow("has no `id`")
        role = ("role" in cells and as_choice(cells["role"], "role", ROLES)) or "sample"
        reply: Any = self._cell_reply(role, cells, "text", OF_REPLY)
        if reply is None:
            raise BrokenRow("has no reply")
        reply["id"] = row_id
        return self._add_question(reply, cells)

    def _cell_reply(self, role: str, cells: RawRow, name: str, parts: tuple[str, ...]) -> GivenReply | None:
        """`parts` are the other columns that belong to this reply."""
        value = cells.get(name)
        if self._intake.from_csv and isinstance(value, str) and value.startswith("["):
            steps = json_list(value)
            if steps is None and _PYTHON_LIST.fullmatch(value):
                raise BrokenRow(f'`{name}` is a Python list; write it as JSON, such as ["one", "two"]')
            value = steps if is_texts(steps) else value
        whole = value
        if beside := {part: cells[part] for part in parts if cells.get(part) is not None}:
            whole = beside | (value if isinstance(value, dict) else {"text": value})
        reply = given_reply(role, whole)
        if is_missing(value):
            return reply if name == "text" and is_readable(reply) else None
        if not is_readable(reply):
            if isinstance(value, dict) and value.keys() & {"content", "message"}:  # as when it only calls a tool
                raise BrokenRow("the reply holds no text")
            raise BrokenRow(
                f"`{name}` must be text, a list of texts or an object with `text` or `content`, not {ascii(value)[:40]}"
            )
        return reply

    def _add_question(self, row: RepliesRow, cells: RawRow) -> RepliesRow:
        row["kind"] = ("kind" in cells and as_choice(cells["kind"], "kind", KINDS)) or "cot"
        if "question" in cells:
            row["question"] = as_filled_text(cells["question"], "question")
        if "gold" in cells:
            row["gold"] = as_gold(cells["gold"], self._intake.from_csv)
        if "answer_type" in cells:
            row["answer_type"] = as_choice(cells["answer_type"], "answer_type", ANSWER_TYPES)
        return row


def _original_first(replies: list[Any]) -> list[Any]:
    if replies and replies[0]["role"] == "original":
        return replies
    originals = [at for at, reply in enumerate(replies) if reply["role"] == "original"]
    samples = (at for at, reply in enumerate(replies) if reply["role"] == "sample" and is_readable(reply))
    first = originals[0] if originals else next(samples, None)
    if first is None:
        raise BrokenRow("has no original reply, and no sample to stand in for it")
    return [replies[first] | {"role": "original"}, *replies[:first], *replies[first + 1 :]]


def _joined(intake: Intake, offsets: list[int]) -> tuple[RepliesRow, int]:
    """One question from its rows, and their size in bytes."""
    rows, total = [], 0
    try:
        for offset in offsets:
            row, size = intake.spill.read(offset)
            rows.append(row)
            total += size
            if total > LARGEST_QUESTION:
                raise BrokenRow(
                    f"the rows with this id hold more than {LARGEST_QUESTION >> 20} MB; check the `id` column"
                )
        if "cause" in rows[0]:
            return rows[0], total
        # Rows that contradict each other may be of two questions, and nothing tells which belong together.
        if conflict := _conflict(rows):
            raise BrokenRow(f"{conflict}, so all {len(rows)} rows with this id are left out{intake.per_file_hint}")
        replies = _original_first(rows)
    except BrokenRow as broken:
        return {"place": rows[0]["place"], "id": rows[0].get("id"), "cause": str(broken)}, 0
    # The first row that has a value gives it.
    shared: Any = {name: row[name] for row in rows[::-1] for name in _SHARED if row.get(name)}
    return {**rows[0], **shared, "replies": replies, "carried": replies[0].get("carried", {})}, total


def _conflict(rows: list[RepliesRow]) -> str | None:
    originals = [row["place"] for row in rows if row["role"] == "original"]
    if len(originals) > 1:
        return f"has two originals ({originals[0]} and {originals[1]})"
    for name in ("question", "gold"):
        first = None
        for row in rows:
            if name in row and (text := row[name]):
                first = first or row
                if text != first[name] and text.split() != str(first[name]).split():
                    return f"has two different `{name}` texts ({first['place']} and {row['place']})"
    return None


def _with_cells_of_replies(
    batch: pa.RecordBatch, rows: list[RepliesRow], carried: dict[str, pa.Field]
) -> pa.RecordBatch:
    """Adds each reply's own carried cells to it."""
    lists = batch["replies"]
    extras = carried_arrays([reply for row in rows for reply in row.get("replies", ())], carried)
    fields = [*lists.type.value_type, *carried.values()]
    replies = pa.StructArray.from_arrays([*lists.values.flatten(), *extras], fields=fields)
    column = pa.ListArray.from_arrays(lists.offsets, replies, mask=lists.is_null())
    return batch.set_column(batch.schema.get_field_index("replies"), "replies", column)
