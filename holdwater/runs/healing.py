"""Turns a folder's damaged shards back into unfinished ones, and saves what it can of their generated text."""

import logging
import time
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from holdwater.meter import Meter
from holdwater.runs.folder import RunFolder, describe_damage
from holdwater.runs.records import ShardRecord, record_of
from holdwater.runs.released import contents_of
from holdwater.runs.stored_replies import joined_replies
from holdwater.wording import counted

log = logging.getLogger(__name__)

_TABLE_OF_GENERATED_TEXT = {"run": "explanations", "narrate": "grades"}


def heal(folder: RunFolder) -> None:
    manifest = folder.manifest()
    records = {record["start"]: record for record in folder.records()}
    damage = folder.damage(manifest["tables"])
    if damage:
        log.warning(f"{describe_damage(damage)}, so {counted(len(damage), 'shards')} will be done again.")
    for start, paths in damage.items():
        folder.discard(start, paths)
    if table := _TABLE_OF_GENERATED_TEXT.get(manifest["job"]):
        kept = folder.kept_bounds()
        for path in folder.shard_files([table]):
            start = int(path.stem)
            if start in kept or folder.is_finished(start):
                continue
            if manifest["job"] != "run" or not _keep_replies(folder, start, records.get(start), manifest["rows"]):
                _set_aside(folder, path)


def _keep_replies(folder: RunFolder, start: int, record: ShardRecord | None, rows: int) -> bool:
    """Puts a shard's replies back into generated/, so that it only needs scoring. False if its tables can't tell."""
    try:
        tables = (pq.read_table(folder.table_path(name, start)) for name in ("scores", "explanations"))
        replies = joined_replies(contents_of(folder.manifest()), *tables)
        if record is None:
            rejects = pq.read_metadata(folder.table_path("rejects", start)).num_rows
        stop = record["stop"] if record else start + len(replies["id"].unique()) + rejects
    except (OSError, ValueError, KeyError):
        return False
    if stop > rows:
        return False
    folder.keep(replies, (record and record.get("generation")) or record_of(start, stop, Meter()))
    return True


def _set_aside(folder: RunFolder, path: Path) -> None:
    """A model may not write the same text twice."""
    aside = folder.path / "superseded" / f"{path.stem}-{time.strftime('%y%m%d%H%M%S')}.parquet"
    with suppress(FileExistsError):
        aside.parent.mkdir()
        log.warning(f"Some text must be generated again. What it replaces is moved to {aside.parent}.")
    path.replace(aside)
