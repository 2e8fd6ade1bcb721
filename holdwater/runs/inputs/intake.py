"""The pass over the input that every reader makes: find the tables, name their columns, check each row, keep it."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

import pyarrow as pa

from holdwater.errors import InputError, SettingsError
from holdwater.runs.inputs.carried import Carried, carried_arrays
from holdwater.runs.inputs.cells import BrokenRow, Record, as_filled_text
from holdwater.runs.inputs.columns import Columns
from holdwater.runs.inputs.scratch import SeenIds, Spill, scratch_errors
from holdwater.runs.inputs.tables import TABLE_FORMATS, FileTable, MemoryTable, Records, Table, find_tables
from holdwater.runs.settings import FilePath

# Place, cause, our cells with the id first, and the carried cells. A plain tuple, since millions are pickled.
Row = tuple[str, str | None, tuple[Any, ...], Record]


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
        self._columns = Columns(names, column, shapes)
        self._tables = find_tables(source, formats, output)
        if per_file and isinstance(self._tables[0], MemoryTable):
            raise SettingsError("--per-file needs files, and the input is in memory")
        self._per_file = per_file
        self._options = [sorted(names), dict(column or {}), [table.name for table in self._tables if per_file]]
        self._prefix = ""
        self.carried = Carried()
        self.count = 0
        self.place = ""
        self.from_csv = False

    def __enter__(self) -> Self:
        with scratch_errors():
            self.spill = Spill()
            self._seen = SeenIds()
        # Hashing a file releases the GIL, so on a second core it is free.
        self._hasher = ThreadPoolExecutor(1)
        self._digests = [self._hasher.submit(table.digest) for table in self._tables if isinstance(table, FileTable)]
        return self

    def __exit__(self, *error: object) -> None:
        self._hasher.shutdown(wait=False, cancel_futures=True)
        self._seen.close()
        self.spill.close()

    def read(
        self,
        check: Callable[[Record], tuple[Any, ...]],
        needs: Collection[Collection[str]],
        rewrite: Callable[[Records], Records] = iter,
    ) -> Iterator[tuple[int, Row]]:
        """Keep every row, and yield it with its offset. `check` gives our cells of a record, or raises BrokenRow."""
        with scratch_errors():
            for table in self._tables:
                yield from self._read_table(table, rewrite(table.records(self._columns.wants)), check, needs)
            self.spill.flush()
        if not self.count:
            raise InputError(f"{self._tables[0].name if len(self._tables) == 1 else 'the input'} has no rows")
        self._columns.require_mapped()

    def given_id(self, cells: Record) -> str | None:
        given = as_filled_text(cells.get("id"), "id")
        return None if given is None else self._prefix + given

    def new_id(self, cells: Record, kind: str = "") -> str:
        """The row's id, or else its number. No earlier row of its kind may have it."""
        row_id = self.given_id(cells) or f"{self._prefix}{self.count}"
        if earlier := self._seen.earlier_place(f"{kind} {row_id}", self.place):
            raise BrokenRow(f"repeats the id of {earlier}{self.per_file_hint}")
        return row_id

    @property
    def per_file_hint(self) -> str:
        return "; --per-file keeps files apart" if len(self._tables) > 1 and not self._per_file else ""

    def fingerprint(self, *options: object) -> str:
        digests = [digest.result() for digest in self._digests] or [self._tables[0].digest()]
        return hashlib.sha256(json.dumps([digests, self._options, options], sort_keys=True).encode()).hexdigest()

    def _read_table(
        self,
        table: Table,
        records: Records,
        check: Callable[[Record], tuple[Any, ...]],
        needs: Collection[Collection[str]],
    ) -> Iterator[tuple[int, Row]]:
        self._columns.start_table()
        self._prefix = f"{table.name}:" if self._per_file else ""
        self.from_csv = table.is_csv
        name, first_broken, has_records = table.name, None, False
        for where, record in records:
            self.place = f"{name}, {where}"
            if isinstance(record, BrokenRow):
                first_broken = first_broken or f"{where} {record}"
                row: Row = (self.place, str(record), (None,), {})
            else:
                has_records = True
                row = self._row(record, check)
            yield self.spill.append(row), row
            self.count += 1
        if has_records:
            self._columns.require(name, needs)
        elif first_broken:
            raise InputError(f"no row of {name} can be read: {first_broken}")

    def _row(self, record: Record, check: Callable[[Record], tuple[Any, ...]]) -> Row:
        layout = self._columns.layout(tuple(record))
        cells = {name: record[key] for name, key in layout.ours.items()} if layout.renames else record
        try:
            ours = check(cells)
        except BrokenRow as broken:
            row_id = None
            with suppress(BrokenRow):
                row_id = self.given_id(cells)
            return self.place, str(broken), (row_id,), {}
        return self.place, None, ours, self.carried.take(record, layout.extra, self.from_csv) if layout.extra else {}


def flat_arrays(rows: Sequence[Row], fields: Sequence[pa.Field]) -> list[pa.Array]:
    """Our leading cells as columns. A reject has only the first, which is its id."""
    padding = (None,) * len(fields)
    columns = zip(*(row[2] + padding if row[1] else row[2] for row in rows), strict=False)
    return [pa.array(values, field.type) for field, values in zip(fields, columns, strict=False)]


def record_batch(
    rows: Sequence[Row], ours: list[pa.Array], carried: dict[str, pa.Field], schema: pa.Schema
) -> pa.RecordBatch:
    places, causes, _, extras = zip(*rows, strict=True)
    arrays = [*ours, *carried_arrays(extras, carried), pa.array(places, pa.string()), pa.array(causes, pa.string())]
    return pa.record_batch(arrays, schema=pa.schema([*schema, ("place", pa.string()), ("cause", pa.string())]))
