"""Checks a statistic's columns, and runs it for each group and score."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import holds_numbers, score_columns
from holdwater.errors import InputError, SettingsError, first_line

Names = str | Sequence[str] | None
Row = dict[str, Any]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def as_table(data: Any) -> pa.Table:
    try:
        return data if isinstance(data, pa.Table) else pa.table(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a table such as run.scores, or a DataFrame: {first_line(error)}") from error


def require_columns(schema: pa.Schema, names: Iterable[str], owner: str = "the table") -> None:
    for name in names:
        if name not in schema.names:
            raise SettingsError(f"{owner} has no column {name!r}; it has {', '.join(schema.names)}")
        if pa.types.is_nested(schema.field(name).type):
            raise SettingsError(f"the column {name!r} holds lists, not single values")


def numbers(table: pa.Table, name: str) -> np.ndarray:
    """With NaN for null."""
    require_columns(table.schema, [name])
    if not holds_numbers(kind := table[name].type):
        raise SettingsError(f"the column {name!r} holds {kind}, not numbers")
    return table[name].cast(pa.float64(), safe=False).to_numpy()


def labels(table: pa.Table, name: str) -> np.ndarray:
    values = numbers(table, name)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise SettingsError(f"the label {name!r} must hold true and false, or 1 and 0")
    return values


def group(table: pa.Table, by: Names) -> tuple[pa.Table, np.ndarray]:
    """The distinct keys in order of appearance, and each row's place among them. Null is a key like any other.

    Chains and ranked words are scored on different scales, so `kind` always groups where the table has it.
    """
    names = listed([*listed(by), *(["kind"] if "kind" in table.column_names else [])])
    require_columns(table.schema, names)
    codes = np.zeros(len(table), np.int64)
    for name in names:
        codes = _codes(pa.chunked_array([codes * len(table) + _codes(table[name])]))
    return table.select(names).take(np.unique(codes, return_index=True)[1]), codes


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int64)
    return pc.index_in(column, pc.unique(column)).to_numpy().astype(np.int64)


def members(codes: np.ndarray) -> list[np.ndarray]:
    """The rows of each group."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def with_keys(keys: pa.Table, owners: list[int], results: pa.Table) -> pa.Table:
    """Puts its group's keys before each result. A key that is named like a result gets the prefix `input_`."""
    own = keys.take(pa.array(owners, pa.int64()))
    names = [f"input_{name}" if name in results.column_names else name for name in own.column_names]
    return pa.table([*own.columns, *results.columns], names=[*names, *results.column_names])


def for_each_score(
    table: pa.Table,
    scores: Names,
    by: Names,
    paired: np.ndarray | None,
    compute: Callable[[np.ndarray, np.ndarray], Iterable[Row]],
    columns: dict[str, pa.DataType],
) -> pa.Table:
    """Calls `compute` with a group's values of a score and of `paired`, for the rows that have both."""
    chosen = listed(scores) or list(score_columns(table.schema))
    if not chosen:
        raise SettingsError("the table has none of holdwater's scores; name the columns with `scores`")
    values = {name: numbers(table, name) for name in chosen}
    paired = np.zeros(len(table)) if paired is None else paired
    keys, codes = group(table, by)
    owners, results = [], []
    for owner, rows in enumerate(members(codes)):
        for name, column in values.items():
            known = rows[np.isfinite(column[rows]) & np.isfinite(paired[rows])]
            for result in compute(column[known], paired[known]) if len(known) else ():
                owners.append(owner)
                results.append({"score": name} | result)
    return with_keys(keys, owners, pa.Table.from_pylist(results, pa.schema({"score": pa.string()} | columns)))


def counts_and_reals(counts: str, reals: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(counts.split(), pa.int64()) | dict.fromkeys(reals.split(), pa.float64())
