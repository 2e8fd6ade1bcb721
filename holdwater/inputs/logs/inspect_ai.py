"""Inspect's logs. Each epoch of a sample is a reply to it."""

from string import ascii_uppercase
from typing import Any

from holdwater.inputs.cells import BrokenRow, FailedRow, RawRow, RawRows, is_texts
from holdwater.inputs.logs.logged import (
    Log,
    Logged,
    LoggedRows,
    as_dict,
    dicts_in,
    last_asked,
    message_of,
    single_values,
)
from holdwater.inputs.reply_objects import text_of

FORM = "an Inspect log"

_REFERENCES = ("attachment://", "tc://")


def recognise(row: RawRow, name: str) -> Log | None:
    if _is_log(row):
        no_replies = None if row.get("samples") else "is an Inspect log with no samples"
        return Log(FORM, str(row["eval"]["task"]), no_replies)
    if row.keys() >= {"eval_set_id", "tasks"} or (row and all(str(key).endswith((".eval", ".json")) for key in row)):
        return Log(FORM, no_replies="is only Inspect's index of its logs")
    return None


def _is_log(row: RawRow) -> bool:
    return as_dict(row.get("eval")).keys() >= {"task", "model"} and not row.keys() & {"original", "text"}


def questions(rows: RawRows, log: Log) -> LoggedRows:
    for where, row in rows:
        if isinstance(row, BrokenRow) or not _is_log(row):
            yield where, FailedRow(str(row) if isinstance(row, BrokenRow) else "is no Inspect log")
            continue
        samples = dicts_in(row.get("samples"))
        for number, sample in enumerate(samples, 1):
            try:
                logged: Logged | FailedRow = _logged(sample, row["eval"])
            except BrokenRow as broken:
                logged = FailedRow(f"epoch {sample.get('epoch')} {broken}", sample.get("id"))
            yield f"{where}, sample {number}" if len(samples) > 1 else where, logged


def _logged(sample: RawRow, header: RawRow) -> Logged:
    attachments, output = as_dict(sample.get("attachments")), as_dict(sample.get("output"))
    if error := sample.get("error") or output.get("error"):
        raise BrokenRow(f"failed: {message_of(error)}")
    choices, completion = _resolved([dicts_in(output.get("choices")), output.get("completion")], attachments)
    replies = [choice | as_dict(choice.get("message")) | {"message": None} for choice in choices]
    # A solver may replace the completion, as an agent does when it submits, and the scorers judge that.
    if completion and not (replies and completion == text_of(replies[0].get("content"))):
        first = replies[0] if replies else {}
        thinking = [part for part in dicts_in(first.get("content")) if part.get("type") == "reasoning"]
        replies[:1] = [first | {"content": [*thinking, {"type": "text", "text": completion}], "logprobs": None}]
    if not replies:
        limit = as_dict(sample.get("limit")).get("type")
        raise BrokenRow(f"reached its {limit} limit with no reply" if limit else "has no reply")
    question, options = last_asked(_resolved(sample.get("input"), attachments)), sample.get("choices")
    gold: Any = sample.get("target")
    if question and isinstance(options, list):
        question += "".join(f"\n{letter}) {text}" for letter, text in zip(ascii_uppercase, options, strict=False))
    if options and is_texts(gold) and all(len(each) == 1 for each in gold):  # all are needed, so they are no aliases
        gold = ", ".join(gold)
    marks = {name: as_dict(score).get("value") for name, score in as_dict(sample.get("scores")).items()}
    cells = {
        "question": question,
        "gold": gold.strip() if isinstance(gold, str) else gold,
        "task": header["task"],
        "model": header["model"],
        "epoch": sample.get("epoch"),
        **single_values(sample.get("metadata"), "metadata_"),
    }
    return Logged(
        sample.get("id"), replies, cells, sample, single_values(marks, "score_"), has_original=sample.get("epoch") == 1
    )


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
