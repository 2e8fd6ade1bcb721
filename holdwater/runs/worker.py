"""Takes one shard from prepared rows to stored tables. One that is too much work is done as several shorter ones."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.meter import Meter
from holdwater.runs.folder import RunFolder
from holdwater.runs.job import Job, Prepare, Shard, Work
from holdwater.runs.progress import Forecast
from holdwater.runs.records import record_of


class Outcome(NamedTuple):
    start: int
    stop: int
    work: float
    meter: Meter
    tables: dict[str, pa.Table] | None = None
    """Only for a run that has no folder."""


def prepare_shard(prepare: Prepare | None, rows: pa.Table, meter: Meter) -> tuple[Any, Meter]:
    return prepare(rows, meter) if prepare else None, meter


def finish_shard(
    job: Job, folder: RunFolder | None, shard: Shard, prepared: Any, meter: Meter, forecast: Forecast | None = None
) -> Iterator[Outcome]:
    cost, forecast = job.cost(shard.rows, prepared), forecast or Forecast(0, 0)
    work = np.zeros(len(shard.readable))
    work[shard.readable] = cost.work
    forecast.weigh(len(work), work.sum(), cost.per_count)
    start = shard.start
    while start < shard.stop:
        ahead, tables = work[start - shard.start :], None
        with folder.working_on(start) if folder else nullcontext():
            # Ray sends a shard again if its worker died, perhaps after storing some of it.
            if not (stop := folder and _finished_stop(folder, start)):
                stop = (folder and folder.kept_bounds().get(start)) or start + job.rows_at_once(ahead, meter)
                piece = shard.between(start, stop)
                if piece is not shard:
                    meter.counts.clear()  # they are of the whole shard
                    prepared, meter = prepare_shard(job.prepare, piece.rows, meter)
                meter.on_count = forecast.count
                forecast.begin(ahead[: stop - start].sum())
                tables = _finish_piece(job, folder, piece, prepared, meter)
                job.took(ahead[: stop - start], meter)
        yield Outcome(start, stop, ahead[: stop - start].sum(), meter, tables)
        start, meter = stop, Meter()


def _finished_stop(folder: RunFolder, start: int) -> int | None:
    is_finished = folder.is_finished(start)
    return next(record["stop"] for record in folder.records() if record["start"] == start) if is_finished else None


def _finish_piece(
    job: Job, folder: RunFolder | None, shard: Shard, prepared: Any, meter: Meter
) -> dict[str, pa.Table] | None:
    if folder is None:
        return _process(job, shard, Work(shard.rows, prepared, meter, keep=lambda make: make()))

    def keep(make: Callable[[], pa.Table]) -> pa.Table:
        if kept := folder.load_kept(shard.start, shard.stop):
            table, record = kept
            meter.add(record["counts"], record["seconds"], record["runtimes"])
            return table
        table = make()
        with meter.stage("write"):
            folder.keep(table, record_of(shard.start, shard.stop, meter))
        return table

    work = Work(shard.rows, prepared, meter, keep)
    tables = _process(job, shard, work)
    with meter.stage("write"):
        folder.draft(shard.start, tables, work.files)
    folder.commit(record_of(shard.start, shard.stop, meter, work.files), tables)
    return None


def _process(job: Job, shard: Shard, work: Work) -> dict[str, pa.Table]:
    tables = job.process(work)
    rejects = pa.concat_tables([shard.rejects, *([tables["rejects"]] if "rejects" in tables else [])])
    work.meter.count("rejects", len(rejects))
    return tables | {"rejects": rejects}
