"""Runs any job over any source: shards, resuming, workers, progress and the profile."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from holdwater.errors import SettingsError
from holdwater.inputs import Source
from holdwater.meter import Meter
from holdwater.paths import FilePath
from holdwater.runs.claim import claim
from holdwater.runs.folder import RunFolder
from holdwater.runs.job import Job, Shard
from holdwater.runs.local import run_locally
from holdwater.runs.manifest import describe
from holdwater.runs.on_ray import require_ray, run_on_ray
from holdwater.runs.profile import Profile
from holdwater.runs.progress import Forecast, RunProgress
from holdwater.runs.records import record_of, total
from holdwater.runs.result import Run, open_run
from holdwater.runs.settings import RunSettings
from holdwater.runs.shards import read_shards, shard_bounds
from holdwater.runs.worker import Outcome

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset


def execute(
    job: Job, source: Source, output: FilePath | None, settings: RunSettings, device: str = "auto", gpus_each: int = 1
) -> Run:
    """`device` and `gpus_each` tell Ray what a worker needs."""
    if output is None and (settings.uses_ray or settings.part) and not settings.dry_run:
        raise SettingsError("--workers, --ray-address and --part need an output folder to share")
    if settings.uses_ray:
        require_ray()
    started = time.perf_counter()
    rows = min(source.rows, settings.limit or source.rows)
    manifest = describe(job, source, rows, settings)
    folder = None if output is None else RunFolder(output)
    profile, in_memory = Profile(), []
    with closing(job), ExitStack() as stack:
        finished, begun = {}, {}
        if folder:
            stack.enter_context(claim(folder, manifest, settings.share, settings.overwrite))
            begun = folder.kept_bounds()
            finished = {record["start"]: record["stop"] for record in folder.records()}
        mine = shard_bounds(rows, settings.shard_size, settings.share, begun | finished)
        bounds = [(start, stop) for start, stop in mine if start not in finished]
        size, left = (sum(stop - start for start, stop in each) for each in (mine, bounds))
        forecast = Forecast(size, size - left)
        stack.enter_context(RunProgress(job, forecast, settings.progress))
        shards = _metered(read_shards(source, bounds, job.room_for, whole=begun))

        if folder and bounds and settings.uses_ray:
            outcomes = run_on_ray(job, folder, shards, settings, device, gpus_each)
        else:
            outcomes = run_locally(job, folder, shards, bounds, forecast)
        for outcome in stack.enter_context(closing(outcomes)):
            forecast.finish(outcome.stop - outcome.start, outcome.work)
            if settings.profile:
                profile.add(outcome.meter, outcome.stop - outcome.start)
            if not folder:
                in_memory.append(outcome)
        summary = profile.summary(time.perf_counter() - started) if settings.profile else None
        if folder and summary:
            folder.write_json("profile/summary-{}-of-{}.json".format(*settings.share), summary)
            folder.write_json("profile/trace-{}-of-{}.json".format(*settings.share), profile.trace(), indent=None)
    run = open_run(folder.path) if folder else _run_in_memory(manifest, in_memory)
    run.profile = summary
    return run


def _metered(shards: Iterator[Shard]) -> Iterator[tuple[Shard, Meter]]:
    while True:
        meter = Meter()
        with meter.stage("read"):
            shard = next(shards, None)
        if shard is None:
            return
        yield shard, meter


def _run_in_memory(manifest: dict[str, Any], outcomes: list[Outcome]) -> Run:
    def open_table(name: str) -> "Dataset":
        import pyarrow.dataset

        return pyarrow.dataset.dataset(pa.concat_tables(each.tables[name] for each in outcomes if each.tables))

    records = [record_of(each.start, each.stop, each.meter) for each in outcomes]
    return Run(manifest, total(records, manifest["rows"]), open_table, None)
