"""Writes the page, and beside it the figures and tables."""

import csv
import io
import re
from pathlib import Path

import pyarrow as pa

from holdwater.errors import RunFolderError, first_line
from holdwater.report.parts import Page
from holdwater.report.render import render

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_report(page: Page, folder: Path) -> Path:
    """Files of an earlier report that this one lacks are removed, and no others."""
    files = {f"{figure.name}.png": figure.png for section in page.sections for figure in section.figures}
    files |= {f"{table.name}.csv": as_csv(table.rows) for table in page.tables}
    html = render(page).encode()
    beside = folder / "report"
    index = beside / ".files"
    try:
        beside.mkdir(parents=True, exist_ok=True)
        earlier = index.read_text().split() if index.exists() else []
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
