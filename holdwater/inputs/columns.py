"""Which of a user's columns are ours, and which are carried along."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from holdwater.errors import InputError, SettingsError
from holdwater.inputs.cells import RawRow, json_value, mended

# Rows of JSON can each have their own keys, so the names and layouts that are cached need a limit.
MOST_COLUMNS = 2000
_MOST_LAYOUTS = 256

OF_REPLY = ("reasoning", "finish_reason", "logprobs")
OTHER_NAMES = {"text": "content", "reasoning": "reasoning_content"}
_STEP = re.compile(r"[^.\[\]]+")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT: Any = object()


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
        other_names: Mapping[str, str] | None = None,
    ) -> None:
        """`shapes` are rival sets of names. If a row has names of several, the first set wins; the rest are carried."""
        self._shapes, self._other_names = shapes, other_names or {}
        self._mapped = checked_mapping(names, column)
        taken = {folded(theirs) for theirs in self._mapped.values()}
        self._theirs = {name: name for name in names if folded(name) not in taken} | self._mapped
        self.paths = [theirs for theirs in self._mapped.values() if len(_STEP.findall(theirs)) > 1]
        roots = [_STEP.findall(path)[0] for path in self.paths]
        self._wanted = {folded(theirs) for theirs in (*self._theirs.values(), *roots)}
        self._layouts: dict[tuple[Any, ...], Layout] = {}
        self._found: dict[str, None] = {}
        self._matched: set[str] = set()
        self._ever_matched: set[str] = set()

    def wants(self, name: str) -> bool:
        return folded(name) in self._wanted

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
        for name, other in self._other_names.items():
            if self._theirs.get(name) == name and other in by_folded and other not in self._wanted:
                ours.setdefault(name, by_folded[other])
        for shape in [shape for shape in self._shapes if ours.keys() & shape][1:]:
            ours = {name: key for name, key in ours.items() if name not in shape}
        names = {key: mended(str(key)).replace("\0", "").strip() for key in keys}
        # pandas writes its index under an empty name in CSV, and under this one in Parquet.
        extra = {
            name: key
            for key, name in names.items()
            if name and key not in ours.values() and not name.startswith("__index_level_")
        }
        self._found.update(dict.fromkeys(filter(None, names.values())))
        if len(self._found) > MOST_COLUMNS:
            raise InputError(f"the input has more than {MOST_COLUMNS} columns: {self._listing()}")
        self._matched.update(ours)
        self._ever_matched.update(ours)
        renames = any(name != key for name, key in ours.items()) or any(key in self._mapped for key in extra.values())
        return Layout(ours, extra, renames)


def picked(row: RawRow, paths: Iterable[str]) -> RawRow:
    """What each name or dotted path finds in the row. A column that has the whole path for its name wins."""
    found = {}
    for path in paths:
        value = _at(row, [path])
        if value is _ABSENT:
            value = _at(row, _STEP.findall(path))
        if value is not _ABSENT:
            found[path] = value
    return found


def _at(value: Any, steps: list[str]) -> Any:
    for number, step in enumerate(steps, 1):
        if isinstance(value, str):  # as a CSV cell holds an object
            value = json_value(value)
        if isinstance(value, dict):
            key = step if step in value else next((key for key in value if folded(key) == folded(step)), _ABSENT)
            value = value.get(key, _ABSENT)
        elif isinstance(value, list) and step == "*":
            items = [_at(item, steps[number:]) for item in value]
            has_none = all(item is _ABSENT for item in items)
            return _ABSENT if has_none else [None if item is _ABSENT else item for item in items]
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
    return value


def checked_mapping(names: Collection[str], column: Mapping[str, str] | None) -> dict[str, str]:
    if column is None:
        return {}
    if not isinstance(column, Mapping) or not all(isinstance(theirs, str) for theirs in column.values()):
        raise SettingsError(f"--column must map our names to the input's, not {column!r}")
    for name in column:
        if name not in names:
            raise SettingsError(f"--column can't set {name!r}: the name before = is one of {', '.join(names)}")
    return dict(column)


def folded(name: object) -> str:
    return "_".join(str(name).lower().replace("-", " ").split())
