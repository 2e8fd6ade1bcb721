"""Cuts the input into shards.

`--shard-size` cuts it into blocks that depend on nothing else, and parts share those out. Inside a block, a shard
may end early: at a --limit, where its memory is full, or where a slow device should save its work (see worker.py).
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa

from holdwater.inputs import REJECTS, Source
from holdwater.runs.job import Shard


def shard_bounds(rows: int, size: int, share: tuple[int, int], begun: Mapping[int, int]) -> list[tuple[int, int]]:
    """The bounds of this part's shards, finished or not. `begun` gives the stop of each that has stored work."""
    index, count = share
    bounds, starts = [], [*sorted(begun), rows]
    for first in range(index * size, rows, count * size):
        start, end = first, min(first + size, rows)
        while start < end:
            # Where an earlier shard is done again, it must stop at the next.
            stop = min(end, starts[bisect_right(starts, start)])
            bounds.append((start, begun.get(start, stop)))
            start = bounds[-1][1]
    return bounds


def read_shards(
    source: Source,
    bounds: list[tuple[int, int]],
    room_for: Callable[[pa.RecordBatch], np.ndarray] = lambda batch: np.zeros(len(batch)),
    whole: Collection[int] = (),
) -> Iterator[Shard]:
    """Cuts again where a shard is full, but for those whose start is in `whole`."""
    batches = source.batches()
    batch_start, batch_stop = 0, 0
    for start, stop in bounds:
        slices, at, filled = [], start, 0.0
        while at < stop:
            if batch_stop <= at:
                while batch_stop <= at:
                    batch = next(batches)
                    batch_start, batch_stop = batch_stop, batch_stop + len(batch)
                room = room_for(batch)
            fills = filled + np.cumsum(room[at - batch_start : stop - batch_start])
            fitting = len(fills) if start in whole else int(np.searchsorted(fills, 1, side="right"))
            if count := max(fitting, int(at == start)):  # a row that is too large for any shard gets its own
                slices.append(batch.slice(at - batch_start, count))
                at, filled = at + count, fills[count - 1]
            if at == stop or fitting < len(fills):
                yield _shard(start, at, pa.Table.from_batches(slices), source.schema)
                slices, start, filled = [], at, 0.0


def _shard(start: int, stop: int, rows: pa.Table, schema: pa.Schema) -> Shard:
    readable, broken = rows.filter(rows["cause"].is_null()), rows.filter(rows["cause"].is_valid())
    ids = broken["id"] if "id" in schema.names else pa.nulls(len(broken), pa.string())
    rejects = pa.table([broken["place"], ids, broken["cause"]], schema=REJECTS)
    # Concatenating copies. A slice would drag its whole batch along to a worker.
    columns = [pa.concat_arrays(readable[field.name].chunks or [pa.array([], field.type)]) for field in schema]
    return Shard(start, stop, pa.table(columns, schema=schema), rejects, rows["cause"].is_null().to_numpy())
