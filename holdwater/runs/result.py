"""A run's results, in a folder or in memory."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from holdwater.errors import RunFolderError, first_line
from holdwater.paths import FilePath
from holdwater.runs.folder import RunFolder, describe_damage
from holdwater.runs.records import total

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

log = logging.getLogger(__name__)


class Run:
    """The shards that were finished when it was opened, in the input's order. Get one from a job or from `open_run`."""

    def __init__(
        self, manifest: dict[str, Any], stats: dict[str, Any], open_table: Callable[[str], "Dataset"], path: Path | None
    ) -> None:
        self.manifest = manifest
        self.stats = stats
        self.path = path
        """None for a run in memory."""
        self.profile: dict[str, Any] | None = None
        """Set by a job that was given `profile=True`."""
        self._open_table = open_table

    def dataset(self, name: str) -> "Dataset":
        """A table to scan, for runs too large to load."""
        if name not in self.manifest["tables"]:
            tables = ", ".join(self.manifest["tables"])
            raise RunFolderError(f"a `{self.manifest['job']}` run has no table {name!r}; it has {tables}")
        return self._open_table(name)

    def table(self, name: str) -> pa.Table:
        try:
            return self.dataset(name).to_table()
        except (OSError, pa.ArrowInvalid) as error:
            raise RunFolderError(f"a file of {self.path}/{name} is damaged: {first_line(error)}") from error

    @property
    def scores(self) -> pa.Table:
        return self.table("scores")

    @property
    def explanations(self) -> pa.Table:
        return self.table("explanations")

    @property
    def scenes(self) -> pa.Table:
        return self.table("scenes")

    @property
    def importance(self) -> pa.Table:
        return self.table("importance")

    @property
    def grades(self) -> pa.Table:
        return self.table("grades")

    @property
    def rejects(self) -> pa.Table:
        return self.table("rejects")

    def __repr__(self) -> str:
        return f"<holdwater {self.manifest['job']} run of {self.stats['rows']:,} rows in {self.path or 'memory'}>"


def open_run(path: FilePath) -> Run:
    """Opens a run folder, finished or still going. Of a damaged folder, the tables that are whole can be read."""
    folder = RunFolder(path)
    manifest = folder.manifest()
    try:
        records, damage = folder.records(), folder.damage(manifest["tables"])
    except OSError as error:
        raise RunFolderError(f"a file of {folder.path} can't be read: {first_line(error)}") from error
    if damage:
        log.warning(f"{describe_damage(damage)}. The command that made the run repairs it.")

    @cache
    def open_table(name: str) -> "Dataset":
        import pyarrow.dataset

        files = [folder.table_path(name, record["start"]) for record in records]
        for record, file in zip(records, files, strict=True):
            if file in damage.get(record["start"], ()) or folder.has_changed(file, record):
                raise RunFolderError(f"{file} is missing or damaged; the command that made the run repairs it")
        return pyarrow.dataset.dataset(list(map(str, files)), format="parquet")

    return Run(manifest, total(records, manifest["rows"], bool(damage)), open_table, folder.path)
