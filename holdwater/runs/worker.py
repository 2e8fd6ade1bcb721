"""Takes one shard from prepared rows to stored tables."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from holdwater.meter import Meter
from holdwater.runs.folder import RunFolder
from holdwater.runs.job import Job, Prepare, Shard, Work
from holdwater.runs.records import record_of


class Outcome(NamedTuple):
    start: int
    stop: int
    meter: Meter
    tables: dict[str, pa.Table] | None = None
    """Only for a run that has no folder."""


def prepare_shard(prepare: Prepare | None, rows: pa.Table, meter: Meter) -> tuple[Any, Meter]:
    return prepare(rows, meter) if prepare else None, meter


def finish_shard(job: Job, folder: RunFolder | None, shard: Shard, prepared: Any, meter: Meter) -> Outcome:
    if folder is None:
        tables = _process(job, shard, Work(shard.rows, prepared, meter, keep=lambda make: make()))
        return Outcome(shard.start, shard.stop, meter, tables)

    def keep(make: Callable[[], pa.Table]) -> pa.Table:
        if kept := folder.load_kept(shard.start, shard.stop):
            table, record = kept
            meter.add(record["counts"], record["seconds"], record["runtimes"])
            return table
        table = make()
        with meter.stage("write"):
            folder.keep(table, record_of(shard.start, shard.stop, meter))
        return table

    with folder.working_on(shard.start):
        if not folder.is_finished(shard.start):  # Ray sends a shard again if its worker died after storing it
            work = Work(shard.rows, prepared, meter, keep)
            tables = _process(job, shard, work)
            with meter.stage("write"):
                folder.draft(shard.start, tables, work.files)
            folder.commit(record_of(shard.start, shard.stop, meter, work.files), tables)
    return Outcome(shard.start, shard.stop, meter)


def _process(job: Job, shard: Shard, work: Work) -> dict[str, pa.Table]:
    tables = job.process(work)
    rejects = pa.concat_tables([shard.rejects, *([tables["rejects"]] if "rejects" in tables else [])])
    work.meter.count("rejects", len(rejects))
    return tables | {"rejects": rejects}
