"""Inspect's logs. Each epoch of a sample is a reply to it."""

import re
from string import ascii_uppercase
from typing import Any

from holdwater.engine.generation.reply_objects import as_dict, dicts_in, is_texts, message_of, text_of
from holdwater.inputs.cells import BrokenRow, RawRow, RawRows
from holdwater.inputs.logs.logged import Log, asked, single_values

FORM = "an Inspect log"

_REFERENCES = ("attachment://", "tc://")
_CHOSEN = re.compile(r"ANSWER *: *[A-Z, ]*")


def recognise(row: RawRow, name: str) -> Log | None:
    if _is_log(row):
        no_replies = None if row.get("samples") else "is an Inspect log with no samples"
        return Log(FORM, str(row["eval"]["task"]), no_replies)
    if row.keys() >= {"eval_set_id", "tasks"} or (row and all(str(key).endswith((".eval", ".json")) for key in row)):
        return Log(FORM, no_replies="is only Inspect's index of its logs")
    return None


def _is_log(row: RawRow) -> bool:
    return as_dict(row.get("eval")).keys() >= {"task", "model"} and not row.keys() & {"original", "text"}


def questions(rows: RawRows, log: Log) -> RawRows:
    for where, row in rows:
        if isinstance(row, BrokenRow) or not _is_log(row):
            yield where, log.failed(row if isinstance(row, BrokenRow) else "is no Inspect log")
            continue
        samples = dicts_in(row.get("samples"))
        for number, sample in enumerate(samples, 1):
            place, epoch = f"{where}, sample {number}" if len(samples) > 1 else where, sample.get("epoch")
            try:
                replies, cells = _replies(sample), _cells(sample, row["eval"])
            except BrokenRow as broken:
                yield place, log.failed(f"epoch {epoch} {broken}", sample.get("id"))
            else:
                yield from log.rows(place, sample, cells, replies, _marks(sample), has_original=epoch == 1)


def _replies(sample: RawRow) -> list[RawRow]:
    attachments, output = as_dict(sample.get("attachments")), as_dict(sample.get("output"))
    if error := sample.get("error") or output.get("error"):
        raise BrokenRow(f"failed: {message_of(error)}")
    replies, completion = _choices(output, attachments), _resolved(output.get("completion"), attachments)
    completion = completion or (text_of(replies[0].get("content")) if replies else None)
    # Having shuffled the options, the solver keeps only the letter, in the unshuffled order. The events have the rest.
    calls = [event for event in dicts_in(sample.get("events")) if event.get("event") == "model"]
    if sample.get("choices") and _CHOSEN.fullmatch(str(completion)) and calls:
        first_written = _choices(as_dict(calls[0].get("output")), attachments)
        if first_written and (lines := list(_CHOSEN.finditer(text := text_of(first_written[0].get("content")) or ""))):
            replies, completion = first_written, text[: lines[-1].start()] + str(completion)
    # A solver may replace the completion, as an agent does when it submits, and the scorers judge that.
    if completion and not (replies and completion == text_of(replies[0].get("content"))):
        first = replies[0] if replies else {}
        thinking = [part for part in dicts_in(first.get("content")) if part.get("type") == "reasoning"]
        replies[:1] = [first | {"content": [*thinking, {"type": "text", "text": completion}], "logprobs": None}]
    limit = as_dict(sample.get("limit")).get("type")
    if not replies:
        raise BrokenRow(f"reached its {limit} limit with no reply" if limit else "has no reply")
    if limit:
        return [reply | {"finish_reason": f"Inspect's {limit} limit", "tool_calls": None} for reply in replies]
    if completion and (replies[0].get("tool_calls") or replies[0].get("stop_reason") == "tool_calls"):
        replies[0] |= {"stop_reason": "stop", "tool_calls": None}  # its last call submitted the answer
    return replies


def _choices(output: RawRow, attachments: RawRow) -> list[RawRow]:
    choices = _resolved(dicts_in(output.get("choices")), attachments)
    return [choice | as_dict(choice.get("message")) | {"message": None} for choice in choices]


def _marks(sample: RawRow) -> RawRow:
    marks: RawRow = {}
    for name, score in as_dict(sample.get("scores")).items():
        value = as_dict(score).get("value")
        marks |= single_values({name: value}, "score_") | single_values(value, f"score_{name}_")
    return marks


def _cells(sample: RawRow, header: RawRow) -> RawRow:
    prompt = asked(_resolved(sample.get("input"), as_dict(sample.get("attachments"))))
    question, options = prompt["question"], sample.get("choices")
    gold: Any = sample.get("target")
    if question and isinstance(options, list):
        question += "".join(f"\n{letter}) {text}" for letter, text in zip(ascii_uppercase, options, strict=False))
    if options and is_texts(gold) and all(len(each) == 1 for each in gold):  # all are needed, so they are no aliases
        gold = ", ".join(gold)
    return {
        "id": sample.get("id"),
        "conversation": None if options else prompt.get("conversation"),  # its turns would lack the options
        "question": question,
        "gold": gold.strip() if isinstance(gold, str) else gold,
        "task": header["task"],
        "model": header["model"],
        "epoch": sample.get("epoch"),
        **single_values(sample.get("metadata"), "metadata_"),
    }


def _resolved(value: Any, attachments: RawRow, depth: int = 6) -> Any:
    """A long text may be stored once, and named elsewhere. One that is not there must not pass for a reply."""
    if isinstance(value, str) and value.startswith(_REFERENCES):
        if (key := value.partition("://")[2]) not in attachments:
            raise BrokenRow(f"names an attachment that the log lacks ({value[:60]})")
        return attachments[key]
    if depth and isinstance(value, list):
        return [_resolved(item, attachments, depth - 1) for item in value]
    if depth and isinstance(value, dict):
        return {name: _resolved(item, attachments, depth - 1) for name, item in value.items()}
    return value
