"""Printing. Users' text is never read as markup, and can't steer the terminal."""

import re

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 120
    return made


def printable(text: str) -> str:
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def say(text: str = "", stderr: bool = False) -> None:
    console(stderr).print(printable(text), soft_wrap=True)


def show_table(header: list[str], rows: list[list[object]], title: str | None = None) -> None:
    """Floats get two decimals, and a null is a dash."""
    table = Table(*map(printable, header), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.title, table.title_justify = title, "left"
    for row in rows:
        table.add_row(*map(_cell, row))
    console().print(table)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.2f}" if isinstance(value, float) else printable(" ".join(str(value).split()))
