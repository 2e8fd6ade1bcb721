"""The files of a run folder. docs/run-folder.md is the format's definition.

A shard is finished when its record is in `shards/`. The record goes there last, once everything else is on disk.
"""

import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from holdwater.errors import RunFolderError, first_line
from holdwater.paths import FilePath, full_path
from holdwater.runs.manifest import FORMAT_VERSION
from holdwater.runs.records import ShardRecord, read_record
from holdwater.runs.released import upgraded_manifest

log = logging.getLogger(__name__)

_SHARD_NAME = "[0-9]" * 12
_MANIFEST_START = b'{\n  "format_version": 1,\n  "job"'
_ENDINGS = {".parquet": b"PAR1", ".png": b"IEND\xaeB`\x82", ".csv": b"\n"}


def describe_damage(damage: dict[int, list[Path]]) -> str:
    first, *others = (path for paths in damage.values() for path in paths)
    return f"{first} is missing or damaged" + (f", like {len(others):,} more of the run's files" if others else "")


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = full_path(path)
        self.work = self.path / ".work"

    def has_manifest(self) -> bool:
        return (self.path / "manifest.json").exists()

    def manifest(self) -> dict[str, Any]:
        if not self.has_manifest():
            raise RunFolderError(f"{self.path} is not a run folder: it has no manifest.json")
        try:
            manifest = json.loads((self.path / "manifest.json").read_bytes())
        except (OSError, ValueError) as error:
            advice = "; --overwrite starts the run anew" if self.has_lost_manifest() else ""
            raise RunFolderError(f"{self.path}/manifest.json can't be read: {first_line(error)}{advice}") from error
        if not isinstance(manifest, dict) or not {"format_version", "job", "tables"} <= manifest.keys():
            raise RunFolderError(f"{self.path} is not a run folder: its manifest.json was not written by holdwater")
        if manifest["format_version"] != FORMAT_VERSION:
            raise RunFolderError(
                f"{self.path} has format version {manifest['format_version']}, and this holdwater reads version "
                f"{FORMAT_VERSION}; upgrade holdwater"
            )
        return upgraded_manifest(manifest)

    def has_lost_manifest(self) -> bool:
        """Whether the manifest is gone or garbled, in a folder that shows it was a run's and is not the user's own."""
        content = b""
        with suppress(OSError, ValueError):
            content = (self.path / "manifest.json").read_bytes()
            json.loads(content)
            return False
        return content.startswith(_MANIFEST_START) or bool(self.records()) or self._has_kept_text()

    def records(self) -> list[ShardRecord]:
        """Those that can be read. `damage` names the others."""
        return [record for path in self._record_paths() if (record := read_record(path))]

    def damage(self, tables: list[str], thorough: bool = False) -> dict[int, list[Path]]:
        """By a shard's start, its files that are missing or cut short. Only a `thorough` look reads all their bytes."""
        found = {}
        for path in self._record_paths():
            start, record = int(path.stem), read_record(path)
            if record is None:
                found[start] = [path]
            elif broken := [
                file
                for file in self._files_of(record, tables)
                if not self._is_whole(file, record) or (thorough and self.has_changed(file, record))
            ]:
                found[start] = broken
        return found

    def has_changed(self, path: Path, record: ShardRecord) -> bool:
        """The records of earlier releases have no checksums."""
        recorded = record.get("checksums", {}).get(self._name(path))
        return recorded is not None and recorded != zlib.crc32(path.read_bytes())

    def discard(self, start: int, damaged: list[Path]) -> None:
        """Makes a shard unfinished again."""
        self._remove([self.path / "stats.json", self._record_path(start), *damaged])

    def is_finished(self, start: int) -> bool:
        return self._record_path(start).exists()

    def table_path(self, table: str, start: int) -> Path:
        return self.path / table / f"{start:012}.parquet"

    def kept_bounds(self) -> dict[int, int]:
        """The start and stop of each shard that has a kept table."""
        names = (re.fullmatch(r"(\d{12})-(\d{12})\.parquet", path.name) for path in self.path.glob("generated/*"))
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

    def load_kept(self, start: int, stop: int) -> tuple[pa.Table, ShardRecord] | None:
        path = self.kept_path(start, stop)
        if not path.exists():
            return None
        try:
            table = pq.read_table(path, page_checksum_verification=True)
            return table.replace_schema_metadata(), json.loads((table.schema.metadata or {})[b"record"])
        except (OSError, ValueError, KeyError):
            log.warning(f"{path} is damaged, so its text is generated again.")
            return None

    def keep(self, table: pa.Table, record: ShardRecord) -> None:
        table = table.replace_schema_metadata({"record": json.dumps(record)})
        with self.writing():
            self._publish([self._draft_table(self.kept_path(record["start"], record["stop"]), table)])

    def draft(self, start: int, tables: dict[str, pa.Table], files: dict[str, bytes]) -> None:
        with self.writing():
            for name, table in tables.items():
                self._draft_table(self.table_path(name, start), table)
            for name, content in files.items():
                self._draft_bytes(self.path / name, content)

    def commit(self, record: ShardRecord, tables: Iterable[str]) -> None:
        """Publishes a drafted shard."""
        files, kept = self._files_of(record, tables), self.kept_path(record["start"], record["stop"])
        with self.writing():
            drafts = {self._name(file): self._draft_path(file) for file in files}
            record["sizes"] = {name: draft.stat().st_size for name, draft in drafts.items()}
            record["checksums"] = {name: zlib.crc32(draft.read_bytes()) for name, draft in drafts.items()}
            if kept.exists():
                record["generation"] = json.loads(pq.read_schema(kept).metadata[b"record"])
            # Drafted before any file is published, so that --overwrite can find the files of a half-published shard.
            last = self._draft_bytes(self._record_path(record["start"]), json.dumps(record).encode())
            self._publish(files)
            self._publish([last])
            kept.unlink(missing_ok=True)

    def write_json(self, name: str, content: Any, indent: int | None = 2) -> None:
        with self.writing():
            self._publish([self._draft_bytes(self.path / name, json.dumps(content, indent=indent).encode() + b"\n")])

    def shard_files(self, tables: Iterable[str]) -> list[Path]:
        return [path for table in tables for path in (self.path / table).glob(f"{_SHARD_NAME}.parquet")]

    def clear(self, tables: Iterable[str], keeping_text: bool = False) -> None:
        """Removes what runs wrote here, and nothing else. Records go first, so none outlasts its files."""
        with self.writing():
            drafts = self._draft_path(self._record_path(0)).parent
            drafts.mkdir(parents=True, exist_ok=True)
            for path in self._record_paths():
                path.replace(drafts / path.name)
            written = self.shard_files(tables)
            written += [] if keeping_text else [self.kept_path(*bounds) for bounds in self.kept_bounds().items()]
            for record in filter(None, map(read_record, drafts.iterdir())):
                written += [self.path / name for name in (*record["files"], *record.get("sizes", ()))]
            written += [self.path / "stats.json", *self.path.glob("profile/*-[0-9]*-of-[0-9]*.json")]
            self._remove(written)
            for folder in {path.parent for path in written} - {self.path}:
                with suppress(OSError):  # it holds a file of the user's
                    folder.rmdir()
            shutil.rmtree(self.work / "drafts")

    def tidy(self, tables: Iterable[str]) -> None:
        """Removes what a complete run no longer needs."""
        self._remove(path for path in self.shard_files(tables) if not self.is_finished(int(path.stem)))
        shutil.rmtree(self.work / "drafts", ignore_errors=True)
        self._remove(self.kept_path(*bounds) for bounds in self.kept_bounds().items())
        self._remove(self.work.glob(f"{_SHARD_NAME}.lock"))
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

    def _has_kept_text(self) -> bool:
        """A file's name proves nothing, but the record inside it does."""
        for bounds in self.kept_bounds().items():
            with suppress(OSError, ValueError):
                if b"record" in (pq.read_schema(self.kept_path(*bounds)).metadata or {}):
                    return True
        return False

    def _record_path(self, start: int) -> Path:
        return self.path / "shards" / f"{start:012}.json"

    def _record_paths(self) -> list[Path]:
        return sorted(self.path.glob(f"shards/{_SHARD_NAME}.json"))

    def _files_of(self, record: ShardRecord, tables: Iterable[str]) -> list[Path]:
        shards = [self.table_path(name, record["start"]) for name in tables]
        return [*shards, *(self.path / name for name in record["files"])]

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _is_whole(self, path: Path, record: ShardRecord) -> bool:
        """Older records have no sizes, but a file that is cut short also lacks its format's last bytes."""
        ending = _ENDINGS.get(path.suffix, b"")
        try:
            with path.open("rb", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - len(ending), 0))
                return file.read() == ending and size == record.get("sizes", {}).get(self._name(path), size)
        except (FileNotFoundError, NotADirectoryError):
            return False

    def _remove(self, paths: Iterable[Path]) -> None:
        """The names in a record come from a file, so one may point outside the folder."""
        for path in paths:
            if path.parent.resolve().is_relative_to(self.path.resolve()):
                path.unlink(missing_ok=True)

    def _draft_path(self, path: Path) -> Path:
        return self.work / "drafts" / self._name(path)

    def _draft_table(self, path: Path, table: pa.Table) -> Path:
        return self._draft(path, lambda file: pq.write_table(table, file, compression="zstd", write_page_checksum=True))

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
