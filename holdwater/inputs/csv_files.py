"""Rows from CSV and TSV. Every cell stays text, and an empty one is null."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from holdwater.inputs.cells import BrokenRow, RawRow, RawRows
from holdwater.scoring.schema import ROLES
from holdwater.wording import counted

LONGEST_CELL = 1 << 26
HEADER_WITHIN = 30  # lines

Wanted = Callable[[str], bool]


class _Candidate(NamedTuple):
    """A line that may be the header, as one delimiter splits it."""

    number: int
    delimiter: str
    cells: list[str]


def csv_rows(file: TextIO, delimiters: str, wanted: Wanted) -> RawRows:
    """`wanted` knows the job's column names, which tell the header from a title, and so show the delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    top = list(islice(file, HEADER_WITHIN))
    candidates = [
        _Candidate(number, delimiter, found)
        for number, line in enumerate(top, 1)
        for delimiter in delimiters
        if any(found := _header_cells(line, delimiter))
    ]
    if not candidates:
        return
    headers = [candidate for candidate in candidates if not _is_data(candidate, candidates, wanted)]
    number, delimiter, header = max(headers, key=lambda candidate: _likeness(candidate.cells, wanted))
    names = _distinct(header, wanted)
    for line, cells in _split(_Lines(top[number:], file, number), delimiter):
        if isinstance(cells, BrokenRow):
            yield f"line {line}", cells
        elif any(map(str.strip, cells)) and list(map(str.strip, cells)) != header:  # joined files repeat the header
            yield f"line {line}", _row(names, cells)


def _header_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_data(line: _Candidate, lines: list[_Candidate], wanted: Wanted) -> bool:
    """`original` is a role as well as a column's name. Under a line of three or more cells, it is taken for a role."""
    known = {cell.lower() for cell in line.cells if wanted(cell)}
    above = (other.cells for other in lines if other.number < line.number and other.delimiter == line.delimiter)
    return len(known) == 1 and known <= set(ROLES) and any(sum(map(bool, cells)) >= 3 for cells in above)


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


def _row(names: list[str], cells: list[str]) -> RawRow | BrokenRow:
    if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
        found = counted(len(cells), "cells")
        return BrokenRow(f"has {found}, and the header has {len(names)}; check its quotes and delimiters")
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


def _split(lines: _Lines, delimiter: str) -> Iterator[tuple[int, list[str] | BrokenRow]]:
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
