"""Inspect's two kinds of file, a sample at a time, since a log may be larger than memory.

Each row has the form of a whole log: its `eval`, and `samples` with one sample or none.
"""

import copy
import json
import re
import zlib
from io import TextIOWrapper
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, BadZipFile, ZipFile

import pyarrow as pa

from holdwater.errors import first_line
from holdwater.inputs.cells import BrokenRow, RawRows
from holdwater.inputs.json_files import JsonValues

_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_SAMPLE = re.compile(r"samples/(.*)_epoch_([0-9]+)(/sample)?\.json", re.DOTALL)
_ZIP_ZSTANDARD = 93


def is_inspect_json(start: bytes) -> bool:
    return bool(_JSON_START.match(start))


def json_log_rows(file: BinaryIO) -> RawRows:
    with TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
        values, header, number = JsonValues(text), None, 0
        while _skip(values, "{,:") != "}":
            key = values.take_any("a key of the log")
            if _skip(values, ":") == "[" and key == "samples":
                while _skip(values, "[,") != "]":
                    number += 1
                    sample = values.take(number)
                    row = sample if isinstance(sample, BrokenRow) else {"eval": header, "samples": [sample]}
                    yield f"sample {number}", row
                break
            value = values.take_any(f"the log's `{key}`")
            header = value if key == "eval" else header
    if not number:
        yield "header", {"eval": header, "samples": []}


def _skip(values: JsonValues, marks: str) -> str:
    """Skips one of these marks, if it comes next, and shows what follows."""
    if (mark := values.peek()) and mark in marks:
        values.skip_mark(mark)
    return values.peek()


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
            except (OSError, ValueError, RecursionError, BadZipFile, zlib.error) as error:
                row = BrokenRow(f"can't be read: {first_line(error)}")
            yield found[0], row
        if not samples:
            yield "header", {"eval": header, "samples": []}


def _by_id_and_epoch(found: re.Match[str]) -> tuple[str, str, int]:
    return found[1].zfill(20) if found[1].isdigit() else found[1], found[1], int(found[2])


def _member(archive: ZipFile, name: str) -> dict[str, Any]:
    info = archive.getinfo(name)
    if info.compress_type == _ZIP_ZSTANDARD:
        # zipfile knows zstd only from Python 3.14, so it hands over the packed bytes, and PyArrow unpacks them.
        packed = copy.copy(info)
        packed.compress_type, packed.file_size = ZIP_STORED, info.compress_size
        del packed.CRC
        content = pa.CompressedInputStream(pa.BufferReader(archive.read(packed)), "zstd").read()
        if zlib.crc32(content) != info.CRC:
            raise BadZipFile(f"{name} is damaged")
    else:
        content = archive.read(info)
    value = json.loads(content)
    if not isinstance(value, dict):
        raise ValueError(f"{name} holds no JSON object")
    return value
