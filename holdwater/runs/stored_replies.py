"""A run folder's replies as the input of another run, so that generation is never paid for twice."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from holdwater.errors import InputError, SettingsError, first_line
from holdwater.runs.folder import RunFolder
from holdwater.runs.result import Run
from holdwater.runs.settings import FilePath, TableSettings, full_path
from holdwater.runs.source import Source
from holdwater.scoring.schema import EXPLANATIONS, FAITHFULNESS_FIELDS, SCORES, replies_schema
from holdwater.scoring.settings import ScoringSettings

log = logging.getLogger(__name__)


def run_folder_in(source: Any) -> RunFolder | None:
    paths = source if isinstance(source, list | tuple) else [source]
    named = [RunFolder(path) for path in paths if isinstance(path, str | os.PathLike)]
    folders = [
        each for each in named if (each.work.is_dir() or (each.path / "shards").is_dir()) and each.has_manifest()
    ]
    if folders and len(paths) > 1:
        raise InputError(f"{folders[0].path} is a run folder, and those are scored one at a time")
    return folders[0] if folders else None


def require_apart(source: Any, output: FilePath | None) -> None:
    """An input folder that held the run would be read as a run on resuming, and --overwrite could remove the input."""
    for each in source if isinstance(source, list | tuple) else [source]:
        path = each.path if isinstance(each, Run) else each
        if (
            output is not None
            and isinstance(path, str | os.PathLike)
            and full_path(path).resolve() == full_path(output).resolve()
        ):
            raise SettingsError(f"{full_path(path)} is the input, so --output must be another folder")


@contextmanager
def open_stored_replies(folder: RunFolder, scoring: ScoringSettings, tables: TableSettings) -> Iterator[Source]:
    """Takes the finished shards, and those that were generated but not yet scored."""
    manifest = folder.manifest()
    if tables != TableSettings():
        raise SettingsError("--column and --per-file have no effect on a run folder")
    if "explanations" not in manifest["tables"]:
        raise InputError(f"{folder.path} holds a `{manifest['job']}` run, which has no explanations to score")
    stale = _stale_kinds(manifest["settings"], scoring)
    finished, kept = {record["start"]: record["stop"] for record in folder.records()}, folder.kept_bounds()
    stored = sum(stop - start for start, stop in (kept | finished).items())

    def shards() -> Iterator[pa.Table]:
        for start in sorted(finished | kept):
            try:
                if start in finished:
                    rows = _join(
                        *(pq.read_table(folder.table_path(name, start)) for name in ("scores", "explanations"))
                    )
                else:
                    rows = pq.read_table(folder.kept_path(start, kept[start]))
            except (OSError, pa.ArrowInvalid) as error:
                raise InputError(
                    f"{folder.path}: the shard at row {start} can't be read ({first_line(error)})"
                ) from error
            yield _without_faithfulness(rows, stale)

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in shards():
            nulls = pa.nulls(len(rows), pa.string())
            yield from rows.cast(schema).append_column("place", nulls).append_column("cause", nulls).to_batches()

    count, compares_chains, schema = 0, False, None
    digest = hashlib.sha256(json.dumps([manifest[key] for key in ("input", "settings", "models")]).encode())
    for rows in shards():
        count, schema = count + len(rows), schema or rows.schema.remove_metadata()
        has_probe = pc.greater(pc.list_value_length(rows["replies"]), 1)
        compares_chains |= bool(pc.any(pc.and_(has_probe, pc.equal(rows["kind"], "cot"))).as_py())
        digest.update(json.dumps(pc.struct_field(pc.list_flatten(rows["replies"]), "text").to_pylist()).encode())
    if not count:
        raise InputError(f"{folder.path} holds no replies yet")
    if stored < manifest["rows"]:
        log.warning(f"{folder.path} is unfinished: this scores {stored:,} of its {manifest['rows']:,} rows.")
    yield Source(schema, count, digest.hexdigest(), batches, compares_chains)


def _join(scores: pa.Table, explanations: pa.Table) -> pa.Table:
    carried = [field for field in scores.schema if field.name not in (*SCORES.names, "confidence")]
    by_reply = [field for field in explanations.schema if field.name not in EXPLANATIONS.names]
    schema = replies_schema([*FAITHFULNESS_FIELDS, *carried], by_reply)
    reply = schema.field("replies").type.value_type
    columns = {field.name: explanations[field.name].combine_chunks() for field in reply}
    # Stored steps are the input only where there was no text to read them from.
    columns["steps"] = pc.if_else(columns["text"].is_null(), columns["steps"], None)
    starts = np.flatnonzero(pc.equal(columns["role"], "original").to_numpy(zero_copy_only=False))
    offsets = np.append(starts, len(explanations)).astype(np.int32)
    replies = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(list(columns.values()), list(columns)))
    return pa.table([replies if name == "replies" else scores[name] for name in schema.names], schema=schema)


def _stale_kinds(made_with: dict[str, Any], scoring: ScoringSettings) -> list[str]:
    """Faithfulness needs the generator, so it is carried over, unless it was measured on other steps or words."""
    if made_with["score_text"] != scoring.score_text:
        stale = ["cot", "tokens"]
    else:
        stale = ["tokens"] if made_with["top_k"] != scoring.top_k else []
    if stale and made_with.get("faithfulness"):
        log.warning(f"Faithfulness was measured with other settings, so it is null for {' and '.join(stale)} rows.")
    return stale


def _without_faithfulness(rows: pa.Table, kinds: list[str]) -> pa.Table:
    stale = pc.is_in(rows["kind"], pa.array(kinds, pa.string()))
    for name in (field.name for field in FAITHFULNESS_FIELDS):
        rows = rows.set_column(rows.schema.get_field_index(name), name, pc.if_else(stale, None, rows[name]))
    return rows
