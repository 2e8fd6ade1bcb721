"""One cell of a user's row, as the text or list that a job needs."""

import ast
import json
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any
from unicodedata import normalize
from uuid import UUID

from holdwater.engine.generation.protocol import whole_characters
from holdwater.engine.generation.reply_objects import content_of, dicts_in, role_of, text_of

LONGEST_CONTEXT = 2_000_000  # characters, which is about 600 pages
NOT_UTF8 = "holds bytes that are not UTF-8; save the file as UTF-8"
# How R, pandas and spreadsheets write a missing value. `Na` is sodium.
_NO_GOLD = re.compile(r"NA|NaN|nan|#?[Nn]/[Aa]|#[A-Z/0]+[!?]")
_WITH_DECIMAL_COMMA = re.compile(r"[-−]?(\d+|[1-9]\d{0,2}([.\s]\d{3})+)(,\d+)?")
_AMBIGUOUS = re.compile(r"[-−]?[1-9]\d{0,2}[.,]\d{3}")
PYTHON_VALUE = re.compile(r"""\[['"].*['"]\]|\[?\{'.*\}\]?""", re.DOTALL)
_PASSAGE_FIELDS = ("text", "content", "page_content", "contents", "passage", "contexts", "sentences")

RawRow = dict[Any, Any]
"""A row as it was read: its cells under the user's own names."""


class BrokenRow(Exception):
    """A row can't be read. The message is its reject's cause."""


class FailedRow(BrokenRow):
    """A row of another tool's log that holds no reply. Its file is sound, even if all its rows are such."""

    def __init__(self, cause: str, row_id: object = None) -> None:
        super().__init__(whole_characters(" ".join(cause[:400].split())))
        self.row_id = row_id


RawRows = Iterator[tuple[str, RawRow | BrokenRow]]
"""Each with its place, such as "line 3"."""


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: object, name: str) -> str | None:
    """Text as written, and any other single value as a person would write it: 18.0 is `18`."""
    if isinstance(value, str):
        return whole_characters(value)
    if is_missing(value):
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, int | Decimal | date | time | UUID):
        return str(value)
    raise BrokenRow(f"`{name}` must be text or a number, not {type(value).__name__}")


def as_filled_text(value: object, name: str) -> str | None:
    text = value if type(value) is str and value.isascii() else as_text(value, name)
    return text if text and not text.isspace() else None


class Golds:
    """Whether 2,125 is a decimal shows only in the whole column."""

    def __init__(self) -> None:
        self._all_fit_commas, self._some_need_commas = True, False

    def take(self, value: object, from_csv: bool) -> str | None:
        """A list of aliases becomes a JSON array of strings."""
        if isinstance(value, list):
            aliases = [alias for alias in map(_single_gold, value) if alias]
            return json.dumps(aliases, ensure_ascii=False) if aliases else None
        gold = _single_gold(value)
        if gold is None or (from_csv and _NO_GOLD.fullmatch(gold.strip())):
            return None
        self._all_fit_commas &= from_csv and bool(_WITH_DECIMAL_COMMA.fullmatch(gold.strip()))
        self._some_need_commas |= "," in gold and not _AMBIGUOUS.fullmatch(gold.strip())
        return gold

    def settled(self, row: Any) -> Any:
        if self._all_fit_commas and self._some_need_commas and _AMBIGUOUS.fullmatch((row.get("gold") or "").strip()):
            row["gold"] = row["gold"].replace(".", "").replace(",", ".")
        return row


def _single_gold(value: object) -> str | None:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return as_filled_text(value, "gold")


def as_choice(value: Any, name: str, choices: Collection[str]) -> str | None:
    if value in choices:
        return value
    text = as_filled_text(value, name)
    if text is None:
        return None
    choice = normalize("NFKC", text).strip().removesuffix(".").lower()
    if choice not in choices:
        raise BrokenRow(f"`{name}` must be one of {', '.join(choices)}, not {text[:40]!r}")
    return choice


def as_list(value: object, name: str) -> list[Any] | None:
    """A list, or the JSON for one, which is how a CSV cell holds it."""
    if isinstance(value, list):
        return value
    if is_missing(value) or value == "":
        return None
    if not isinstance(value, str):
        raise BrokenRow(f"`{name}` must be a list, not {type(value).__name__}")
    items = json_list(value)
    if items is None:
        raise BrokenRow(f'`{name}` must be a JSON list, such as ["one", "two"], not {value[:40]!r}')
    return items


def json_value(text: str) -> Any:
    """What a cell holds as JSON, or as pandas writes a list. NumPy's ['a' 'b'] would be read as one text."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if PYTHON_VALUE.fullmatch(text) and repr(value := ast.literal_eval(text)) == text:
            return value
    return None


def json_list(text: str) -> list[Any] | None:
    value = json_value(text)
    return value if isinstance(value, list) else None


def as_turns(value: object) -> list[dict[str, str]]:
    turns = [turn for turn in dicts_in(value) if turn.keys() & {"role", "parts"}]
    return [{"role": role_of(turn), "content": whole_characters(text_of(content_of(turn)) or "")} for turn in turns]


def last_asked(turns: list[dict[str, str]]) -> str | None:
    return next((turn["content"] for turn in reversed(turns) if turn["role"] == "user" and turn["content"]), None)


def as_context(value: object, from_csv: bool = False) -> list[str] | None:
    """A text, or passages in order."""
    if from_csv and isinstance(value, str) and value.startswith("["):
        value = value if (items := json_list(value)) is None else items
    if isinstance(value, dict):
        value = _passage_field(value)
    items = value if isinstance(value, list) else [value]
    passages = [text for text in map(_passage, items) if text.strip()]
    if (size := sum(map(len, passages))) > LONGEST_CONTEXT:
        raise BrokenRow(f"its `context` has {size:,} characters; the limit is {LONGEST_CONTEXT:,}")
    return passages or None


def _passage_field(passage: RawRow) -> Any:
    """An object's text, or else each of its fields, such as a passage under its title."""
    name = next((name for name in _PASSAGE_FIELDS if name in passage), None)
    return passage[name] if name else [[f"{key}:", value] for key, value in passage.items() if value is not None]


def _passage(value: Any, depth: int = 6) -> str:
    """A passage may be a list of its sentences, also after a title, as in HotpotQA."""
    if isinstance(value, dict):
        value = _passage_field(value)
    if isinstance(value, list) and depth:
        return " ".join(_passage(part, depth - 1).strip() for part in value)
    return as_text(value, "context") or ""
