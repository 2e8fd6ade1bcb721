"""Lays a report out as one HTML file. Everything is escaped, and the page's policy lets nothing else load or run."""

import base64
import hashlib
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import pyarrow as pa
from markupsafe import Markup

from holdwater.reporting import wording
from holdwater.reporting.fetch import embedded
from holdwater.reporting.parts import Page, PageTable
from holdwater.reporting.spreadsheet import as_csv
from holdwater.wording import clipped

MOST_ROWS = 400
_SCRIPTS = ("dom.js", "address.js", "list.js", "question.js", "questions.js", "threshold.js", "regions.js", "scenes.js")
_SHARES = ("share_high", "success_rate", "grounded_rate", "names_alternative")
_P_VALUES = ("p", "pearson_p", "spearman_p")
_FINE = (
    *("t", "jargon", "per_word", "mean_effect", "difference", "pronouns", "causal_terms", "contrastive_terms"),
    *("opening_cues", "clarification_cues", "closing_cues"),
)


def render(page: Page) -> str:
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
    headings = [(wording.HEADINGS | wording.STABILITY).get(name, name.replace("_", " ")) for name in table.shown]
    cells = [[_cell(name, value, labels) for name, value in row.items()] for row in rows.to_pylist()]
    return {"headings": headings, "numeric": numeric, "cells": cells}


def _cell(column: str, value: Any, labels: dict[str, str]) -> str:
    if value is None:
        return "–"
    if isinstance(value, str):
        if column in ("turn", "measure"):
            return value.replace("_", " ")
        return {"score": labels, "kind": wording.KINDS}.get(column, {}).get(value, clipped(value, 2000))
    if column in _SHARES:
        return f"{value:.0%}"
    if column in _P_VALUES and value < 0.0001:
        return "< 0.0001"
    if column in (*_P_VALUES, *_FINE):
        return f"{value:z.4f}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:z.2f}"
