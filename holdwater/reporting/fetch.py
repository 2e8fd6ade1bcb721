"""Reads the few rows whose texts and pictures go on the page, and keeps those within the page's size."""

import json
import math
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.runs.result import Run

Row = dict[str, Any]


def rows_with(
    run: Run, table: str, key: str, values: Collection[str], columns: list[str], shards: Collection[int] | None = None
) -> Iterator[Row]:
    """In stored order. Unless the `shards` that hold them are given, each one's keys are read to find out."""
    wanted = pc.field(key).isin(pa.array(list(values), pa.string()))
    for number, shard in enumerate(run.dataset(table).get_fragments()):
        if shard.count_rows(filter=wanted) if shards is None else number in shards:
            for batch in shard.to_batches(columns=columns, filter=wanted, batch_size=128, batch_readahead=1):
                yield from batch.to_pylist()


def in_turns(lists: Iterable[Iterable[Any]]) -> list[Any]:
    """The first of each list, then the second of each, and so on."""
    return [item for turn in zip_longest(*lists) for item in turn if item]


def embedded(data: Any) -> str:
    """JSON that can stand inside a script element: with no `<`, nothing in it can close one."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def finite(value: float | None) -> float | None:
    return round(float(value), 9) if value is not None and math.isfinite(value) else None


def size_of(data: Any) -> int:
    return len(embedded(data).encode())


def within(budget: int, items: Iterable[Row]) -> list[Row]:
    """As many of the first as fit into so many bytes."""
    kept = []
    for item in items:
        budget -= size_of(item)
        if budget < 0:
            break
        kept.append(item)
    return kept
