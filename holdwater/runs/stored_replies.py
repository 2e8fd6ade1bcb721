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
from holdwater.inputs import Source
from holdwater.paths import FilePath, full_path
from holdwater.runs.folder import RunFolder
from holdwater.runs.result import Run, open_run
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.schema import CONTEXT, CORE_SCHEMAS, OPTIONAL_FIELDS, renamed_apart, replies_schema
from holdwater.scoring.settings import ScoringSettings
from holdwater.scoring.tabulate import table_of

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


def stored_run(source: Any) -> Run | None:
    """The run that `source` is or names. A folder is opened anew, as it may have grown."""
    if isinstance(source, Run) and source.path is None:
        return source
    paths = source if isinstance(source, list | tuple) else [source]
    folder = run_folder_in([each.path if isinstance(each, Run) else each for each in paths])
    return open_run(folder.path) if folder else None


@contextmanager
def open_stored_replies(run: Run, scoring: ScoringSettings) -> Iterator[Source]:
    """Takes the finished shards, and those that were generated but not yet scored.

    The columns that needed the generator come along, with their descriptions. Other measures' are left behind.
    """
    manifest, where = run.manifest, run.path or "the run"
    if "explanations" not in manifest["tables"]:
        raise InputError(f"{where} holds a `{manifest['job']}` run, which has no explanations to score")
    stale = _stale_kinds(manifest["settings"], scoring, bool(manifest["generated"]))
    folder = run.path and RunFolder(run.path)
    finished = {record["start"]: record["stop"] for record in folder.records()} if folder else {0: manifest["rows"]}
    kept = folder.kept_bounds() if folder else {}
    stored = sum(stop - start for start, stop in (kept | finished).items())

    def read(start: int) -> pa.Table:
        if not folder:
            return joined_replies(manifest, run.scores, run.explanations)
        if start in finished:
            return joined_replies(manifest, *(pq.read_table(folder.table_path(name, start)) for name in CORE_SCHEMAS))
        rows = pq.read_table(folder.kept_path(start, kept[start]))
        at, replies = rows.schema.get_field_index("replies"), replies_schema().field("replies")
        rows = rows.set_column(at, replies, rows["replies"].cast(replies.type))  # an older one has fewer fields
        return with_optional_fields(rows)

    def shards() -> Iterator[pa.Table]:
        for start in sorted(finished | kept):
            try:
                yield _with_generated(read(start), manifest["generated"], stale)
            except (OSError, pa.ArrowInvalid) as error:
                raise InputError(f"{where}: the shard at row {start} can't be read ({first_line(error)})") from error

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in shards():
            nulls = pa.nulls(len(rows), pa.string())
            rows = table_of(_by_name(rows), schema, len(rows))
            yield from rows.append_column("place", nulls).append_column("cause", nulls).to_batches()

    count, compares_chains, schema = 0, False, None
    digest = hashlib.sha256(json.dumps([manifest[key] for key in ("input", "settings", "models")]).encode())
    for rows in shards():
        count, schema = count + len(rows), schema or rows.schema.remove_metadata()
        has_probe = pc.greater(pc.list_value_length(rows["replies"]), 1)
        compares_chains |= bool(pc.any(pc.and_(has_probe, pc.equal(rows["kind"], "cot"))).as_py())
        digest.update(json.dumps(pc.struct_field(pc.list_flatten(rows["replies"]), "text").to_pylist()).encode())
    if not count:
        raise InputError(f"{where} holds no replies yet")
    if stored < manifest["rows"]:
        log.warning(f"{where} is unfinished: this scores {stored:,} of its {manifest['rows']:,} rows.")
    yield Source(schema, count, digest.hexdigest(), batches, compares_chains)


def _by_name(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def joined_replies(manifest: dict[str, Any], scores: pa.Table, explanations: pa.Table) -> pa.Table:
    ours = manifest["columns"]
    carried = [field for field in scores.schema if field.name not in {*ours["scores"]} - {*manifest["generated"]}]
    theirs = [field for field in explanations.schema if field.name not in ours["explanations"]]
    # An older run may carry a column under a name that has since become ours.
    taken = [field.name for field in theirs if field.type != OPTIONAL_FIELDS.get(field.name, field).type]
    by_reply = renamed_apart(theirs, [*CORE_SCHEMAS["explanations"].names, *taken])
    explanations = explanations.rename_columns({old.name: new.name for old, new in zip(theirs, by_reply, strict=True)})
    schema = replies_schema(carried, by_reply)
    reply = schema.field("replies").type.value_type
    given = table_of(_by_name(explanations), pa.schema(reply), len(explanations))
    columns = {name: column.combine_chunks() for name, column in _by_name(given).items()}
    # Stored steps are the input only where there was no text to read them from.
    columns["steps"] = pc.if_else(columns["text"].is_null(), columns["steps"], None)
    starts = np.flatnonzero(pc.equal(columns["role"], "original").to_numpy(zero_copy_only=False))
    offsets = np.append(starts, len(explanations)).astype(np.int32)
    replies = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(list(columns.values()), list(columns)))
    rows = pa.table([replies if name == "replies" else scores[name] for name in schema.names], schema=schema)
    return with_optional_fields(rows)


def with_optional_fields(rows: pa.Table) -> pa.Table:
    """An older run carried these names as plain columns. A `context` of text becomes one passage."""
    if "context" in rows.column_names and rows.field("context").type == pa.string():
        passages = pa.array([[text] if text else None for text in rows["context"].to_pylist()], CONTEXT.type)
        rows = rows.set_column(rows.schema.get_field_index("context"), CONTEXT, passages)
    taken = [field.name for field in rows.schema if field.type != OPTIONAL_FIELDS.get(field.name, field).type]
    return rows.rename_columns([field.name for field in renamed_apart(rows.schema, taken)]) if taken else rows


def _stale_kinds(made_with: dict[str, Any], scoring: ScoringSettings, has_generated: bool) -> list[str]:
    """The kinds whose tests with the generator were made on other steps or words than these settings give."""
    if (made_with["score_text"], made_with.get("steps", "sentence")) != (scoring.score_text, scoring.steps):
        stale = ["cot", "tokens"]
    else:
        stale = ["tokens"] if made_with.get("top_k", scoring.top_k) != scoring.top_k else []
    if stale and has_generated:
        log.warning(f"Faithfulness was measured with other settings, so it is null for {' and '.join(stale)} rows.")
    return stale


def _with_generated(rows: pa.Table, names: list[str], stale_kinds: list[str]) -> pa.Table:
    """The first release stored no descriptions, so its columns get today's."""
    described = {column.name: column.field() for measure in MEASURES for column in measure.columns}
    stale = pc.is_in(rows["kind"], pa.array(stale_kinds, pa.string()))
    for name in (name for name in names if name in rows.column_names):
        field = rows.field(name) if rows.field(name).metadata else described[name]
        rows = rows.set_column(rows.schema.get_field_index(name), field, pc.if_else(stale, None, rows[name]))
    return rows
