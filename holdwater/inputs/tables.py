"""A file, or data in memory, as a named table of rows."""

import csv
import gzip
import hashlib
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TextIO
from xml.etree import ElementTree

import pyarrow as pa

from holdwater.errors import InputError, first_line
from holdwater.inputs.cells import NOT_UTF8, BrokenRow, RawRow, RawRows, is_unicode
from holdwater.inputs.columnar import arrow_rows, frame_rows, ipc_rows, is_frame, parquet_rows, plain
from holdwater.inputs.csv_files import Wanted, csv_rows
from holdwater.inputs.inspect_files import eval_rows, is_inspect_json, json_log_rows
from holdwater.inputs.json_files import json_rows

TABLE_FORMATS = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".arrow", ".feather")
REPLY_FORMATS = (*TABLE_FORMATS, ".eval")
QUESTION_FORMATS = (*TABLE_FORMATS, ".xml", ".txt")
_COMPRESSED = (".gz", ".zst", ".zstd")
_DELIMITERS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_SEEKING = {".parquet": parquet_rows, ".arrow": ipc_rows, ".feather": ipc_rows, ".eval": eval_rows}
_UNREADABLE = (
    *(OSError, EOFError, ValueError, csv.Error, zlib.error),
    *(pa.ArrowException, ElementTree.ParseError, zipfile.BadZipFile),
)
_DEEPEST_OBJECT = 8


class Table(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_csv(self) -> bool: ...

    def rows(self, wanted: Wanted) -> RawRows: ...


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
        except _UNREADABLE as error:
            raise InputError(f"can't read {self.path}: {first_line(error)}") from error

    def _open(self) -> Any:
        suffix = self.path.suffix.lower()
        if suffix not in _COMPRESSED:
            return self.path.open("rb", 1 << 20)
        if suffix == ".gz":
            return gzip.open(self.path)
        return BufferedReader(pa.CompressedInputStream(pa.OSFile(os.fsencode(self.path)), "zstd"), 1 << 20)

    def _text_rows(self, wanted: Wanted) -> RawRows:
        suffix = format_of(self.path)
        with self._open() as file:
            if suffix == ".json" and is_inspect_json(file.peek(1 << 10)):
                yield from json_log_rows(file)
            elif suffix in (".json", ".jsonl", ".ndjson"):
                with self._open() as probe:
                    yield from json_rows(file, probe, named_lines=suffix != ".json")
            elif suffix == ".xml":
                yield from _xml_problems(file)
            else:
                # A byte that isn't UTF-8 arrives as a lone surrogate, so that it costs only its row.
                with TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="") as text:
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
        if "\0" in line:  # as in UTF-16, whose other bytes would pass for text
            raise ValueError(f"line {number} {NOT_UTF8}")
        if question := line.strip():
            yield f"line {number}", {"question": question} if is_unicode(question) else BrokenRow(NOT_UTF8)


def _xml_problems(file: BinaryIO) -> RawRows:
    """ASDiv's layout: a `Problem` element for each row."""
    elements = (element for _, element in ElementTree.iterparse(file) if element.tag == "Problem")
    for number, problem in enumerate(elements, 1):
        yield f"problem {number}", {**problem.attrib, **{child.tag: child.text for child in problem}}
        problem.clear()
