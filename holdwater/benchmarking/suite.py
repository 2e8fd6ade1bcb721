"""Runs the chosen stages one after another, and describes the machine."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from holdwater.benchmarking.host_stages import no_model_stage, shard_stages, simulated_stage, token_rank_stage
from holdwater.benchmarking.measure import Result, describe_hardware, timing_on
from holdwater.benchmarking.model_stages import ModelStages, generation_stage
from holdwater.benchmarking.scenes import scene_stage
from holdwater.benchmarking.settings import BenchSettings
from holdwater.benchmarking.workload import RandomModel, RealModel, Workload, made_up_questions
from holdwater.engine.devices import library_versions, resolve_device
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.scoring.settings import ScoringSettings

_MADE_UP_QUESTIONS = 2048


def run_suite(source: Any, settings: BenchSettings, scoring: ScoringSettings, nli: NliSettings) -> dict[str, Any]:
    store, device, results = ModelStore.for_job(settings.models), resolve_device(nli.device), []
    if settings.model:
        store.find(settings.model, "--model")
    with tempfile.TemporaryDirectory(prefix="holdwater-bench-") as folder, timing_on(device):
        scratch = Path(folder)
        needs_nli = not {"scenes", "generate", "token_rank"}.issuperset(settings.stage)
        subject = RealModel(nli, store) if needs_nli and not settings.synthetic else RandomModel(scratch)
        if source is None:
            source = scratch / "replies.parquet"
            rows = made_up_questions(max(_MADE_UP_QUESTIONS, settings.limit or 0))
            pq.write_table(pa.Table.from_pylist(rows), source)
        for result in _stages(Workload(source, subject, settings, scoring, nli, device, scratch), store):
            if result.unit == "explanations" and result.per_second:
                result.details["seconds_per_million"] = 1e6 / result.per_second
            if settings.progress and not result.skipped:
                print(f"timed {result.stage}: {result.variant}", file=sys.stderr)
            results.append(asdict(result))
    return {
        "nli": subject.name if needs_nli else None,
        "entailment": scoring.entailment,
        "repeats": settings.repeats,
        "hardware": describe_hardware(device),
        "versions": library_versions(),
        "results": results,
    }


def _stages(work: Workload, store: ModelStore) -> Iterator[Result]:
    wanted = work.settings.stage
    yield from shard_stages(work)
    if "token_rank" in wanted:
        yield from token_rank_stage(work)
    if "no_model" in wanted:
        yield no_model_stage(work)
    if "simulated" in wanted:
        yield simulated_stage(work)
    if {"nli", "end_to_end", "consistency"}.intersection(wanted):
        stages = ModelStages(work)
        yield from stages.nli() if "nli" in wanted else ()
        yield from stages.end_to_end() if "end_to_end" in wanted else ()
        yield from stages.consistency() if "consistency" in wanted else ()
    if "scenes" in wanted:
        yield from scene_stage(work.settings, work.nli)
    if "generate" in wanted:
        yield from generation_stage(work, store)
