"""Turns finished shards back into unfinished ones, and saves what it can of their generated text.

That is done to damaged shards, and to all those of an unfinished folder that another release began.
"""

import logging
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from holdwater.dialogue.script import SPOKEN
from holdwater.meter import Meter
from holdwater.runs.folder import RunFolder, describe_damage
from holdwater.runs.manifest import release_of
from holdwater.runs.records import ShardRecord, record_of
from holdwater.runs.stored_replies import joined_replies
from holdwater.wording import counted

log = logging.getLogger(__name__)

_TABLE_OF_GENERATED_TEXT = {"run": "explanations", "narrate": "grades"}


def heal(folder: RunFolder) -> None:
    manifest, records = folder.manifest(), folder.records()
    damage = folder.damage(manifest["tables"], thorough=True)
    if damage:
        log.warning(f"{describe_damage(damage)}, so {counted(len(damage), 'shards')} will be done again.")
    for start, paths in damage.items():
        folder.discard(start, paths)
    _save_text(folder, records, {record["start"] for record in folder.records()})


def renew(folder: RunFolder, wanted: dict[str, Any]) -> None:
    """Releases read replies differently, so their scores must not share a folder. It may be stopped at any point."""
    stored = folder.manifest()
    text = "Its generated text is kept, and its" if stored["job"] in _TABLE_OF_GENERATED_TEXT else "Its"
    log.warning(f"{folder.path} was begun by holdwater {release_of(stored)}. {text} scores are made again.")
    _save_text(folder, folder.records(), finished=set())
    folder.clear(stored["tables"], keeping_text=True)
    folder.write_json("manifest.json", wanted)


def _save_text(folder: RunFolder, records: list[ShardRecord], finished: set[int]) -> None:
    """Puts it back into generated/, so that it only needs scoring, or else sets it aside."""
    manifest, by_start = folder.manifest(), {record["start"]: record for record in records}
    if table := _TABLE_OF_GENERATED_TEXT.get(manifest["job"]):
        safe = finished | folder.kept_bounds().keys()
        for path in folder.shard_files([table]):
            if (start := int(path.stem)) not in safe and not _keep(folder, manifest, start, by_start.get(start)):
                _set_aside(folder, path)


def _keep(folder: RunFolder, manifest: dict[str, Any], start: int, record: ShardRecord | None) -> bool:
    """False if the shard's tables can't tell what was generated."""

    def read(name: str) -> pa.Table:
        return pq.read_table(folder.table_path(name, start), page_checksum_verification=True)

    try:
        if manifest["job"] == "run":
            text, row = joined_replies(manifest, read("scores"), read("explanations")), "id"
        else:
            text, row = (
                _dialogues(read("grades"), read("stability") if "stability" in manifest["tables"] else None),
                "scene",
            )
        stop = record["stop"] if record else start + len(text[row].unique()) + len(read("rejects"))
    except (OSError, ValueError, KeyError):
        return False
    if stop > manifest["rows"]:
        return False
    folder.keep(text, (record and record.get("generation")) or record_of(start, stop, Meter()))
    return True


def _dialogues(grades: pa.Table, stability: pa.Table | None) -> pa.Table:
    rows = []
    for scene, (_, answers) in enumerate(groupby(grades.to_pylist(), key=lambda row: row["dialogue"])):
        samples = [] if stability is None else stability["samples"][scene].as_py()
        rows += [answer | {"scene": scene, "is_sample": False} for answer in answers]
        rows += [{"scene": scene, "position": 0, "is_sample": True, "answer": sample} for sample in samples]
    return pa.Table.from_pylist(rows, SPOKEN)


def _set_aside(folder: RunFolder, path: Path) -> None:
    """A model may not write the same text twice."""
    aside = folder.path / "superseded" / f"{path.stem}-{time.strftime('%y%m%d%H%M%S')}.parquet"
    with suppress(FileExistsError):
        aside.parent.mkdir()
        log.warning(f"Some text must be generated again. What it replaces is moved to {aside.parent}.")
    path.replace(aside)
