"""Checks what each measure returns, and puts a scored shard into its two tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.errors import SettingsError, first_line
from holdwater.scoring.measure import Measure
from holdwater.scoring.shard import ParsedShard


def add_columns(shard: ParsedShard, measure: Measure, returned: Any) -> None:
    names = [column.name for column in measure.columns]
    if not isinstance(returned, Mapping) or returned.keys() != set(names):
        raise SettingsError(f"the measure {measure.name} must return a dict with the keys {', '.join(names)}")
    for column in measure.columns:
        fault = f"the measure {measure.name} returned, for {column.name},"
        try:
            values = pa.array(returned[column.name], None if pa.types.is_integer(column.type) else column.type)
            values = values.cast(column.type)  # unlike a conversion, this refuses to cut 1.5 to 1
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise SettingsError(f"{fault} something other than {column.type} ({first_line(error)})") from error
        by_reply = "explanations" in column.tables
        wanted, unit = (len(shard.question_of_reply), "replies") if by_reply else (len(shard.rows), "questions")
        if len(values) != wanted:
            raise SettingsError(f"{fault} {len(values):,} values for {wanted:,} {unit}")
        if pa.types.is_floating(column.type) and pc.all(pc.is_finite(values)).as_py() is False:
            raise SettingsError(f"{fault} a NaN or an infinity; use None where there is no value")
        if by_reply:
            shard.explanations[column.name] = values
        if "scores" in column.tables:
            shard.scores[column.name] = values.take(shard.first_replies) if by_reply else values


def tabulate(shard: ParsedShard, schemas: dict[str, pa.Schema]) -> dict[str, pa.Table]:
    rows, owner = shard.rows, shard.question_of_reply
    given = rows["replies"].combine_chunks().flatten()
    explanations = {
        **dict(zip(given.type.names, given.flatten(), strict=True)),
        "id": rows["id"].take(owner),
        "kind": rows["kind"].take(owner),
        "position": _positions(owner, given.field("role")),
        "answer_forced": given.field("answer_forced").fill_null(False),
    }
    scores = {name: rows[name] for name in rows.column_names}
    tables = {
        "scores": table_of(scores | shard.scores, schemas["scores"], len(rows)),
        "explanations": table_of(explanations | shard.explanations, schemas["explanations"], len(given)),
    }
    for name, table in (("questions", tables["scores"]), ("explanations", tables["explanations"])):
        shard.meter.count(name, len(table))
        for status in table["status"].value_counts().to_pylist():
            shard.meter.count(f"{name}_{status['values']}", status["counts"])
    return tables


def table_of(columns: Mapping[str, Any], schema: pa.Schema, length: int) -> pa.Table:
    """The schema's columns. One that is not among `columns` is null."""
    return pa.table([columns.get(field.name, pa.nulls(length, field.type)) for field in schema], schema=schema)


def _positions(owner: np.ndarray, roles: pa.Array) -> np.ndarray:
    """Each reply's place, from 0, among its question's replies of the same role."""
    keys = owner * len(owner) + roles.dictionary_encode().indices.to_numpy()
    order = np.argsort(keys, kind="stable")
    positions = np.empty(len(keys), np.int32)
    positions[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return positions
