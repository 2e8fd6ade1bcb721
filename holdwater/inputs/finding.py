"""Finds the tables in whatever a user passes as a source."""

import glob
import json
import logging
import os
import re
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from holdwater.engine.generation.protocol import whole_characters
from holdwater.errors import InputError, SettingsError, first_line
from holdwater.inputs.cells import RawRow, json_value
from holdwater.inputs.tables import FileTable, MemoryTable, format_of, is_frame
from holdwater.paths import FilePath, full_path, written_by_run

log = logging.getLogger(__name__)

_PARTITION = re.compile(r"([^=]+)=([^=]*)")
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")
_MOST_NAMED = 20


def find_tables(source: Any, formats: Collection[str], output: FilePath | None = None) -> list[FileTable | MemoryTable]:
    """A glob may reach into the `output` folder. What the run writes there must not join its input when it resumes."""
    if isinstance(source, pa.Table | pa.RecordBatch) or is_frame(source):
        return [MemoryTable(source)]
    if hasattr(source, "__arrow_c_stream__"):
        return [MemoryTable(_streamed(source))]
    items = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(items, list | tuple):
        raise InputError(
            "the input must be a path, a list of paths, a list of dicts, an Arrow table or a DataFrame, "
            f"not {type(source).__name__}"
        )
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return [MemoryTable(items)]
    finder = _Finder(formats, output)
    paths: dict[Path, Path] = {}
    for path in (path for item in items for path in finder.files(os.fsdecode(item))):
        if output is None or not written_by_run(path, output):
            paths.setdefault(path.resolve(), path)
    if not paths:
        raise SettingsError(f"the input is part of the run in {output}, so --output must be another folder")
    if passed := [path for path in finder.passed if path.resolve() not in paths]:
        log.warning(f"Passed over {_listing(passed)}.")
    whole = {path: Path(os.path.normpath(path.absolute())) for path in paths.values()}
    shared = os.path.commonpath([path.parent for path in whole.values()])
    return [
        FileTable(
            path,
            whole_characters(absolute.relative_to(shared).as_posix()),
            _partition(absolute) | finder.splits.get(path.parent, {}),
            path in finder.in_subfolders,
        )
        for path, absolute in whole.items()
    ]


def expand(given: str, in_folder: str) -> list[str]:
    """The path itself, the matches of `in_folder` if it is a folder, or else its matches as a glob."""
    # os.path answers False for a name that is too long, where pathlib raises.
    if os.path.isdir(given):  # noqa: PTH112
        return glob.glob(str(Path(glob.escape(given), in_folder)))  # noqa: PTH207
    if os.path.exists(given):  # noqa: PTH110
        return [given]
    if "\0" in given or not (matches := glob.glob(given, recursive=True)):  # noqa: PTH207
        raise InputError(f"no such file or folder: {given!r}")
    return matches


def _streamed(source: Any) -> pa.Table:
    """A stream can be read only once, and the rows are needed again for their fingerprint."""
    try:
        return pa.RecordBatchReader.from_stream(source).read_all()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"can't read the {type(source).__name__} as a table: {first_line(error)}") from error


class _Finder:
    def __init__(self, formats: Collection[str], output: FilePath | None) -> None:
        self._formats = formats
        self._output = output and full_path(output).resolve()
        self._visited: set[Path] = set()
        self.passed: list[Path] = []
        self.in_subfolders: set[Path] = set()
        self.splits: dict[Path, RawRow] = {}

    def files(self, given: str) -> list[Path]:
        given = os.path.expanduser(given)  # noqa: PTH111
        matches, endings = expand(given, "*"), ", ".join(self._formats)
        passed = len(self.passed)
        if os.path.isdir(given):  # noqa: PTH112
            self._visited.clear()
            files = self._in_folder(Path(given))
            self.in_subfolders.update(path for path in files if path.parent != Path(given))
        elif matches == [given] and not self._is_table(Path(given)):
            raise InputError(f"can't tell the format of {given}: its name must end in one of {endings}")
        else:
            files = self._tables_among([path for path in map(Path, matches) if not path.is_dir()])
        if not files:
            others = f"; it has {_listing(self.passed[passed:])}" if self.passed[passed:] else ""
            raise InputError(f"{given} has no file whose name ends in one of {endings}{others}")
        return sorted(files)

    def _in_folder(self, folder: Path) -> list[Path]:
        if folder.resolve() in self._visited:  # by way of a link
            return []
        self._visited.add(folder.resolve())
        entries = [path for path in sorted(folder.glob("[!.]*")) if path.name not in _MARKERS]
        self.passed += [path for path in entries if path.name.startswith("_")]
        entries = [path for path in entries if not path.name.startswith("_") and path.resolve() != self._output]
        folders, files = [path for path in entries if path.is_dir()], [path for path in entries if not path.is_dir()]
        if saved := _listed(folder / "state.json", "_data_files"):  # by Hugging Face's `save_to_disk`
            tables = [folder / str(each.get("filename") if isinstance(each, dict) else each) for each in saved]
            self.passed += [path for path in entries if path.name not in ("state.json", "dataset_info.json")]
            return [Path(expand(str(path), "")[0]) for path in tables]
        if splits := _listed(folder / "dataset_dict.json", "splits"):
            self.splits |= {folder / str(split): {"split": split} for split in splits}
            files.remove(folder / "dataset_dict.json")
        tables = self._tables_among(files)
        has_own = bool(tables)
        for path in folders:
            is_run = (path / "manifest.json").exists()
            if not is_run and (path in self.splits or _PARTITION.fullmatch(path.name) or not has_own):
                tables += self._in_folder(path)
            else:
                self.passed.append(path)
        return tables

    def _tables_among(self, files: list[Path]) -> list[Path]:
        tables = list(filter(self._is_table, files))
        # Beside tables, a text file is a licence or a note.
        tables = [path for path in tables if format_of(path) != ".txt"] or tables
        self.passed += sorted(set(files).difference(tables))
        return tables

    def _is_table(self, path: Path) -> bool:
        return format_of(path) in self._formats


def _listed(path: Path, key: str) -> list[Any]:
    try:
        items = json.loads(path.read_bytes())[key]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return items if isinstance(items, list) else []


def _partition(path: Path) -> RawRow:
    """The cells in the `name=value` folders right above a file, as Hive, Spark and PyArrow write them."""
    found: list[Any] = list(takewhile(bool, (_PARTITION.fullmatch(folder.name) for folder in path.parents)))
    pairs = ([whole_characters(unquote(part)) for part in each.groups()] for each in reversed(found))
    return {name: _partition_value(text) for name, text in pairs}


def _partition_value(text: str) -> object:
    """A number only where it would be written the same again, so that 007 stays text."""
    value = json_value(text)
    if isinstance(value, bool | int | float) and json.dumps(value) == text:
        return value
    return None if text == "__HIVE_DEFAULT_PARTITION__" else text


def _listing(paths: list[Path]) -> str:
    names = [whole_characters(str(path)) + "/" * path.is_dir() for path in paths[:_MOST_NAMED]]
    return ", ".join(names) + (f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else "")
