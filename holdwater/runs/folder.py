"""The files of a run folder. docs/run-folder.md is the format's definition.

A shard is finished when its record is in `shards/`. The record goes there last, once everything else is on disk.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from holdwater.errors import RunFolderError, first_line
from holdwater.runs.manifest import FORMAT_VERSION
from holdwater.runs.records import Record
from holdwater.runs.settings import FilePath, full_path

_SHARD_NAME = "[0-9]" * 12
_WRITTEN = re.compile(
    r"(manifest|stats)\.json|\w+/0\d{11}(-\d{12})?\.(parquet|json)|profile/\w+-\d+-of-\d+\.json|pictures/[^/]+\.png"
)


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = full_path(path)
        self.work = self.path / ".work"

    def has_manifest(self) -> bool:
        return (self.path / "manifest.json").exists()

    def wrote(self, file: Path) -> bool:
        """Whether a file that could pass for input is the work of the run here, or of its report."""
        file, folder = file.resolve(), self.path.resolve()
        if file.parent == folder / "report" and (index := file.parent / ".files").exists():
            return file.name in index.read_text().split()
        is_named = file.is_relative_to(folder) and _WRITTEN.fullmatch(file.relative_to(folder).as_posix())
        return bool(is_named) and self.has_manifest()

    def manifest(self) -> dict[str, Any]:
        if not self.has_manifest():
            raise RunFolderError(f"{self.path} is not a run folder: it has no manifest.json")
        manifest = self._read_json(self.path / "manifest.json")
        if not isinstance(manifest, dict) or not {"format_version", "job", "tables"} <= manifest.keys():
            raise RunFolderError(f"{self.path} is not a run folder: its manifest.json was not written by holdwater")
        if manifest["format_version"] != FORMAT_VERSION:
            raise RunFolderError(
                f"{self.path} has format version {manifest['format_version']}, and this holdwater reads version "
                f"{FORMAT_VERSION}; upgrade holdwater"
            )
        return manifest

    def records(self) -> list[Record]:
        return [self._read_json(path) for path in sorted(self.path.glob(f"shards/{_SHARD_NAME}.json"))]

    def is_finished(self, start: int) -> bool:
        return self._record_path(start).exists()

    def table_path(self, table: str, start: int) -> Path:
        return self.path / table / f"{start:012}.parquet"

    def kept_bounds(self) -> dict[int, int]:
        """The start and stop of each shard that has a kept table."""
        names = (re.fullmatch(r"(\d+)-(\d+)\.parquet", path.name) for path in self.path.glob("generated/*"))
        return {int(name[1]): int(name[2]) for name in names if name}

    def kept_path(self, start: int, stop: int) -> Path:
        return self.path / "generated" / f"{start:012}-{stop:012}.parquet"

    @contextmanager
    def working_on(self, start: int) -> Iterator[None]:
        """Waits for a worker that outlived its run, or that Ray gave up on."""
        with self.writing():
            lock = FileLock(self.work / f"{start:012}.lock")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def load_kept(self, start: int, stop: int) -> tuple[pa.Table, Record] | None:
        if not self.kept_path(start, stop).exists():
            return None
        table = pq.read_table(self.kept_path(start, stop))
        return table.replace_schema_metadata(), json.loads(table.schema.metadata[b"record"])

    def keep(self, table: pa.Table, record: Record) -> None:
        table = table.replace_schema_metadata({"record": json.dumps(record)})
        with self.writing():
            self._publish([self._draft_table(self.kept_path(record["start"], record["stop"]), table)])

    def draft(self, start: int, tables: dict[str, pa.Table], files: dict[str, bytes]) -> None:
        with self.writing():
            for name, table in tables.items():
                self._draft_table(self.table_path(name, start), table)
            for name, content in files.items():
                self._draft_bytes(self.path / name, content)

    def commit(self, record: Record, tables: Iterable[str]) -> None:
        """Publishes a drafted shard."""
        start = record["start"]
        with self.writing():
            # Drafted before any file is published, so that --overwrite can find the files of a torn shard.
            last = self._draft_bytes(self._record_path(start), json.dumps(record).encode())
            files = [self.path / name for name in record["files"]]
            self._publish([*(self.table_path(name, start) for name in tables), *files])
            self._publish([last])
            self.kept_path(start, record["stop"]).unlink(missing_ok=True)

    def write_json(self, name: str, content: Any, indent: int | None = 2) -> None:
        with self.writing():
            self._publish([self._draft_bytes(self.path / name, json.dumps(content, indent=indent).encode() + b"\n")])

    def shard_files(self, tables: Iterable[str]) -> list[Path]:
        return [path for table in tables for path in (self.path / table).glob(f"{_SHARD_NAME}.parquet")]

    def clear(self, tables: Iterable[str]) -> None:
        """Removes what runs wrote here, and nothing else. If it is cut short, no record vouches for a missing file."""
        with self.writing():
            drafts = self._draft_path(self._record_path(0)).parent
            drafts.mkdir(parents=True, exist_ok=True)
            for path in self.path.glob(f"shards/{_SHARD_NAME}.json"):
                path.replace(drafts / path.name)
            written = [*self.shard_files(tables), *(self.kept_path(*bounds) for bounds in self.kept_bounds().items())]
            for path in drafts.iterdir():
                with suppress(ValueError):  # a draft that was itself torn published nothing
                    written += [self.path / name for name in json.loads(path.read_bytes())["files"]]
            written += [self.path / "stats.json", *self.path.glob("profile/*-[0-9]*-of-[0-9]*.json")]
            for path in written:
                if path.resolve().is_relative_to(self.path.resolve()):
                    path.unlink(missing_ok=True)
            for folder in {path.parent for path in written} - {self.path}:
                with suppress(OSError):  # it holds a file of the user's
                    folder.rmdir()
            shutil.rmtree(self.work / "drafts")

    def tidy(self) -> None:
        """For a complete run."""
        shutil.rmtree(self.work / "drafts", ignore_errors=True)
        for start, stop in self.kept_bounds().items():
            self.kept_path(start, stop).unlink(missing_ok=True)
        for lock in self.work.glob(f"{_SHARD_NAME}.lock"):
            lock.unlink(missing_ok=True)
        with suppress(OSError):
            (self.path / "generated").rmdir()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunFolderError(
                f"can't write to {self.path}: {error.strerror or first_line(error)}; "
                "finished shards are kept, and the same command continues once that is mended"
            ) from error

    def _record_path(self, start: int) -> Path:
        return self.path / "shards" / f"{start:012}.json"

    def _read_json(self, path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise RunFolderError(f"{path} can't be read: {first_line(error)}") from error

    def _draft_path(self, path: Path) -> Path:
        return self.work / "drafts" / path.relative_to(self.path)

    def _draft_table(self, path: Path, table: pa.Table) -> Path:
        return self._draft(path, lambda file: pq.write_table(table, file, compression="zstd"))

    def _draft_bytes(self, path: Path, content: bytes) -> Path:
        return self._draft(path, lambda file: file.write(content))

    def _draft(self, path: Path, write: Callable[[IO[bytes]], object]) -> Path:
        draft = self._draft_path(path)
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        return path

    def _publish(self, paths: list[Path]) -> None:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._draft_path(path).replace(path)
        if os.name == "posix":  # a rename is durable only once its folder is synced
            for folder in {self.path, *(path.parent for path in paths)}:
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
