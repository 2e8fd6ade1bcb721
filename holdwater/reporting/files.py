"""Writes the page, and beside it the figures and tables. Users' text stays text, and nothing else can load or run."""

import base64
import csv
import hashlib
import io
import os
import re
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa
from markupsafe import Markup

from holdwater.dialogue.summary import STABILITY_LABELS
from holdwater.errors import RunFolderError, first_line
from holdwater.reporting.parts import KINDS, Page, PageTable, embedded
from holdwater.wording import clipped

MOST_ROWS = 400
_SCRIPTS = ("dom.js", "address.js", "question.js", "questions.js", "threshold.js", "scenes.js")
_HEADINGS = STABILITY_LABELS | {
    "auroc": "AUROC",
    "low": "95% from",
    "high": "to",
    "std": "deviation",
    "share_high": "at 90% or more",
    "mean_correct": "mean if correct",
    "mean_wrong": "mean if wrong",
    "mean_against": "mean faithfulness",
    "pearson": "Pearson r",
    "pearson_p": "p",
    "spearman": "Spearman ρ",
    "spearman_p": "p",
    "q1": "lower quartile",
    "q3": "upper quartile",
    "no_claims": "with nothing to check",
}
_SHARES = ("share_high", "success_rate", "grounded_rate", "names_alternative")
_P_VALUES = ("p", "p_adjusted", "pearson_p", "spearman_p")
_FINE = (
    *("t", "jargon", "per_word", "mean_effect", "difference", "pronouns", "causal_terms", "contrastive_terms"),
    *("opening_cues", "clarification_cues", "closing_cues"),
)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_report(page: Page, folder: Path) -> Path:
    """Files of an earlier report that this one lacks are removed. No other file is removed or replaced."""
    files = {f"{figure.name}.png": figure.png for section in page.sections for figure in section.figures}
    files |= {f"{table.name}.csv": as_csv(table.rows) for table in page.tables}
    html = _render(page).encode()
    beside = folder / "report"
    index = beside / ".files"
    try:
        earlier = index.read_text().splitlines() if index.exists() else []
        theirs = [beside / name for name in files if name not in earlier and os.path.lexists(beside / name)]
        if os.path.lexists(folder / "report.html") and not _is_ours(folder / "report.html"):
            theirs.insert(0, folder / "report.html")
        if theirs:
            raise RunFolderError(f"{theirs[0]} was not written by holdwater; move it, or choose another --output")
        beside.mkdir(parents=True, exist_ok=True)
        for path in beside.iterdir():
            if path.name in earlier:
                path.unlink()
        index.write_text("\n".join(files))
        for name, content in files.items():
            (beside / name).write_bytes(content)
        (beside / ".draft").write_bytes(html)
        return (beside / ".draft").replace(folder / "report.html")
    except OSError as error:
        cause = error.strerror or first_line(error)
        raise RunFolderError(f"can't write the report into {folder}: {cause}; --output names another folder") from error


def _is_ours(page: Path) -> bool:
    """Every release has ended the page's title in the same way."""
    with page.open("rb") as file:
        return " · holdwater</title>".encode() in file.read(1 << 16)


def _render(page: Page) -> str:
    assets = files("holdwater.reporting") / "page"
    style, template, *scripts = ((assets / name).read_text("utf-8") for name in ("page.css", "page.html", *_SCRIPTS))
    script = "\n".join([*scripts, "arrive();"])
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "base64": _base64,
        "csv": as_csv,
        "embedded": lambda data: Markup(embedded(data)),
        "laid_out": partial(_laid_out, page.labels),
    }
    return environment.from_string(template).render(
        page=page,
        style=Markup(style),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _laid_out(labels: dict[str, str], table: PageTable) -> dict[str, Any]:
    rows = table.rows.select(table.shown).slice(0, MOST_ROWS)
    numeric = [pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in rows.schema.types]
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in table.shown]
    cells = [[_cell(name, value, labels) for name, value in row.items()] for row in rows.to_pylist()]
    return {"headings": headings, "numeric": numeric, "cells": cells}


def _cell(column: str, value: Any, labels: dict[str, str]) -> str:
    if value is None:
        return "–"
    if isinstance(value, str):
        if column in ("turn", "measure"):
            return value.replace("_", " ")
        return {"score": labels, "kind": KINDS}.get(column, {}).get(value, clipped(value, 2000))
    if column in _SHARES:
        return f"{value:.0%}"
    if column in _P_VALUES and value < 0.0001:
        return "< 0.0001"
    if column in (*_P_VALUES, *_FINE):
        return f"{value:z.4f}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:z.2f}"


def as_csv(table: pa.Table) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in (table.column_names, *rows))
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, but not after an apostrophe."""
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell
