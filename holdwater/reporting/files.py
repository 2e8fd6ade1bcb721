"""Writes the page, and beside it the figures and tables."""

import os
from pathlib import Path

from holdwater.errors import RunFolderError, first_line
from holdwater.reporting.parts import Page
from holdwater.reporting.render import render
from holdwater.reporting.spreadsheet import as_csv


def write_report(page: Page, folder: Path) -> Path:
    """Files of an earlier report that this one lacks are removed. No other file is removed or replaced."""
    files = {f"{figure.name}.png": figure.png for section in page.sections for figure in section.figures}
    files |= {f"{table.name}.csv": as_csv(table.rows) for table in page.tables}
    html = render(page).encode()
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
