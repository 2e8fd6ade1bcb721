"""What a report is made of. Sections fill these in; the page and the files only lay them out."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa


class Finding(NamedTuple):
    claim: str
    support: str
    anchor: str
    """The section that has the detail."""


class Card(NamedTuple):
    title: str
    subtitle: str
    findings: list[Finding]


class Figure(NamedTuple):
    name: str
    caption: str
    png: bytes


class Table(NamedTuple):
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
    tables: list[Table] = field(default_factory=list)
    browser: dict[str, Any] | None = None
    """The data of a searchable list, which the page's script draws."""


@dataclass
class Page:
    title: str
    notices: list[str] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]


def of_runs(name: str, title: str, tables: dict[str, pa.Table]) -> Table:
    """Each run's rows in one table, all of whose columns the page shows."""
    rows = pa.concat_tables(table.add_column(0, "run", pa.repeat(run, len(table))) for run, table in tables.items())
    return Table(name, title, rows, tuple(rows.column_names[len(tables) == 1 :]))
