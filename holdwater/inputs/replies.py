"""Saved replies, with a row per question or a row per reply, as the rows that scoring reads."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from holdwater.engine.generation.reply_objects import (
    GivenReply,
    as_dict,
    is_readable,
    is_texts,
    is_turns,
    read_reply,
    with_fields,
)
from holdwater.errors import InputError, SettingsError
from holdwater.inputs.cells import (
    PYTHON_VALUE,
    BrokenRow,
    RawRow,
    as_choice,
    as_context,
    as_filled_text,
    as_list,
    as_turns,
    is_missing,
    json_list,
    last_asked,
)
from holdwater.inputs.columns import ASKED_NAMES, OF_REPLY, picked
from holdwater.inputs.intake import CheckedRow, Intake, Source
from holdwater.inputs.logs import open_logs
from holdwater.inputs.scratch import Sized
from holdwater.inputs.tables import REPLY_FORMATS
from holdwater.paths import FilePath
from holdwater.replies import ANSWER_TYPES
from holdwater.scoring.schema import KINDS, OPTIONAL_FIELDS, ROLES, replies_schema
from holdwater.wording import counted

log = logging.getLogger(__name__)

# Far beyond what scoring accepts. It keeps memory bounded where a million rows share one id.
LARGEST_QUESTION = 128 << 20

_SHARED = ("question", "gold", "answer_type", "context")
_COMMON = ("id", "kind", "conversation", *_SHARED)
_BY_QUESTION = ("original", "samples", "paraphrased")
_BY_REPLY = ("text", "role")


class QuestionRow(CheckedRow, total=False):
    """A row per reply is a question with one reply, until it is joined with the others."""

    kind: str
    question: str | None
    gold: str | None
    answer_type: str | None
    context: list[str] | None
    conversation: list[dict[str, str]]
    replies: list[GivenReply]


@contextmanager
def open_replies(
    source: object,
    *,
    column: Mapping[str, str] | None = None,
    per_file: bool = False,
    output: FilePath | None = None,
) -> Iterator[Source]:
    """Read saved replies as rows of `replies_schema`."""
    mapped = dict(column or {})
    shapes = [names for names in (_BY_QUESTION, _BY_REPLY) if mapped.keys() & names]
    if len(shapes) == 2:
        raise SettingsError("--column mixes the two shapes: map `original`, `samples` and `paraphrased`, or `text`")
    # Mapping a column of one shape chooses that shape. The other shape's names are then ordinary columns.
    names = (*_COMMON, *OF_REPLY, *(shapes[0] if shapes else (*_BY_QUESTION, *_BY_REPLY)))
    # Beside a row per question, `reasoning` is as often the data set's own solution, and is carried.
    rivals = (_BY_QUESTION, _BY_REPLY if "reasoning" in mapped else (*_BY_REPLY, "reasoning"))
    with Intake(source, names, mapped, per_file, REPLY_FORMATS, output, rivals) as intake:
        checker = _Checker(intake, names, mapped)
        with open_logs(intake.tables, mapped, per_file) as (intake.tables, formats):
            needs = [need for need in (["original"], ["samples"], ["text", "id"]) if need[0] in names]
            intake.read(checker.check, needs)
        checker.report(mapped)
        carried, count = intake.carried.settle(()), intake.rows.count_keys()
        if "id" in mapped and count == 1 + intake.repeats and intake.rejects == intake.repeats:
            _require_one_question(intake, mapped["id"])
        context, turns, summed = ([field] * (field.name in intake.found) for field in OPTIONAL_FIELDS.values())
        of_reply = [*turns, *summed, *carried] if checker.by_reply else summed
        schema = replies_schema([*context, *turns, *carried], of_reply)

        def questions() -> Sized:
            return (_joined(intake, rows) for rows in intake.rows.groups()) if checker.by_reply else iter(intake.rows)

        yield replace(intake.source(schema, count, questions), compares_chains=checker.compares_chains, formats=formats)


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
        self._has_text, self._first_fault = False, ""
        self._without_logprobs, self._logprobs_fault = 0, ""

    def check(self, cells: RawRow) -> QuestionRow:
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
        try:
            row = check(cells)
        except BrokenRow as broken:
            self._first_fault = self._first_fault or f": {self._intake.place} {broken}"
            raise
        for reply in row["replies"]:
            self._note(reply)
        return row

    def report(self, mapped: Mapping[str, str]) -> None:
        """What shows only when all rows are read."""
        paths = [f"{name}={mapped[name]}" for name in ("original", "samples", "text") if name in mapped]
        if paths and not self._has_text:
            raise InputError(f"with --column {' and '.join(paths)}, no row has a reply with text{self._first_fault}")
        if self._without_logprobs:
            replies = counted(self._without_logprobs, "replies")
            log.warning(f"The log-probabilities of {replies} are left out. In {self._logprobs_fault}.")

    def _note(self, reply: GivenReply) -> None:
        self._has_text = self._has_text or bool(reply.get("text", "").strip() or reply.get("steps"))
        if "summed_logprob" in reply:
            self._intake.found.add("summed_logprob")
        if "logprobs_fault" in reply:
            self._without_logprobs += 1
            self._logprobs_fault = self._logprobs_fault or f"{self._intake.place}, {reply['logprobs_fault']}"

    def _question(self, cells: RawRow) -> QuestionRow:
        row = self._add_question({}, cells)
        paraphrased, samples = (as_list(cells.get(name), name) or [] for name in ("paraphrased", "samples"))
        if (reasons := cells.get("finish_reason")) and not is_missing(reasons):
            first, samples = _with_reasons(reasons, samples, not is_missing(cells.get("original")))
            cells = cells | {"finish_reason": first}
        probes = [read_reply(each, "paraphrased") for each in paraphrased]
        probes += [read_reply(each, "sample") for each in samples]
        original = self._cell_reply("original", cells, "original", self._of_original)
        row["replies"] = _original_first([original, *probes] if original else probes)
        row["id"] = self._intake.new_id(cells, row["kind"])
        if row["kind"] == "cot" and not self.compares_chains:
            self.compares_chains = any(probe.get("text") or probe.get("steps") for probe in row["replies"][1:])
        return row

    def _reply(self, cells: RawRow) -> QuestionRow:
        row_id = self._intake.given_id(cells)
        if row_id is None:
            raise BrokenRow("has no `id`")
        role = ("role" in cells and as_choice(cells["role"], "role", ROLES)) or "sample"
        reply = self._cell_reply(role, cells, "text", OF_REPLY)
        if reply is None and role == "original":
            raise BrokenRow("has no reply")
        # A null keeps its place, so that the replies after it keep theirs.
        row = self._add_question({"id": row_id, "replies": [reply or {"role": role}]}, cells)
        if row["kind"] == "cot" and not self.compares_chains:
            self.compares_chains = bool(self._intake.rows.latest(("cot", row_id)))
        return row

    def _cell_reply(self, role: str, cells: RawRow, name: str, parts: tuple[str, ...]) -> GivenReply | None:
        """`parts` are the other columns that belong to this reply."""
        value = cells.get(name)
        if self._intake.from_csv and isinstance(value, str) and value.startswith("["):
            steps = json_list(value)
            if steps is None and PYTHON_VALUE.fullmatch(value):
                raise BrokenRow(f'`{name}` is an unreadable list; write it as JSON, such as ["one", "two"]')
            value = steps if is_texts(steps) or is_turns(steps) else value
        beside = {part: cells[part] for part in parts if cells.get(part) is not None}
        reply = read_reply(with_fields(value, beside) if beside else value, role)
        if reply.get("finish_reason") == "failed" and (name == "text" or not is_missing(value)):
            return reply
        if is_missing(value):
            return reply if name == "text" and is_readable(reply) else None
        if not is_readable(reply):
            if is_turns(value) or as_dict(value).keys() & {"content", "message"}:  # as when it ends with a tool
                return {"role": role, "finish_reason": "failed", "cause": "the assistant's last turn holds no text"}
            raise BrokenRow(
                f"`{name}` must be text, a list of texts or an object with `text` or `content`, not {ascii(value)[:40]}"
            )
        return reply

    def _add_question(self, row: QuestionRow, cells: RawRow) -> QuestionRow:
        row["kind"] = ("kind" in cells and as_choice(cells["kind"], "kind", KINDS)) or "cot"
        question, turns = cells.get("question"), cells.get("conversation")
        if self._intake.from_csv and isinstance(question, str) and is_turns(json_list(question)):
            question = json_list(question)
        if is_turns(question):
            question, turns = last_asked(as_turns(question)), turns or question
        if question is not None:
            row["question"] = as_filled_text(question, "question")
        turns = as_turns(turns) if turns else []
        if turns and turns[-1] == {"role": "assistant", "content": cells.get("original", cells.get("text"))}:
            turns.pop()
        if turns and turns != [{"role": "user", "content": question}]:
            row["conversation"] = turns
        if "context" in cells:
            row["context"] = as_context(cells["context"], self._intake.from_csv)
        if "gold" in cells:
            row["gold"] = self._intake.golds.take(cells["gold"], self._intake.from_csv)
        if "answer_type" in cells:
            row["answer_type"] = as_choice(cells["answer_type"], "answer_type", ANSWER_TYPES)
        return row


def _with_reasons(given: Any, samples: list[Any], has_original: bool) -> tuple[Any, list[Any]]:
    """The original's finish reason, and the samples with theirs. A list has one for each sample, or each reply."""
    reasons = json_list(given) if isinstance(given, str) and given.startswith("[") else given
    if not isinstance(reasons, list):
        if has_original or len(samples) != 1:
            return given, samples
        reasons = [given]
    if len(reasons) == len(samples):
        reasons = [None, *reasons]
    elif len(set(map(str, reasons))) == 1:
        reasons = reasons[:1] * (len(samples) + 1)
    elif len(reasons) != len(samples) + has_original:
        raise BrokenRow(f"has {len(reasons)} finish reasons for {counted(len(samples) + has_original, 'replies')}")
    first, *rest = reasons
    return first, [with_fields(each, {"finish_reason": why}) for each, why in zip(samples, rest, strict=True)]


def _original_first(replies: list[GivenReply]) -> list[GivenReply]:
    """The first sample stands in even if it is null, since replies are matched to a user's list by their order."""
    roles = [reply["role"] for reply in replies]
    if "original" not in roles and not any(is_readable(reply) for reply in replies if reply["role"] == "sample"):
        causes = (f"has no reply: {reply['cause']}" for reply in replies if "cause" in reply)
        raise BrokenRow(next(causes, "has no original reply, and no sample to stand in for it"))
    first = roles.index("original" if "original" in roles else "sample")
    replies[first]["role"] = "original"
    return [replies[first], *replies[:first], *replies[first + 1 :]]


def _joined(intake: Intake, group: Sized) -> tuple[QuestionRow, int]:
    """One question from its rows, and their size in bytes."""
    rows, total = [], 0
    try:
        for row, size in group:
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
        for row in rows:
            row["replies"][0].update(carried=row.get("carried", {}), conversation=row.get("conversation"))
        replies = _original_first([row["replies"][0] for row in rows])
    except BrokenRow as broken:
        return {"place": rows[0]["place"], "id": rows[0].get("id"), "cause": str(broken)}, 0
    # The first row that has a value gives it.
    shared: Any = {name: row[name] for row in rows[::-1] for name in _SHARED if row.get(name)}
    shared["conversation"] = turns = replies[0]["conversation"]
    for reply in replies:
        if reply["conversation"] == turns:
            del reply["conversation"]
    shared["carried"] = replies[0]["carried"]
    return {**rows[0], **shared, "replies": list(map(intake.carried.flattened, replies))}, total


def _require_one_question(intake: Intake, id_column: str) -> None:
    first, _ = next(iter(intake.rows))
    last = intake.rows.latest((first["kind"], first["id"]))
    asked = [picked(row.get("carried", {}) | row, [*ASKED_NAMES, "gold", "target"]) for row in (first, last)]
    differ = all(asked) and asked[0] != asked[1] and first["replies"][0]["role"] == last["replies"][0]["role"]
    if differ or intake.repeats:
        raise InputError(
            f"--column id={id_column} makes the whole input one question, though its rows are of several; "
            "name a column that tells the questions apart"
        )


def _conflict(rows: list[QuestionRow]) -> str | None:
    originals = [row["place"] for row in rows if row["replies"][0]["role"] == "original"]
    if len(originals) > 1:
        return f"has two originals ({originals[0]} and {originals[1]})"
    for name in ("question", "gold", "context"):
        given = [(row["place"], text) for row in rows if (text := row.get(name))]
        for place, text in given[1:]:
            if text != given[0][1] and str(text).split() != str(given[0][1]).split():
                return f"has two different `{name}` texts ({given[0][0]} and {place})"
    return None
