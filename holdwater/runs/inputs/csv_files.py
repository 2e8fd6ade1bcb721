"""Records from CSV and TSV. Every cell stays text, and an empty one is null."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TextIO

from holdwater.runs.inputs.cells import NOT_UTF8, BrokenRow, Record, is_unicode
from holdwater.scoring.schema import ROLES

LONGEST_CELL = 1 << 26
HEADER_WITHIN = 30  # lines

Wanted = Callable[[str], bool]
# A line's number, a delimiter, and the cells that it gives.
_Candidate = tuple[int, str, list[str]]


def csv_records(file: TextIO, delimiters: str, wanted: Wanted) -> Iterator[tuple[str, Record | BrokenRow]]:
    """`wanted` knows the job's column names, which tell the header from a title, and so show the delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    top = list(islice(file, HEADER_WITHIN))
    candidates = [
        (number, delimiter, found)
        for number, line in enumerate(top, 1)
        for delimiter in delimiters
        if any(found := _header_cells(line, delimiter))
    ]
    if not candidates:
        return
    headers = [candidate for candidate in candidates if not _is_data(*candidate, candidates, wanted)]
    number, delimiter, header = max(headers, key=lambda candidate: _likeness(candidate[2], wanted))
    if not is_unicode(top[number - 1]) or "\0" in top[number - 1]:  # UTF-16 is full of NULs
        raise ValueError(f"line {number} {NOT_UTF8}")
    names = _distinct(header, wanted)
    for line, cells in _rows(_Lines(top[number:], file, number), delimiter):
        if isinstance(cells, BrokenRow):
            yield f"line {line}", cells
        elif any(map(str.strip, cells)) and list(map(str.strip, cells)) != header:  # joined files repeat the header
            yield f"line {line}", _record(names, cells)


def _header_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_data(number: int, delimiter: str, cells: list[str], lines: list[_Candidate], wanted: Wanted) -> bool:
    """The role `original` is a column's name too. Its row stands below a header for an id, a role and a text."""
    known = {cell.lower() for cell in cells if wanted(cell)}
    above = (other for at, parted_by, other in lines if at < number and parted_by == delimiter)
    return len(known) == 1 and known <= set(ROLES) and any(sum(map(bool, other)) >= 3 for other in above)


def _likeness(cells: list[str], wanted: Wanted) -> tuple[int, int]:
    known = sum(map(wanted, set(cells)))
    # With no known name anywhere, the first line of several cells is the one to show in the error.
    return known, sum(map(bool, cells)) if known else len(cells) > 1


def _distinct(header: list[str], wanted: Wanted) -> list[str]:
    """The header up to its last name, with a number after a name that comes again."""
    names, seen = [], Counter[str]()
    for name in header:
        seen[name] += 1
        if seen[name] > 1 and wanted(name):
            raise ValueError(f"it has two columns named `{name}`")
        names.append(f"{name}_{seen[name]}" if name and seen[name] > 1 else name)
    while not names[-1]:
        names.pop()
    return names


def _record(names: list[str], cells: list[str]) -> Record | BrokenRow:
    if not all(map(is_unicode, cells)):
        return BrokenRow(NOT_UTF8)
    if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
        return BrokenRow(f"has {len(cells)} cell(s), and the header has {len(names)}; check its quotes and delimiters")
    return {name: cell or None for name, cell in zip(names, cells, strict=False)}


class _Lines:
    """A file's lines, of which those in the current row can be read again."""

    def __init__(self, first: list[str], file: TextIO, number: int) -> None:
        self._waiting = deque(first)
        self._file = file
        self._returned = 0
        self.number = number
        self.in_row: list[str] = []

    def __iter__(self) -> Iterator[str]:
        while line := self._waiting.popleft() if self._waiting else self._file.readline():
            self.number += 1
            self.in_row.append(line)
            yield line

    def return_all_but_first(self) -> None:
        self._waiting.extendleft(reversed(self.in_row[1:]))
        self._returned += len(self.in_row) - 1
        # Where every line opens a quote that runs to the end of the file, reading on would take quadratic time.
        if self._returned > 20 * self.number:
            raise ValueError(f"the quotes in most rows from line {self.number - len(self.in_row) + 1} on never close")
        self.number -= len(self.in_row) - 1


def _rows(lines: _Lines, delimiter: str) -> Iterator[tuple[int, list[str] | BrokenRow]]:
    while True:
        start = lines.number + 1
        lines.in_row.clear()
        try:
            for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
                yield start, cells
                start = lines.number + 1
                lines.in_row.clear()
            return
        except csv.Error as error:
            # A quote that never closes has swallowed the good rows after it.
            lines.return_all_but_first()
            yield start, BrokenRow(f"is not valid CSV ({error}); check its quotes")
