"""Tables as CSV, in which users' text stays text."""

import csv
import io
import re

import pyarrow as pa

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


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
