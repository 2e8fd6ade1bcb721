"""The replies under test, and the whole of `score` as one call."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from holdwater.benchmarking.settings import BenchSettings
from holdwater.benchmarking.subjects import RandomModel, RealModel
from holdwater.engine.entailment.plan import NliPlan
from holdwater.engine.entailment.protocol import PairModel
from holdwater.engine.entailment.settings import NliSettings
from holdwater.errors import InputError
from holdwater.inputs import open_replies
from holdwater.runs.execute import execute
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings
from holdwater.runs.shards import read_shards
from holdwater.scoring.nli import SharedNli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.selection import choose_measures
from holdwater.scoring.settings import ScoringSettings


@dataclass
class Workload:
    source: Any
    subject: RealModel | RandomModel
    settings: BenchSettings
    scoring: ScoringSettings
    nli: NliSettings
    device: str
    scratch: Path

    @property
    def model_questions(self) -> int:
        """How many questions go through the real model."""
        return self.settings.limit or (10 if self.device == "cpu" else 2048)

    def with_screen(self, screen: bool) -> "Workload":
        return replace(self, scoring=replace(self.scoring, screen=screen))

    @cached_property
    def first_shard(self) -> pa.Table:
        return self.first(RunSettings().shard_size)

    def first(self, questions: int) -> pa.Table:
        with open_replies(self.source) as source:
            rows = next(read_shards(source, [(0, min(questions, source.rows))])).rows
        if not len(rows):
            raise InputError(f"none of the first {questions} rows can be read; `holdwater score` says why")
        return rows

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(choose_measures(None), self.scoring)

    def shared(self, model: PairModel) -> SharedNli:
        return SharedNli(NliPlan({"name": self.subject.name}, self.subject.tokenizer, lambda: model))

    def score(self, model: PairModel, limit: int | None) -> Run:
        """From the input to Parquet files, with a model that is already loaded."""
        with open_replies(self.source) as source:
            job = ScoreJob(source.schema, ScoringPlan(self.pipeline, self.shared(model), {}))
            return execute(job, source, tempfile.mkdtemp(dir=self.scratch), RunSettings(limit=limit, profile=True))


def explanations_in(run: Run) -> int:
    return int(run.stats["explanations"])


def chain_pairs(run: Run) -> Iterator[tuple[list[str], list[str]]]:
    """The original's steps and a probe's, for each comparison of chains that a run made."""
    for reply in run.explanations.select(["kind", "role", "steps", "agreement"]).to_pylist():
        if reply["role"] == "original":
            original = reply["steps"]
        elif reply["kind"] == "cot" and reply["agreement"] is not None:
            yield original, reply["steps"]
