"""What a report is made of, and how much of it fits. Sections fill these in; the page only lays them out."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import pyarrow as pa

KINDS = {"cot": "chains of thought", "tokens": "ranked words"}
Row = dict[str, Any]


@dataclass(frozen=True)
class Report:
    """What `report` wrote."""

    path: Path
    """The page. Its figures and tables are in the folder `report` beside it."""
    findings: dict[str, list[str]]
    """The page's opening sentences, by what they are about."""
    tables: dict[str, pa.Table]
    """By the names of their CSV files."""


class Finding(NamedTuple):
    claim: str
    support: str
    anchor: str
    """The section that has the detail."""
    listing: str = ""
    """The address of the list of its questions or scenes."""


def address(anchor: str, **state: Any) -> str:
    """What follows `#` to show a section in some state. page/address.js reads it."""
    return f"{anchor}?{urlencode(state)}"


class Card(NamedTuple):
    title: str
    subtitle: str
    findings: list[Finding]


class FileOnly(bytes):
    """A chart that is written beside the page, but that the page does not show."""


class Figure(NamedTuple):
    name: str
    caption: str
    png: bytes

    @property
    def is_shown(self) -> bool:
        return not isinstance(self.png, FileOnly)


class PageTable(NamedTuple):
    name: str
    title: str
    rows: pa.Table
    shown: tuple[str, ...] = ()
    """The columns that the page shows. With none, the table is only a file."""
    folded: bool = False


@dataclass
class Section:
    anchor: str
    title: str
    text: list[str]
    figures: list[Figure] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    browser: dict[str, Any] | None = None
    """The data of a list or a control, which the page's script draws."""


@dataclass
class Page:
    title: str
    labels: dict[str, str] = field(default_factory=dict)
    """What the page calls each score."""
    terms: dict[str, str] = field(default_factory=dict)
    """What each of those names means."""
    notices: list[str] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    @property
    def tables(self) -> list[PageTable]:
        return [table for section in self.sections for table in section.tables]


def of_rows(rows: Iterable[tuple], columns: dict[str, pa.DataType]) -> pa.Table:
    return pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in rows], pa.schema(columns))


def of_runs(name: str, title: str, tables: dict[str, pa.Table]) -> PageTable:
    """Each run's rows in one table, all of whose columns the page shows."""
    rows = pa.concat_tables(table.add_column(0, "run", pa.repeat(run, len(table))) for run, table in tables.items())
    return PageTable(name, title, rows, tuple(rows.column_names[len(tables) == 1 :]))


def in_turns(lists: Iterable[Iterable[Any]]) -> list[Any]:
    """The first of each list, then the second of each, and so on."""
    return [item for turn in zip_longest(*lists) for item in turn if item]


def embedded(data: Any) -> str:
    """JSON that can stand inside a script element: with no `<`, nothing in it can close one."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def finite(value: float | None) -> float | None:
    return round(float(value), 9) if value is not None and math.isfinite(value) else None


def size_of(data: Any) -> int:
    return len(embedded(data).encode())


def within(budget: int, items: Iterable[Row]) -> list[Row]:
    """As many of the first as fit into so many bytes."""
    kept = []
    for item in items:
        budget -= size_of(item)
        if budget < 0:
            break
        kept.append(item)
    return kept
