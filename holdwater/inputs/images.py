"""Image files, each with its label map, and the table that names the maps' classes."""

import hashlib
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from holdwater.engine.generation.protocol import whole_characters
from holdwater.errors import InputError, SettingsError, first_line
from holdwater.inputs.cells import BrokenRow, RawRow
from holdwater.inputs.finding import expand
from holdwater.inputs.intake import Source, batch_schema
from holdwater.inputs.tables import FileTable
from holdwater.paths import FilePath, full_path, written_by_run
from holdwater.perception.legend import ClassRow

IMAGES = pa.schema([("id", pa.string()), ("path", pa.string()), ("mask", pa.string())])
_COMPRESSED = (".jpg", ".jpeg", ".png", ".webp", ".gif")
_SUFFIXES = (*_COMPRESSED, ".bmp", ".tif", ".tiff")
_UNSUPPORTED = (".heic", ".heif", ".avif", ".jxl")  # listed so that each shows as a reject, and is not passed over
_SAMPLED_BYTES, _ROWS_AT_ONCE = 4096, 1024
_CLASS_COLUMNS = ("id", "name", "r", "g", "b")


class _ImageRow(NamedTuple):
    id: str
    path: str
    mask: str | None
    place: str
    cause: str | None


def open_images(source: object, masks: FilePath | None, output: FilePath | None = None) -> Source:
    """A row for each image. Its id is the file's stem, which also finds its label map in `masks`."""
    paths, maps = _find_images(source), None if masks is None else _find_label_maps(masks)
    if output is not None and (full_path(output) / "manifest.json").exists():
        paths = [path for path in paths if not written_by_run(Path(path), output)]
        if not paths:
            raise SettingsError(f"the input is part of the run in {output}, so --output must be another folder")
    rows, first_of = [], dict[str, str]()
    for path in paths:
        stem, cause = Path(path).stem, None
        mask = (maps or {}).get(stem)
        if whole_characters(names := path + (mask or "")) != names:
            cause = "its path holds bytes that are not UTF-8; rename it"
        elif first_of.setdefault(stem, path) != path:
            cause = f"has the same stem as {first_of[stem]}, and the stem is what names an image"
        elif maps is not None and mask is None:
            cause = f"has no label map: {stem}.png is not in --masks"
        rows.append(_ImageRow(stem, path, mask, path, cause))
    if maps is not None and not any(row.mask for row in rows):
        raise InputError(f"--masks {masks} has no PNG with the stem of an image, such as {rows[0].id}.png")

    def batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            columns = [
                list(map(_storable, column)) for column in zip(*rows[start : start + _ROWS_AT_ONCE], strict=True)
            ]
            yield pa.record_batch(columns, schema=batch_schema(IMAGES))

    files = [path for row in rows for path in (row.path, row.mask) if path]
    return Source(IMAGES, len(rows), _fingerprint(files), batches)


def _storable(text: str | None) -> str | None:
    return text and os.fsencode(text).decode(errors="replace")


def _find_images(source: object) -> list[str]:
    items = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(items, list | tuple) or not items or not all(isinstance(i, str | os.PathLike) for i in items):
        raise InputError(f"the images must be a file, a folder, a glob or a list of those, not {source!r:.60}")
    found = chain.from_iterable(_matches(os.path.expanduser(os.fsdecode(item))) for item in items)  # noqa: PTH111
    return list(dict.fromkeys(map(os.path.abspath, found)))


def _matches(given: str) -> list[str]:
    matches = expand(given, "*")
    if matches == [given]:  # a file that is named is tried, whatever its ending
        return matches
    images = sorted(path for path in matches if path.lower().endswith(_SUFFIXES + _UNSUPPORTED))
    if not images:
        raise InputError(
            f"{given} has no file whose name ends in one of {', '.join(_SUFFIXES)}; for subfolders, pass 'FOLDER/**'"
        )
    return images


def _find_label_maps(folder: FilePath) -> dict[str, str]:
    try:
        paths = sorted(Path(folder).expanduser().absolute().iterdir())
    except (OSError, ValueError) as error:
        raise InputError(f"--masks {folder} is not a folder that can be read: {first_line(error)}") from error
    return {path.stem: str(path) for path in paths if path.suffix.lower() == ".png"}


def _fingerprint(paths: list[str]) -> str:
    digest = hashlib.sha256()
    with ThreadPoolExecutor() as pool:
        for start in range(0, len(paths), _ROWS_AT_ONCE):
            for part in pool.map(_digest, paths[start : start + _ROWS_AT_ONCE]):
                digest.update(part)
    return digest.hexdigest()


def _digest(path: str) -> bytes:
    """Only the size and both ends of a compressed file, which an edit changes, so that a million images start fast."""
    file = Path(path)
    digest = hashlib.sha256(os.fsencode(file.name))
    if os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113  # an unreadable one is a reject later
        with file.open("rb") as content:
            if file.suffix.lower() not in _COMPRESSED:
                return hashlib.file_digest(content, lambda: digest).digest()
            digest.update(content.read(_SAMPLED_BYTES))
            size = content.seek(0, os.SEEK_END)
            content.seek(max(size - _SAMPLED_BYTES, 0))
            digest.update(b"%d:%b" % (size, content.read()))
    return digest.digest()


def read_classes(path: FilePath) -> tuple[ClassRow, ...]:
    """A CSV of `id,name` and optionally `r,g,b`. Every image depends on it, so one bad row is an error."""
    table = FileTable(Path(path).expanduser(), str(path))
    if not table.is_csv:
        raise InputError(f"--classes {path} must be a .csv or .tsv file")
    rows: list[ClassRow] = []
    names, ids = dict[int, str](), dict[object, int]()
    for where, row in table.rows(lambda name: name.lower() in _CLASS_COLUMNS):
        try:
            if isinstance(row, BrokenRow):
                raise row
            entry = _class_row(row)
            if names.setdefault(entry.id, entry.name) != entry.name:
                raise BrokenRow(f"repeats the id {entry.id}, which is {names[entry.id]}")
            if entry.colour and ids.setdefault(entry.colour, entry.id) != entry.id:
                raise BrokenRow(f"repeats the colour of the id {ids[entry.colour]}; leave one of the two empty")
        except BrokenRow as broken:
            raise InputError(f"--classes {path}, {where} {broken}") from broken
        rows.append(entry)
    if not rows:
        raise InputError(f"--classes {path} has no rows under a header of id,name")
    return tuple(rows)


def _class_row(row: RawRow) -> ClassRow:
    cells = {key.lower(): (value or "").strip() for key, value in row.items()}
    if not cells.keys() >= {"id", "name"}:
        raise BrokenRow(f"needs the columns `id` and `name`, and the header has {', '.join(row):.200}")
    if not cells["name"]:
        raise BrokenRow("has no `name`")
    colour = tuple(_whole_number(cells, key, 255) for key in "rgb") if any(map(cells.get, "rgb")) else None
    return ClassRow(_whole_number(cells, "id", 65535), " ".join(cells["name"].split()), colour)


def _whole_number(cells: dict[str, str], column: str, highest: int) -> int:
    found = re.fullmatch(r"\+?(\d{1,9})([.,]00?)?", cells.get(column, ""))
    if not found or int(found[1]) > highest:
        raise BrokenRow(
            f"has {cells.get(column, '')!r:.40} as `{column}`, which is no whole number from 0 to {highest}"
        )
    return int(found[1])
