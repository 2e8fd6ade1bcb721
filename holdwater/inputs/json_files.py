"""Rows from JSON Lines, JSON arrays and Inspect's two kinds of log, none of which is loaded whole.

A row of Inspect's has the form of a whole log: its `eval`, and `samples` with one sample or none.
"""

import json
import re
import sys
import zlib
from codecs import BOM_UTF8
from io import BufferedReader, TextIOWrapper
from typing import Any, BinaryIO, TextIO

from holdwater.errors import first_line
from holdwater.inputs.cells import NOT_UTF8, BrokenRow, RawRow, RawRows

if sys.version_info >= (3, 14):
    from zipfile import BadZipFile, ZipFile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError
    from backports.zstd.zipfile import BadZipFile, ZipFile

WINDOW = 1 << 20
# Broken JSON looks like a value that goes on beyond the window, so the window must stop growing somewhere.
LONGEST_VALUE = 1 << 27

_decode = json.JSONDecoder(strict=False).raw_decode
_VISIBLE = re.compile(r"\S")

_INSPECT_START = re.compile(rb'\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_SAMPLE = re.compile(r"samples/(.*)_epoch_([0-9]+)(/sample)?\.json", re.DOTALL)


def json_rows(file: BufferedReader, named_lines: bool) -> RawRows:
    """JSON Lines is often saved as .json, and an array as .jsonl. So the content decides, and the name breaks a tie."""
    start = file.peek().removeprefix(BOM_UTF8).lstrip()
    if start.startswith(b"["):
        has_lines = named_lines and not start[1:].lstrip().startswith(b"{")
    else:
        first = start.partition(b"\n")[0]
        has_lines = named_lines or len(first) > WINDOW // 2 or isinstance(_row_on(first), dict)
    is_log = not named_lines and _INSPECT_START.match(start)
    if has_lines and not is_log:
        yield from _lines(file)
    else:
        with TextIOWrapper(file, "utf-8-sig") as text:
            yield from (_inspect_log if is_log else _document)(JsonValues(text))


def _lines(file: BinaryIO) -> RawRows:
    for number, line in enumerate(file, 1):
        # Files joined with `cat` keep their byte-order marks.
        if line := line.removeprefix(BOM_UTF8).lstrip():
            yield f"line {number}", _row_on(line)


def _document(values: "JsonValues") -> RawRows:
    """An array of objects, or objects one after another."""
    number = 0
    while mark := values.peek():
        if mark in "[,]":
            values.skip(mark)
        else:
            number += 1
            yield f"row {number}", values.take(number)
    if values.open_arrays > 0:
        raise ValueError(f"its JSON array is cut off after row {number}")


def _row_on(written: bytes) -> RawRow | BrokenRow:
    try:
        line = written.decode()
    except UnicodeDecodeError:
        return BrokenRow(NOT_UTF8)
    try:
        value, end = _decode(line)
    except (ValueError, RecursionError) as error:
        where = f" at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else ""
        return BrokenRow(f"is not valid JSON{where}: {_problem(error)}")
    if line[end:].strip():
        return BrokenRow(f"is not valid JSON: more follows the value that ends at character {end}")
    return value if isinstance(value, dict) else _no_object(value)


def _no_object(value: Any) -> BrokenRow:
    return BrokenRow(f"must be a JSON object, not {type(value).__name__}")


def _problem(error: Exception) -> str:
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else first_line(error)


class JsonValues:
    """JSON values, read through a window that slides along the file."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self.open_arrays = 0

    def peek(self) -> str:
        """The next visible character, or nothing at the end of the file."""
        while not (found := _VISIBLE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._slide():
                return ""
        self._at = found.start()
        return found.group()

    def skip(self, marks: str) -> str:
        """Skips one of these marks, if it comes next, and shows what follows."""
        if (mark := self.peek()) and mark in marks:
            self._at += 1
            self.open_arrays += (mark == "[") - (mark == "]")
        return self.peek()

    def take(self, number: int) -> RawRow | BrokenRow:
        value = self.take_any(f"row {number}")
        return value if isinstance(value, dict) else _no_object(value)

    def take_any(self, what: str) -> Any:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                if len(self._text) < LONGEST_VALUE and self._slide():
                    continue
                if len(self._text) >= LONGEST_VALUE:
                    raise ValueError(
                        f"{what} is not valid JSON, or is over {LONGEST_VALUE >> 20} MB; use JSON Lines"
                    ) from error
                # After a broken line the next line can be read, but nothing shows where a broken element ends.
                raise ValueError(f"{what} is not valid JSON: {_problem(error)}") from error
            if end < len(self._text) or not self._slide():
                self._at = end
                return value

    def _slide(self) -> bool:
        # Doubling keeps the time linear in a long value's size.
        more = self._file.read(max(WINDOW, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _inspect_log(values: JsonValues) -> RawRows:
    header, number = None, 0
    while values.skip("{,:") != "}":
        key = values.take_any("a key of the log")
        if values.skip(":") == "[" and key == "samples":
            while values.skip("[,") != "]":
                number += 1
                sample = values.take(number)
                row = sample if isinstance(sample, BrokenRow) else {"eval": header, "samples": [sample]}
                yield f"sample {number}", row
            break
        value = values.take_any(f"the log's `{key}`")
        header = value if key == "eval" else header
    if not number:
        yield "header", {"eval": header, "samples": []}


def eval_rows(file: Any) -> RawRows:
    with ZipFile(file) as archive:
        names = set(archive.namelist())  # a sample that was run again is there twice, and the later one counts
        # A run that was killed has only the header that it began with.
        start = next((name for name in ("header.json", "_journal/start.json") if name in names), None)
        if start is None:
            raise ValueError("it is no Inspect log, as it has no header.json")
        header = _member(archive, start).get("eval")
        samples = sorted(filter(None, map(_SAMPLE.fullmatch, names)), key=_by_id_and_epoch)
        for found in samples:
            try:
                if found[3]:
                    raise ValueError("it is stored in chunks; save the log as JSON with `inspect log convert`")
                row: Any = {"eval": header, "samples": [_member(archive, found[0])]}
            except (OSError, ValueError, RecursionError, BadZipFile, zlib.error, ZstdError) as error:
                row = BrokenRow(f"can't be read: {first_line(error)}")
            yield found[0], row
        if not samples:
            yield "header", {"eval": header, "samples": []}


def _by_id_and_epoch(found: re.Match[str]) -> tuple[str, str, int]:
    return found[1].zfill(20) if found[1].isdigit() else found[1], found[1], int(found[2])


def _member(archive: ZipFile, name: str) -> dict[str, Any]:
    value = json.loads(archive.read(name))
    if not isinstance(value, dict):
        raise ValueError(f"{name} holds no JSON object")
    return value
