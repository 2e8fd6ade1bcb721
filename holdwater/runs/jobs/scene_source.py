"""Reads knowledge tables from a scene run or from CSV files."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from holdwater.errors import InputError, RunFolderError, SettingsError, first_line
from holdwater.inputs import Source
from holdwater.perception.knowledge import KnowledgeTable, Prediction, knowledge_tables, read_knowledge_csv
from holdwater.runs.result import Run, open_run
from holdwater.runs.stored_replies import run_folder_in
from holdwater.wording import counted

log = logging.getLogger(__name__)

_ROWS = pa.schema([("id", pa.string()), ("table", pa.string())])
_BATCHES = pa.schema([*_ROWS, ("place", pa.string()), ("cause", pa.string())])
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Scenes:
    count: int
    fingerprint: str
    batches: Callable[[], Iterator[list[KnowledgeTable]]]

    def __iter__(self) -> Iterator[KnowledgeTable]:
        return (table for batch in self.batches() for table in batch)

    def only(self, image: str | None) -> KnowledgeTable:
        """The one that `image` names, with or without its file's ending. A lone scene needs no name."""
        if image is None and self.count == 1:
            return next(iter(self))
        for name in () if image is None else dict.fromkeys((image, Path(image).stem)):
            if found := next((table for table in self if table.image == name), None):
                return found
        shown = [table.image for table in islice(self, _NAMES_SHOWN)]
        fault = "name one with --image" if image is None else f"none is {image!r}"
        raise SettingsError(f"the source has {counted(self.count, 'scenes')}, such as {', '.join(shown)}; {fault}")


def open_scenes(source: Any, image: str | None = None) -> Scenes:
    """`source` is a scene run or its folder, a knowledge CSV, a folder of those, or a list of files."""
    if isinstance(source, Run):
        scenes = _of_run(source)
    elif folder := run_folder_in(source):
        scenes = _of_run(open_run(folder.path))
    else:
        scenes = _of_tables([read_knowledge_csv(path) for path in _files(source)])
    return scenes if image is None else _of_tables([scenes.only(image)])


def as_source(scenes: Scenes) -> Source:
    def batches() -> Iterator[pa.RecordBatch]:
        for tables in filter(None, scenes.batches()):
            rows = [{"id": table.image, "table": encode(table), "place": table.image} for table in tables]
            yield pa.RecordBatch.from_pylist(rows, _BATCHES)

    return Source(_ROWS, scenes.count, scenes.fingerprint, batches)


def encode(table: KnowledgeTable) -> str:
    return json.dumps(asdict(table))


def decode(text: str) -> KnowledgeTable:
    stored = json.loads(text)
    return KnowledgeTable(stored["image"], tuple(Prediction(**each) for each in stored["predictions"]))


def _files(source: Any) -> list[Path]:
    given = source if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise InputError(f"the scenes must be a knowledge CSV, a folder of them or a scene run, not {source!r:.60}")
    files = []
    for path in map(Path, given):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        found = sorted(path.glob("*.csv")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} is no run folder, and holds no CSV file")
        files += found
    return files


def _of_tables(tables: list[KnowledgeTable]) -> Scenes:
    if repeated := [name for name, count in Counter(table.image for table in tables).items() if count > 1]:
        raise InputError(f"two tables are named {repeated[0]!r}; rename one of the files")
    return Scenes(len(tables), _digest([encode(table) for table in tables]), lambda: iter([tables]))


def _of_run(run: Run) -> Scenes:
    if "importance" not in run.manifest["tables"]:
        raise InputError(f"{run.path or 'the source'} holds a `{run.manifest['job']}` run, and a `scene` run is needed")
    if not run.stats["complete"]:
        log.warning(f"{run.path} is unfinished: it has {run.stats['rows']:,} of its {run.manifest['rows']:,} images.")
    scenes, importance = run.dataset("scenes"), run.dataset("importance")

    def batches() -> Iterator[list[KnowledgeTable]]:
        if run.path is None:
            yield knowledge_tables(run.table("scenes"), run.table("importance"))
            return
        columns = [name for name in scenes.schema.names if name not in ("thumbnail", "regions")]
        for ours, theirs in zip(scenes.get_fragments(), importance.get_fragments(), strict=True):  # a shard at a time
            yield knowledge_tables(ours.to_table(columns=columns), theirs.to_table())

    try:
        count = scenes.count_rows()
        # The same images and settings give the same tables, so their content need not be read twice.
        binding = [run.manifest[name] for name in ("input", "settings", "models")]
        fingerprint = _digest([*binding, count, importance.count_rows()])
    except (OSError, pa.ArrowInvalid) as error:
        raise RunFolderError(f"a file of {run.path} is damaged: {first_line(error)}") from error
    if not count:
        raise InputError(f"{run.path or 'the run'} has no finished scene")
    return Scenes(count, fingerprint, batches)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
