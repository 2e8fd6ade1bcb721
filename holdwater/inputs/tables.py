"""A file, or data in memory, as a named table of rows."""

import csv
import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from io import BufferedReader, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from holdwater.errors import InputError, first_line
from holdwater.inputs.cells import NOT_UTF8, BrokenRow, RawRow, RawRows
from holdwater.inputs.csv_files import Wanted, csv_rows
from holdwater.inputs.json_files import WINDOW, BadZipFile, ZstdError, eval_rows, json_rows

TABLE_FORMATS = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".arrow", ".feather")
REPLY_FORMATS = (*TABLE_FORMATS, ".eval")
QUESTION_FORMATS = (*TABLE_FORMATS, ".xml", ".txt")
_COMPRESSED = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_DELIMITERS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_UNREADABLE = (
    *(OSError, EOFError, ValueError, csv.Error, zlib.error),
    *(pa.ArrowException, ElementTree.ParseError, BadZipFile, ZstdError),
)
_DEEPEST_OBJECT = 8

_ROWS_AT_ONCE = 256


class Table(NamedTuple):
    name: str
    is_csv: bool
    rows: Callable[[], RawRows]

    def rewritten(self, rewrite: Callable[[RawRows], RawRows]) -> "Table":
        return self._replace(rows=lambda: rewrite(self.rows()))


@dataclass(frozen=True)
class FileTable:
    path: Path
    name: str
    """Its path from the folder that all the run's files share."""
    partition: RawRow = field(default_factory=dict)
    """The cells that its folders' names give to every row."""
    in_subfolder: bool = False

    @property
    def is_csv(self) -> bool:
        return format_of(self.path) in _DELIMITERS

    def digest(self) -> str:
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        # A file that is named, or matched by a glob, keeps the digest that stored runs hold for it.
        return f"{digest} {self.partition!a}" if self.in_subfolder else digest

    def rows(self, wanted: Wanted) -> RawRows:
        rows = self._binary_rows() if format_of(self.path) in _SEEKING else self._text_rows(wanted)
        if self.partition:
            rows = ((where, row if isinstance(row, BrokenRow) else self.partition | row) for where, row in rows)
        try:
            yield from rows
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 30, 0) : error.end + 10]
            raise InputError(f"can't read {self.path}: near {near!r}, it {NOT_UTF8}") from error
        except _UNREADABLE as error:
            raise InputError(f"can't read {self.path}: {first_line(error)}") from error

    def _open(self) -> BufferedReader:
        compression = _COMPRESSED.get(self.path.suffix.lower())
        return BufferedReader(pa.input_stream(pa.OSFile(os.fsencode(self.path)), compression), WINDOW)

    def _text_rows(self, wanted: Wanted) -> RawRows:
        suffix = format_of(self.path)
        with self._open() as file:
            if suffix in (".json", ".jsonl", ".ndjson"):
                yield from json_rows(file, named_lines=suffix != ".json")
            elif suffix == ".xml":
                yield from _xml_problems(file)
            else:
                with TextIOWrapper(file, "utf-8-sig", newline="") as text:
                    yield from csv_rows(text, _DELIMITERS[suffix], wanted) if self.is_csv else _question_lines(text)

    def _binary_rows(self) -> RawRows:
        read = _SEEKING[format_of(self.path)]
        if self.path.suffix.lower() not in _COMPRESSED:
            with pa.OSFile(os.fsencode(self.path)) as file:
                yield from read(file)
            return
        # These are read from their end, and a compressed stream can't seek.
        with self._open() as packed, tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(packed, unpacked)
            unpacked.seek(0)
            yield from read(unpacked)


@dataclass(frozen=True)
class MemoryTable:
    content: Any
    name = "the input"
    is_csv = False

    def digest(self) -> str:
        digest = hashlib.sha256()
        for _, row in self._rows(0):  # stored digests took objects as they were
            digest.update(ascii(row).encode())
        return digest.hexdigest()

    def rows(self, wanted: Wanted) -> RawRows:
        return self._rows(_DEEPEST_OBJECT)

    def _rows(self, in_objects: int) -> RawRows:
        if isinstance(self.content, pa.Table | pa.RecordBatch):
            yield from arrow_rows([self.content])
            return
        for number, row in enumerate(frame_rows(self.content) if is_frame(self.content) else self.content, 1):
            if isinstance(row, Mapping):
                yield f"row {number}", {name: plain(value, 2, in_objects) for name, value in row.items()}
            else:
                yield f"row {number}", BrokenRow(f"must be a dict, not {type(row).__name__}")


def format_of(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() in _COMPRESSED else path.name).suffix.lower()


def _question_lines(file: TextIO) -> RawRows:
    for number, line in enumerate(file, 1):
        if question := line.strip():
            yield f"line {number}", {"question": question}


def _xml_problems(file: BinaryIO) -> RawRows:
    """ASDiv's layout: a `Problem` element for each row."""
    elements = (element for _, element in ElementTree.iterparse(file) if element.tag == "Problem")
    for number, problem in enumerate(elements, 1):
        yield f"problem {number}", {**problem.attrib, **{child.tag: child.text for child in problem}}
        problem.clear()


def parquet_rows(file: Any) -> RawRows:
    # Unbuffered or pre-buffered, a whole row group is loaded, and that can be the whole file.
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return arrow_rows(parquet.iter_batches(_ROWS_AT_ONCE, use_threads=False))


def ipc_rows(file: Any) -> RawRows:
    """Hugging Face saves Arrow's stream form, and Feather is its file form."""
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    if is_stream:
        return arrow_rows(pa.ipc.open_stream(file))
    reader = pa.ipc.open_file(file)
    return arrow_rows(map(reader.get_batch, range(reader.num_record_batches)))


def arrow_rows(batches: Iterable[Any]) -> RawRows:
    parts = (batch.slice(start, _ROWS_AT_ONCE) for batch in batches for start in range(0, len(batch), _ROWS_AT_ONCE))
    rows = chain.from_iterable(map(_batch_rows, parts))
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _batch_rows(batch: Any) -> list[RawRow | BrokenRow]:
    for index, (name, kind) in enumerate(zip(batch.schema.names, batch.schema.types, strict=True)):
        if pa.types.is_timestamp(kind) and kind.unit == "ns":  # finer than Python's datetime
            coarser = batch.column(index).cast(pa.timestamp("us", kind.tz), safe=False)
            batch = batch.set_column(index, name, coarser)
        elif pa.types.is_float32(kind):  # widened directly, a gold of 0.1 would be 0.10000000149
            batch = batch.set_column(index, name, batch.column(index).cast(pa.string()).cast(pa.float64()))
    try:
        return batch.to_pylist()
    except (ValueError, OverflowError) as error:
        if len(batch) == 1:
            return [BrokenRow(NOT_UTF8 if isinstance(error, UnicodeError) else first_line(error))]
        return [row for index in range(len(batch)) for row in _batch_rows(batch.slice(index, 1))]


_SEEKING = {".parquet": parquet_rows, ".arrow": ipc_rows, ".feather": ipc_rows, ".eval": eval_rows}


def is_frame(source: object) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def frame_rows(frame: Any) -> Iterator[RawRow]:
    """Not through Arrow, which refuses a whole column for one cell of another type."""
    if not frame.columns.is_unique:
        raise InputError(f"the input has two columns named `{frame.columns[frame.columns.duplicated()][0]}`")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        part = part.reset_index(named) if named else part.copy()
        for name in part.select_dtypes("float32"):
            part[name] = _widened(part[name].to_numpy("float32", na_value=np.nan))
        yield from part.astype(object).where(part.notna(), None).to_dict("records")


def _widened(values: Any) -> Any:
    """float32 as float64, by way of its digits: 0.1 stays 0.1."""
    return values.astype(str).astype(np.float64)


def plain(value: Any, depth: int = 2, in_objects: int = 0) -> Any:
    """NumPy's scalars and arrays, and tuples, as Python's values and lists, down to these depths."""
    if type(value).__name__ in ("NAType", "NaTType"):  # from a DataFrame's `to_dict`
        return None
    if isinstance(value, np.float32):
        value = _widened(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if in_objects and isinstance(value, dict):
        return {key: plain(item, 2, in_objects - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [item if type(item) is str else plain(item, depth - 1, in_objects) for item in value]
    return value
