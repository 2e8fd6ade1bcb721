"""What each tool's reader makes of its rows, and the helpers that they share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from holdwater.inputs.cells import FailedRow, RawRow
from holdwater.inputs.reply_objects import text_of


class Logged(NamedTuple):
    """Replies to one question."""

    id: object
    replies: list[Any]
    cells: RawRow
    """`question`, `gold`, and the columns to carry."""
    source: RawRow
    """The tool's own row, in which --column may name a field."""
    marks: RawRow
    """The tool's verdicts, which are not about the later replies."""
    has_original: bool = True


LoggedRows = Iterator[tuple[str, Logged | FailedRow]]


class Log(NamedTuple):
    """What a table's first row shows it to be."""

    form: str
    task: str | None = None
    """Set where ids mean something only within the file."""
    no_replies: str | None = None
    """Why the file has nothing to score."""


def as_dict(value: object) -> RawRow:
    return value if isinstance(value, dict) else {}


def dicts_in(value: object) -> list[RawRow]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def single_values(fields: object, prefix: str) -> RawRow:
    return {f"{prefix}{name}": value for name, value in as_dict(fields).items() if not isinstance(value, list | dict)}


def last_asked(prompt: object) -> str | None:
    """A prompt as it is, or the user's last turn that has text."""
    if isinstance(prompt, str):
        return prompt
    turns = (text_of(turn.get("content")) for turn in reversed(dicts_in(prompt)) if turn.get("role") == "user")
    return next(filter(None, turns), None)


def message_of(error: object) -> str:
    inner = as_dict(error).get("error") or error
    return str(as_dict(inner).get("message") or as_dict(inner).get("code") or inner)[:300]
