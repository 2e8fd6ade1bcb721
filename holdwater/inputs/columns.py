"""Which of a user's columns are ours, and which are carried along, under what name and type."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import Any
from uuid import UUID

import pyarrow as pa

from holdwater.engine.generation.protocol import whole_characters
from holdwater.engine.generation.reply_objects import REASON_FIELDS, as_dict, dicts_in, is_texts, with_fields
from holdwater.errors import InputError, SettingsError
from holdwater.inputs.cells import BrokenRow, RawRow, RawRows, as_text, is_missing, json_value
from holdwater.scoring.schema import RESERVED_NAMES, renamed_apart

# Rows of JSON can each have their own keys, so the names and layouts that are cached need a limit.
MOST_COLUMNS = 2000
_MOST_LAYOUTS = 256

OF_REPLY = ("reasoning", "finish_reason", "logprobs")
# Stored fingerprints hold a reader's column names, less these.
UNBOUND_NAMES = (*OF_REPLY, "context", "conversation")
OTHER_NAMES = [
    ("text", "content"),
    ("reasoning", "reasoning_content"),
    *(("finish_reason", other) for other in ("done_reason", "stop_reason", "finishreason", "finish_reasons")),
]
REPLY_NAMES = ("original", "samples", "paraphrased", "text")
ASKED_NAMES = ("question", "prompt", "input", "problem", "query", "messages")
_STEP = re.compile(r"[^.\[\]]+")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT: Any = object()

# A number has no leading zero or thousands mark, so 007 and 1,000 stay text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,18})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_NAN = ("NaN", "nan")

# A column takes the first type that holds every sort of cell seen in it, or else is text.
_TYPES = [
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
    ({"date"}, pa.date32()),
    ({"datetime"}, pa.timestamp("us")),
    ({"instant"}, pa.timestamp("us", "UTC")),
]
_CONVERTERS: dict[pa.DataType, Callable[[Any], Any]] = {
    pa.bool_(): lambda value: str(value).lower() == "true",
    pa.int64(): int,
    pa.float64(): float,
    pa.string(): lambda value: as_text(value, ""),
}


@dataclass(frozen=True)
class Layout:
    """What the keys of one row mean. Most inputs have a single layout."""

    ours: dict[str, Any]
    """Our name to the row's key."""
    extra: dict[str, Any]
    """A carried column's name to the row's key."""
    renames: bool


class Columns:
    def __init__(
        self,
        names: Collection[str],
        column: Mapping[str, str] | None,
        shapes: Sequence[Collection[str]] = (),
        other_names: Sequence[tuple[str, str]] = (),
    ) -> None:
        """`shapes` are rival sets of names. If a row has names of several, the first set wins; the rest are carried."""
        self._shapes, self._other_names = shapes, other_names
        self._mapped = dict(column or {})
        for name in self._mapped.keys() - names:
            raise SettingsError(f"--column can't set {name!r}: the name before = is one of {', '.join(names)}")
        taken = {folded(theirs) for theirs in self._mapped.values()}
        self._theirs = {name: name for name in names if folded(name) not in taken} | self._mapped
        self._paths = {name: theirs for name, theirs in self._mapped.items() if len(_STEP.findall(theirs)) > 1}
        roots = [_STEP.findall(path)[0] for path in self._paths.values()]
        self._wanted = {folded(theirs) for theirs in (*self._theirs.values(), *roots)}
        self._layouts: dict[tuple[Any, ...], Layout] = {}
        self._found: dict[str, None] = {}
        self._matched: set[str] = set()
        self._ever_matched: set[str] = set()

    def wants(self, name: str) -> bool:
        return folded(name) in self._wanted

    def with_paths(self, row: RawRow) -> RawRow:
        """The row, and under each mapped path what that finds."""
        if reason := as_dict(row.get("meta_info")).get("finish_reason"):  # SGLang's
            row = {"finish_reason": reason} | row
        for name, path in self._paths.items():
            row = row | picked(row, [path], are_replies=name in REPLY_NAMES)
        return row

    def start_table(self) -> None:
        self._layouts, self._found, self._matched = {}, {}, set()

    def layout(self, keys: tuple[Any, ...]) -> Layout:
        layout = self._layouts.get(keys)
        if layout is None:
            if len(self._layouts) == _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[keys] = self._new_layout(keys)
        return layout

    def require(self, table: str, choices: Collection[Collection[str]]) -> None:
        """The table just read must have had all the columns in one of `choices`."""
        if any(self._matched.issuperset(names) for names in choices):
            return
        self._require_mapped(self._matched, table)
        needs = ", or ".join(" and ".join(f"`{name}`" for name in names) for names in choices)
        nearest = max(choices, key=lambda names: len(self._matched.intersection(names) - {"id"}))
        missing = next(name for name in nearest if name not in self._matched)
        raise InputError(
            f"{table} lacks a column: it needs {needs}, and has {self._listing()}; "
            f"name yours with --column {missing}=THEIRS"
        )

    def require_mapped(self) -> None:
        self._require_mapped(self._ever_matched, "the input")

    def _require_mapped(self, matched: set[str], table: str) -> None:
        for name, theirs in self._mapped.items():
            if name not in matched:
                raise SettingsError(f"--column {name}={theirs} names no column of {table}, which has {self._listing()}")

    def _listing(self) -> str:
        names = [repr(name[:40]) for name in self._found]
        return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "") or "no columns"

    def _new_layout(self, keys: tuple[Any, ...]) -> Layout:
        by_folded = {folded(key): key for key in reversed(keys)}
        ours = {
            name: theirs if theirs in keys else by_folded[folded(theirs)]
            for name, theirs in self._theirs.items()
            if folded(theirs) in by_folded
        }
        for name, other in self._other_names:
            if self._theirs.get(name) == name and other in by_folded and other not in self._wanted:
                ours.setdefault(name, by_folded[other])
        for shape in [shape for shape in self._shapes if ours.keys() & shape][1:]:
            ours = {name: key for name, key in ours.items() if name not in shape}
        names = {key: whole_characters(str(key)).replace("\0", "").strip() for key in keys}
        used = [key for name, key in ours.items() if name != "conversation"]  # which may be just a label
        # pandas writes its index under an empty name in CSV, and under this one in Parquet.
        extra = {
            name: key
            for key, name in names.items()
            if name and key not in used and not name.startswith("__index_level_")
        }
        self._found.update(dict.fromkeys(filter(None, names.values())))
        if len(self._found) > MOST_COLUMNS:
            raise InputError(f"the input has more than {MOST_COLUMNS} columns: {self._listing()}")
        self._matched.update(ours)
        self._ever_matched.update(ours)
        renames = any(name != key for name, key in ours.items()) or any(key in self._mapped for key in extra.values())
        return Layout(ours, extra, renames)


def picked(row: RawRow, paths: Iterable[str], are_replies: bool = False) -> RawRow:
    """What each name or dotted path finds in the row. A column that has the whole path for its name wins."""
    found = {}
    for path in paths:
        value = _at(row, [path])
        if value is _ABSENT:
            steps = _STEP.findall(path)
            value = _at(_at(row, steps[:1]), steps[1:], {} if are_replies else None)
        if value is not _ABSENT:
            found[path] = value
    return found


def unwrapped(rows: RawRows, mapped: Mapping[str, str]) -> RawRows:
    """A file's rows may be a list under a key of its one object, beside the settings that made them."""
    head = list(islice(rows, 2))
    whole = head[0][1] if len(head) == 1 else None
    found = isinstance(whole, dict) and (_wrapped_rows(whole, mapped) or _rows_of_columns(whole, mapped))
    if not found:
        yield from chain(head, rows)
        return
    key, items = found
    outer = picked(as_dict(whole), [path for path in mapped.values() if not _within(key, path)])
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            yield f"{key} {number}", BrokenRow(f"must be a JSON object, not {type(item).__name__}")
            continue
        row = outer | item
        for name, path in mapped.items():
            if (steps := _within(key, path)) and (value := _at(item, steps)) is not _ABSENT:
                row[path] = [value] if name == "samples" and not isinstance(value, list) else value
        yield f"{key} {number}", row


def _wrapped_rows(whole: RawRow, mapped: Mapping[str, str]) -> tuple[str, list[Any]] | None:
    """One question's replies may be such a list too, but they don't differ in what was asked, or in its gold."""
    own = [path for name in ("question", "gold") if "*" not in (path := mapped.get(name, name))]
    if "eval" in whole or picked(whole, own):  # the first is Inspect's
        return None
    replies = picked(whole, [mapped.get(name, name) for name in ("original", "samples", "text")])
    for key, value in whole.items():
        if not (objects := dicts_in(items := _unnumbered(value))):
            continue
        inner = {name: ".".join(_within(key, path)) or path for name, path in mapped.items()}
        asked = [*ASKED_NAMES, "gold", "target", *(inner[name] for name in ("question", "gold") if name in inner)]
        if not replies:
            is_rows = bool(picked(objects[0], [*asked, "id", "original", "samples", *inner.values()]))
        else:
            holds_them = any(folded(_STEP.findall(path)[0]) == folded(key) for path in replies)
            is_rows = holds_them and any(picked(each, asked) != picked(objects[0], asked) for each in objects)
        if is_rows:
            return whole_characters(str(key)), items
    return None


def _rows_of_columns(whole: RawRow, mapped: Mapping[str, str]) -> tuple[str, list[Any]] | None:
    """A list for each column, or its cells by number, as pandas writes JSON."""
    lists = {name: items for name, value in whole.items() if isinstance(items := _unnumbered(value), list)}
    names = [mapped["question"]] if "question" in mapped else [name + end for name in ASKED_NAMES for end in ("", "s")]
    asked = next((items for items in picked(lists, names).values() if is_texts(items) and len(items) > 1), None)
    if asked:
        columns = {name: items for name, items in lists.items() if len(items) == len(asked)}
        return "row", [whole | dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    golds = picked(whole, [mapped["gold"]]).get(mapped["gold"]) if "gold" in mapped else None
    for path, replies in picked(whole, [mapped[name] for name in REPLY_NAMES if name in mapped]).items():
        if isinstance(golds, list) and isinstance(replies, list) and len(golds) == len(replies) > 1:
            raise InputError(f"--column makes the whole input one question, though `{path}` has a gold for each reply")
    return None


def _unnumbered(value: Any) -> Any:
    return list(value.values()) if isinstance(value, dict) and all(str(name).isdecimal() for name in value) else value


def _within(key: object, path: str) -> list[str]:
    """The steps of a path within each item of the list under `key`."""
    first, *steps = _STEP.findall(path) or [""]
    return steps[steps[:1] == ["*"] :] if folded(first) == folded(key) else []


def _at(value: Any, steps: list[str], ending: RawRow | None = None) -> Any:
    """A path to a reply's text gathers, in `ending`, the finish reason that it passes."""
    for number, step in enumerate(steps, 1):
        if isinstance(value, str):  # as a CSV cell holds an object
            value = json_value(value)
        if isinstance(value, dict):
            if ending is not None:
                ending = ending | {name: value[name] for name in REASON_FIELDS if value.get(name)}
            key = step if step in value else next((key for key in value if folded(key) == folded(step)), _ABSENT)
            value = value.get(key, _ABSENT)
        elif isinstance(value, list) and step == "*":
            items = [_at(item, steps[number:], ending) for item in value]
            has_none = all(item is _ABSENT for item in items)
            return _ABSENT if has_none else [None if item is _ABSENT else item for item in items]
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
    return with_fields(value, ending) if ending and isinstance(value, str | dict) else value


@lru_cache(MOST_COLUMNS, typed=True)
def folded(name: object) -> str:
    return "_".join(str(name).lower().replace("-", " ").split())


class Carried:
    def __init__(self) -> None:
        self._sorts: dict[str, set[str]] = {}
        self._settled: dict[str, tuple[str, Callable[[Any], Any] | None]] = {}

    def take(self, row: RawRow, keys: dict[str, Any], from_csv: bool) -> RawRow:
        """A row's extra cells that hold a single value."""
        cells = {}
        for name, key in keys.items():
            sorts = self._sorts.get(name)
            if sorts is None:
                sorts = self._sorts[name] = set()
            value = row[key]
            if type(value) is str and "text" in sorts and value not in _NAN:  # more text for a column of text
                cells[name] = value
            elif sort := _sort_of_csv(value) if from_csv and isinstance(value, str) else _sort_of(value):
                sorts.add(sort)
                if sort != "nested":
                    cells[name] = value
        return cells

    def settle(self, ours: Collection[str]) -> list[pa.Field]:
        """The columns' fields, once all rows are taken."""
        types = {
            name: next((to for held, to in _TYPES if sorts and sorts <= held), pa.string())
            for name, sorts in self._sorts.items()
            if "nested" not in sorts
        }
        fields = renamed_apart(pa.schema(types), [*RESERVED_NAMES, *ours])
        self._settled = {
            name: (field.name, _CONVERTERS.get(field.type)) for name, field in zip(types, fields, strict=True)
        }
        return fields

    def flattened(self, row: Any) -> Any:
        """Moves a checked row's `carried` cells among its own, with their settled names and types."""
        for theirs, value in row.pop("carried", {}).items():
            if theirs in self._settled:
                name, convert = self._settled[theirs]
                row[name] = convert(value) if convert else value
        return row


def _sort_of(value: object) -> str | None:
    if isinstance(value, str):
        return "text"
    if is_missing(value):
        return None
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int):
        # A float can't hold a `long` exactly.
        return "int" if abs(value) <= 2**53 else "long" if abs(value) < 2**63 else "text"
    if isinstance(value, float):
        return "float"
    if isinstance(value, datetime):
        return "instant" if value.tzinfo else "datetime"
    if isinstance(value, date):
        return "date"
    return "text" if isinstance(value, Decimal | time | UUID) else "nested"


def _sort_of_csv(text: str) -> str | None:
    if number := _NUMBER.fullmatch(text):
        return "float" if number.lastindex else _sort_of(int(text))
    if text in _NAN:
        return None
    if text in ("inf", "-inf"):
        return "float"
    return "bool" if text in ("true", "false", "True", "False", "TRUE", "FALSE") else "text"
