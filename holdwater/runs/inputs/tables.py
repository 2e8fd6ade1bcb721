"""Whatever a user passes as a source, as named tables of records."""

import csv
import glob
import gzip
import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from holdwater.errors import InputError, SettingsError, first_line
from holdwater.runs.folder import RunFolder
from holdwater.runs.inputs.cells import NOT_UTF8, BrokenRow, Record, is_unicode, mended
from holdwater.runs.inputs.csv_files import Wanted, csv_records
from holdwater.runs.inputs.json_files import json_records
from holdwater.runs.settings import FilePath

TABLE_FORMATS = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv")
QUESTION_FORMATS = (*TABLE_FORMATS, ".xml", ".txt")
_DELIMITERS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_ROWS_AT_ONCE = 256
_UNREADABLE = (OSError, EOFError, ValueError, csv.Error, zlib.error, pa.ArrowException, ElementTree.ParseError)

Records = Iterator[tuple[str, Record | BrokenRow]]


@dataclass(frozen=True)
class FileTable:
    path: Path
    name: str
    """Its path from the folder that all the run's files share."""

    @property
    def is_csv(self) -> bool:
        return _format(self.path) in _DELIMITERS

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def records(self, wanted: Wanted) -> Records:
        try:
            yield from self._parquet_records() if _format(self.path) == ".parquet" else self._text_records(wanted)
        except _UNREADABLE as error:
            raise InputError(f"can't read {self.path}: {first_line(error)}") from error

    def _text_records(self, wanted: Wanted) -> Records:
        suffix = _format(self.path)
        opened: Any = gzip.open(self.path) if _is_gzipped(self.path) else self.path.open("rb", 1 << 20)  # noqa: SIM115
        with opened as file:
            if suffix in (".json", ".jsonl", ".ndjson"):
                yield from json_records(file, named_lines=suffix != ".json")
            elif suffix == ".xml":
                yield from _xml_problems(file)
            else:
                # A byte that isn't UTF-8 arrives as a lone surrogate, so that it costs only its row.
                with TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="") as text:
                    yield from csv_records(text, _DELIMITERS[suffix], wanted) if self.is_csv else _question_lines(text)

    def _parquet_records(self) -> Records:
        if not _is_gzipped(self.path):
            with pa.OSFile(os.fsencode(self.path)) as file:
                yield from _parquet_records(file)
            return
        # Parquet is read from its end, and gzip can't seek.
        with gzip.open(self.path) as packed, tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(packed, unpacked)
            yield from _parquet_records(unpacked)


@dataclass(frozen=True)
class MemoryTable:
    rows: Any
    name = "the input"
    is_csv = False

    def digest(self) -> str:
        digest = hashlib.sha256()
        for _, record in self.records(bool):
            digest.update(ascii(record).encode())
        return digest.hexdigest()

    def records(self, wanted: Wanted) -> Records:
        if isinstance(self.rows, pa.Table | pa.RecordBatch):
            starts = range(0, len(self.rows), _ROWS_AT_ONCE)
            yield from _arrow_records(self.rows.slice(start, _ROWS_AT_ONCE) for start in starts)
            return
        for number, row in enumerate(_frame_rows(self.rows) if _is_frame(self.rows) else self.rows, 1):
            if isinstance(row, Mapping):
                yield f"row {number}", {name: _plain(value) for name, value in row.items()}
            else:
                yield f"row {number}", BrokenRow(f"must be a dict, not {type(row).__name__}")


Table = FileTable | MemoryTable


def find_tables(source: object, formats: Collection[str], output: FilePath | None = None) -> list[Table]:
    """A glob may reach into the `output` folder. What the run writes there must not join its input when it resumes."""
    if isinstance(source, pa.Table | pa.RecordBatch) or _is_frame(source):
        return [MemoryTable(source)]
    items = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(items, list | tuple):
        raise InputError(
            "the input must be a path, a list of paths, a list of dicts, an Arrow table or a DataFrame, "
            f"not {type(source).__name__}"
        )
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return [MemoryTable(items)]
    paths: dict[Path, Path] = {}
    for path in chain.from_iterable(_files(os.fsdecode(item), formats) for item in items):
        if output is None or not RunFolder(output).wrote(path):
            paths.setdefault(path.resolve(), path)
    if not paths:
        raise SettingsError(f"the input is part of the run in {output}, so --output must be another folder")
    whole = [Path(os.path.normpath(path.absolute())) for path in paths.values()]
    shared = os.path.commonpath([path.parent for path in whole])
    names = [mended(path.relative_to(shared).as_posix()) for path in whole]
    return [FileTable(path, name) for path, name in zip(paths.values(), names, strict=True)]


def _files(given: str, formats: Collection[str]) -> list[Path]:
    # os.path answers False for a name that is too long, where pathlib raises.
    given = os.path.expanduser(given)  # noqa: PTH111
    if os.path.isdir(given):  # noqa: PTH112
        matches = glob.glob(str(Path(glob.escape(given), "[!_]*")))  # noqa: PTH207
    elif os.path.exists(given):  # noqa: PTH110
        if _format(Path(given)) not in formats:
            raise InputError(f"can't tell the format of {given}: its name must end in one of {', '.join(formats)}")
        return [Path(given)]
    elif "\0" in given or not (matches := glob.glob(given, recursive=True)):  # noqa: PTH207
        raise InputError(f"no such file or folder: {given!r}")
    files = sorted(path for path in map(Path, matches) if _format(path) in formats and not path.is_dir())
    if not files:
        raise InputError(f"{given} has no file whose name ends in one of {', '.join(formats)}")
    # Beside tables, a text file is a licence or a note.
    return [path for path in files if _format(path) != ".txt"] or files


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _format(path: Path) -> str:
    return Path(path.stem if _is_gzipped(path) else path.name).suffix.lower()


def _question_lines(file: TextIO) -> Records:
    for number, line in enumerate(file, 1):
        if "\0" in line:  # as in UTF-16, whose other bytes would pass for text
            raise ValueError(f"line {number} {NOT_UTF8}")
        if question := line.strip():
            yield f"line {number}", {"question": question} if is_unicode(question) else BrokenRow(NOT_UTF8)


def _xml_problems(file: BinaryIO) -> Records:
    """ASDiv's layout: a `Problem` element for each row."""
    elements = (element for _, element in ElementTree.iterparse(file) if element.tag == "Problem")
    for number, problem in enumerate(elements, 1):
        yield f"problem {number}", {**problem.attrib, **{child.tag: child.text for child in problem}}
        problem.clear()


def _parquet_records(file: Any) -> Records:
    # Unbuffered or pre-buffered, a whole row group is loaded, and that can be the whole file.
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return _arrow_records(parquet.iter_batches(_ROWS_AT_ONCE, use_threads=False))


def _arrow_records(batches: Iterator[Any]) -> Records:
    rows = chain.from_iterable(map(_arrow_rows, batches))
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _arrow_rows(batch: Any) -> list[Record | BrokenRow]:
    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":  # finer than Python's datetime
            coarser = batch.column(index).cast(pa.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(index, field.name, coarser)
        elif pa.types.is_float32(field.type):  # widened directly, a gold of 0.1 would be 0.10000000149
            batch = batch.set_column(index, field.name, batch.column(index).cast(pa.string()).cast(pa.float64()))
    try:
        return batch.to_pylist()
    except (ValueError, OverflowError) as error:
        if len(batch) == 1:
            return [BrokenRow(NOT_UTF8 if isinstance(error, UnicodeError) else first_line(error))]
        return [row for index in range(len(batch)) for row in _arrow_rows(batch.slice(index, 1))]


def _is_frame(source: object) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def _frame_rows(frame: Any) -> Iterator[Record]:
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
    """float32 as the float64 that is written the same."""
    return values.astype(str).astype(np.float64)


def _plain(value: Any, depth: int = 2) -> Any:
    """NumPy's scalars and arrays, and tuples, as Python's values and lists, down to a list of lists of steps."""
    if type(value).__name__ in ("NAType", "NaTType"):  # from a DataFrame's `to_dict`
        return None
    if isinstance(value, np.float32):
        value = _widened(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if depth and isinstance(value, list | tuple):
        return [item if type(item) is str else _plain(item, depth - 1) for item in value]
    return value
