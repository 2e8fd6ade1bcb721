"""The pass over the input that every reader makes: find the tables, name their columns, check each row, keep it."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypedDict

import pyarrow as pa

from holdwater.errors import InputError, SettingsError
from holdwater.inputs.cells import BrokenRow, FailedRow, Golds, RawRow, as_filled_text, as_text
from holdwater.inputs.columns import OTHER_NAMES, UNBOUND_NAMES, Carried, Columns
from holdwater.inputs.finding import find_tables
from holdwater.inputs.scratch import Shelf, Sized
from holdwater.inputs.tables import TABLE_FORMATS, FileTable, Table
from holdwater.options import Count, Settings, option
from holdwater.paths import FilePath

REJECTS = pa.schema([("place", pa.string()), ("id", pa.string()), ("cause", pa.string())])
_BATCH_BYTES = 8 << 20
_BATCH_ROWS = 4096


@dataclass(frozen=True)
class InputSettings(Settings):
    panel = "Input"
    column: Mapping[str, str] | None = option(None, "Read our column NAME from theirs.", "NAME=THEIRS")
    per_file: bool = option(False, "Put each file's name before its ids.")
    subset: Count | None = option(None, "Take a random N of the questions, drawn by --seed.")


def batch_schema(fields: Iterable[pa.Field]) -> pa.Schema:
    return pa.schema([*fields, ("place", pa.string()), ("cause", pa.string())])


@dataclass(frozen=True)
class Source:
    """What every reader hands to a run: rows in a fixed order, with the unreadable ones among them."""

    schema: pa.Schema
    """The job's input columns. Batches also hold `place`, and `cause`, which is null but for a reject."""
    rows: int
    """How many rows `batches` yields, rejects included."""
    fingerprint: str
    """Changes with the input's content, and with the options that change how it is read; never with its path."""
    batches: Callable[[], Iterator[pa.RecordBatch]]
    """Starts at the first row on each call, in batches of any bounded size."""
    compares_chains: bool = False
    """Whether some chain of thought has a probe, so that an NLI model may be needed."""
    formats: Sequence[str] = ()
    """The other tools' formats that were recognised, in words."""
    files: Sequence[str] = ()
    """The resolved paths of the files that were read."""


class CheckedRow(TypedDict, total=False):
    """Each reader adds its own columns. A dict, which pickles fast and which Arrow reads; an absent key is a null."""

    place: str
    cause: str
    """Only a reject has one, and then nothing else but its place and id."""
    id: str | None
    carried: RawRow


Check = Callable[[RawRow], Any]
"""Gives the reader's own columns of a CheckedRow, or raises BrokenRow."""


class Intake:
    def __init__(
        self,
        source: object,
        names: Collection[str],
        column: Mapping[str, str] | None,
        per_file: bool = False,
        formats: Collection[str] = TABLE_FORMATS,
        output: FilePath | None = None,
        shapes: Sequence[Collection[str]] = (),
    ) -> None:
        self.columns = Columns(names, column, shapes, OTHER_NAMES if shapes else ())
        self._sources = find_tables(source, formats, output)
        self.tables = [Table(each.name, each.is_csv, partial(each.rows, self.columns.wants)) for each in self._sources]
        self._files = [each for each in self._sources if isinstance(each, FileTable)]
        if per_file and not self._files:
            raise SettingsError("--per-file needs files, and the input is in memory")
        self._per_file = per_file
        binding = sorted(name for name in names if name not in UNBOUND_NAMES)
        self._options = [binding, dict(column or {}), [table.name for table in self.tables if per_file]]
        self._prefix = ""
        self.carried, self.golds = Carried(), Golds()
        self.count = self.rejects = self.repeats = 0
        self.found: set[str] = set()
        """Our columns that some row has."""
        self.place = ""
        self.from_csv = False

    def __enter__(self) -> Self:
        self.rows = Shelf()
        # Hashing a file releases the GIL, so on a second core it is free.
        self._hasher = ThreadPoolExecutor(1)
        self._digests = [self._hasher.submit(file.digest) for file in self._files]
        return self

    def __exit__(self, *error: object) -> None:
        self._hasher.shutdown(wait=False, cancel_futures=True)
        self.rows.close()

    def read(self, check: Check, needs: Collection[Collection[str]]) -> None:
        """Keeps each row under its kind and id. A table must have all the columns in one of `needs`."""
        for table in self.tables:
            self._read_table(table, check, needs)
        if not self.count:
            raise InputError(f"{self.tables[0].name if len(self.tables) == 1 else 'the input'} has no rows")
        self.columns.require_mapped()

    def given_id(self, cells: RawRow) -> str | None:
        given = as_filled_text(cells.get("id"), "id")
        return None if given is None else self._prefix + given

    def new_id(self, cells: RawRow, kind: str | None = None) -> str:
        """The row's id, or else its number. No earlier row of its kind may have it."""
        row_id = self.given_id(cells) or f"{self._prefix}{self.count}"
        if earlier := self.rows.latest((kind, row_id)):
            self.repeats += 1
            raise BrokenRow(f"repeats the id of {earlier['place']}{self.per_file_hint}")
        return row_id

    @property
    def per_file_hint(self) -> str:
        return "; --per-file keeps files apart" if len(self.tables) > 1 and not self._per_file else ""

    def source(self, schema: pa.Schema, count: int, rows: Callable[[], Sized], *options: object) -> Source:
        """`options` are the reader's own that change its rows."""

        def batches() -> Iterator[pa.RecordBatch]:
            for some in _bounded_lists(rows()):
                settled = [self.carried.flattened(self.golds.settled(row)) for row in some]
                yield pa.RecordBatch.from_struct_array(pa.array(settled, pa.struct(batch_schema(schema))))

        digests = [digest.result() for digest in self._digests] or [self._sources[0].digest()]
        fingerprint = hashlib.sha256(json.dumps([digests, self._options, options], sort_keys=True).encode()).hexdigest()
        return Source(schema, count, fingerprint, batches, files=[str(file.path.resolve()) for file in self._files])

    def _read_table(self, table: Table, check: Check, needs: Collection[Collection[str]]) -> None:
        self.columns.start_table()
        self._prefix = f"{table.name}:" if self._per_file else ""
        self.from_csv = table.is_csv
        name, first_broken, has_rows = table.name, None, False
        for where, raw in table.rows():
            self.place = f"{name}, {where}"
            if isinstance(raw, FailedRow):
                row = self._reject(raw, {"id": raw.row_id})
            elif isinstance(raw, BrokenRow):
                first_broken = first_broken or f"{where} {raw}"
                row = {"cause": str(raw)}
            else:
                has_rows = True
                row = self._checked(raw, check)
            row["place"] = self.place
            self.rows.add(self.count if "cause" in row else (row.get("kind"), row.get("id")), row)
            self.found.update(row)
            self.count += 1
            self.rejects += "cause" in row
        if has_rows:
            self.columns.require(name, needs)
        elif first_broken:
            raise InputError(f"no row of {name} can be read: {first_broken}")

    def _checked(self, raw: RawRow, check: Check) -> CheckedRow:
        raw = self.columns.with_paths(raw)
        layout = self.columns.layout(tuple(raw))
        cells = {name: raw[key] for name, key in layout.ours.items()} if layout.renames else raw
        try:
            row: CheckedRow = check(cells)
        except BrokenRow as broken:
            return self._reject(broken, cells)
        if layout.extra:
            row["carried"] = self.carried.take(raw, layout.extra, self.from_csv)
        return row

    def _reject(self, broken: BrokenRow, cells: RawRow) -> CheckedRow:
        row: CheckedRow = {"cause": str(broken)}
        with suppress(BrokenRow):
            row["id"] = self.given_id(cells)
        return row


def _bounded_lists(sized: Sized) -> Iterator[list[Any]]:
    values, total = [], 0
    for value, size in sized:
        values.append(value)
        total += size
        if total >= _BATCH_BYTES or len(values) == _BATCH_ROWS:
            yield values
            values, total = [], 0
    if values:
        yield values


@contextmanager
def open_rows(
    source: object,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    column: Mapping[str, str] | None = None,
    output: FilePath | None = None,
) -> Iterator[Source]:
    """Read the named columns as strings, and carry the rest. A row with a null in a required column is a reject."""
    names = [*required, *optional]

    def check(cells: RawRow) -> dict[str, str | None]:
        texts = {name: as_text(cells.get(name), name) for name in names}
        for name in required:
            if texts[name] is None:
                raise BrokenRow(f"has no `{name}`")
        return texts

    with Intake(source, names, column, output=output) as intake:
        intake.read(check, [required])
        schema = pa.schema([*((name, pa.string()) for name in names), *intake.carried.settle(names)])
        yield intake.source(schema, intake.count, lambda: iter(intake.rows))
