"""One name and one type for each extra column, whatever its cells held in each row and file."""

import re
from collections.abc import Collection, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from holdwater.inputs.cells import RawRow, as_text, is_missing
from holdwater.scoring.schema import RESERVED_NAMES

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


class Carried:
    def __init__(self) -> None:
        self._sorts: dict[str, set[str]] = {}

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

    def fields(self, ours: Collection[str]) -> dict[str, pa.Field]:
        """Each column's field, by its name in the input. Names must differ by more than case, which DuckDB ignores."""
        reserved = {name.lower() for name in (*RESERVED_NAMES, *ours)}
        scalar = {name: sorts for name, sorts in self._sorts.items() if "nested" not in sorts}
        theirs, given, fields = {name.lower() for name in scalar}, set(), {}
        for name, sorts in scalar.items():
            free = name
            while free.lower() in reserved or free.lower() in given or (free != name and free.lower() in theirs):
                free = "input_" + free
            given.add(free.lower())
            fields[name] = pa.field(free, next((to for held, to in _TYPES if sorts and sorts <= held), pa.string()))
        return fields


def carried_arrays(rows: Sequence[Any], fields: dict[str, pa.Field]) -> list[pa.Array]:
    """The `carried` cells of checked rows, as columns."""
    carried = [row.get("carried", {}) for row in rows] if fields else []
    return [_array([cells.get(name) for cells in carried], field) for name, field in fields.items()]


def _array(values: list[Any], field: pa.Field) -> pa.Array:
    if field.type == pa.string():
        return pa.array([as_text(value, field.name) for value in values], field.type)
    parse: Any = {pa.bool_(): lambda text: text.lower() == "true", pa.int64(): int}.get(field.type, float)
    return pa.array([parse(value) if isinstance(value, str) else value for value in values], field.type)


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
