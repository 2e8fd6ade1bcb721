"""Cuts the input into shards, whose bounds depend on nothing but the input and the settings."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from holdwater.runs.job import Shard
from holdwater.runs.source import REJECTS, Source


def shard_bounds(rows: int, size: int, share: tuple[int, int], begun: Mapping[int, int]) -> list[tuple[int, int]]:
    """The bounds of this part's shards, finished or not. `begun` gives the stop of each that has stored work.

    A --limit can end a run inside a shard. A larger one leaves that piece as it is, and adds the rest as another.
    """
    index, count = share
    bounds, pieces = [], sorted(start for start in begun if start % size)
    for first in range(index * size, rows, count * size):
        start, end = first, min(first + size, rows)
        while start < end:
            # Where an earlier piece is done again, it must stop at the next.
            stop = min([end, *(piece for piece in pieces if piece > start)])
            bounds.append((start, begun.get(start, stop)))
            start = bounds[-1][1]
    return bounds


def read_shards(source: Source, bounds: list[tuple[int, int]]) -> Iterator[Shard]:
    batches = source.batches()
    batch, batch_start, batch_stop = None, 0, 0
    for start, stop in bounds:
        pieces, at = [], start
        while at < stop:
            while batch is None or batch_stop <= at:
                batch = next(batches)
                batch_start, batch_stop = batch_stop, batch_stop + len(batch)
            pieces.append(batch.slice(at - batch_start, stop - at))
            at += len(pieces[-1])
        yield _shard(start, stop, pa.Table.from_batches(pieces), source.schema)


def _shard(start: int, stop: int, rows: pa.Table, schema: pa.Schema) -> Shard:
    readable, broken = rows.filter(rows["cause"].is_null()), rows.filter(rows["cause"].is_valid())
    ids = broken["id"] if "id" in schema.names else pa.nulls(len(broken), pa.string())
    rejects = pa.table([broken["place"], ids, broken["cause"]], schema=REJECTS)
    # Concatenating copies. A slice would drag its whole batch along to a worker.
    columns = [pa.concat_arrays(readable[field.name].chunks or [pa.array([], field.type)]) for field in schema]
    return Shard(start, stop, pa.table(columns, schema=schema), rejects)
