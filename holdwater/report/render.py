"""Lays a report out as one HTML file. Everything is escaped, and the page's policy lets nothing else load or run."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
import pyarrow as pa
from markupsafe import Markup

from holdwater.report import wording
from holdwater.report.fetch import embedded
from holdwater.report.parts import Page, Table

MOST_ROWS = 400
_SCRIPTS = ("list.js", "questions.js", "scenes.js")
_SHARES = ("share_high", "success_rate", "grounded_rate", "names_alternative")
_P_VALUES = ("p", "pearson_p", "spearman_p")
_FINE = (
    *("t", "jargon", "per_word", "mean_effect", "pronouns", "causal_terms", "contrastive_terms"),
    *("opening_cues", "clarification_cues", "closing_cues"),
)


def render(page: Page) -> str:
    assets = files("holdwater.report") / "page"
    style, template, *scripts = ((assets / name).read_text("utf-8") for name in ("page.css", "page.html", *_SCRIPTS))
    script = "\n".join(scripts)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"base64": _base64, "embedded": lambda data: Markup(embedded(data)), "laid_out": _laid_out}
    return environment.from_string(template).render(
        page=page,
        style=Markup(style),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _laid_out(table: Table) -> dict[str, Any]:
    rows = table.rows.select(table.shown).slice(0, MOST_ROWS)
    numeric = [pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in rows.schema.types]
    headings = [wording.HEADINGS.get(name, name.replace("_", " ")) for name in table.shown]
    cells = [[_cell(name, value) for name, value in row.items()] for row in rows.to_pylist()]
    return {"headings": headings, "numeric": numeric, "cells": cells}


def _cell(column: str, value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, str):
        if column in ("turn", "measure"):
            return value.replace("_", " ")
        return {"score": wording.SCORES, "kind": wording.KINDS}.get(column, {}).get(value, wording.clipped(value, 2000))
    if column in _SHARES:
        return f"{value:.0%}"
    if column in _P_VALUES and value < 0.0001:
        return "< 0.0001"
    if column in (*_P_VALUES, *_FINE):
        return f"{value:z.4f}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:z.2f}"
