"""`run`: questions in; generated explanations, their probes and their scores out."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from holdwater.engine.entailment.plan import plan_nli
from holdwater.engine.generation import EngineSettings, GeneratorPlan, plan_generator
from holdwater.engine.model_files import ModelStore
from holdwater.errors import require_count
from holdwater.runs.execute import execute
from holdwater.runs.inputs import open_questions
from holdwater.runs.job import Prepare, Work
from holdwater.runs.jobs.calibrate import open_calibration
from holdwater.runs.jobs.on_demand import OnDemand
from holdwater.runs.jobs.score import SCORE_SETTINGS, ScoreJob
from holdwater.runs.result import Run
from holdwater.runs.settings import FilePath, sort_options
from holdwater.scoring.probing import ProbeSettings, generate_replies, generated_schema


@dataclass(frozen=True)
class SubsetSettings:
    subset: int | None = None

    def __post_init__(self) -> None:
        if self.subset is not None:
            require_count("subset", self.subset)


RUN_SETTINGS = (EngineSettings, ProbeSettings, SubsetSettings, *SCORE_SETTINGS)


def run(questions: Any, model: Any, output: FilePath | None = None, **options: Any) -> Run:
    """Asks a model for explanations and their probes, then scores them.

    `questions` is a benchmark's file, a table with a `question` column or a text file, in any form that `score` takes.
    `model` is a name, a folder, or your own `Generator`. The keywords are the flags of `holdwater run`.
    """
    settings = sort_options({"model": model, **options}, *RUN_SETTINGS)
    engine, probing, drawn, scoring, nli, calibrated, tables, running = settings
    store = ModelStore.for_job(running.models)
    with open_questions(
        questions, column=tables.column, per_file=tables.per_file, subset=drawn.subset, seed=running.seed, output=output
    ) as rows:
        generator = plan_generator(engine, store)
        nli_plan = plan_nli(nli, store) if _compares_chains(probing) else None
        scorer = ScoreJob(generated_schema(rows.schema), scoring, nli, nli_plan)
        job = GenerateJob(generator, probing, scorer)
        if calibrated.calibration is not None:
            scorer.calibrate(open_calibration(calibrated.calibration, job.settings, job.models))
            job = GenerateJob(generator, probing, scorer)  # now bound to the calibration too
        return execute(job, rows, output, running, engine.device, engine.tensor_parallel_size)


def _compares_chains(probing: ProbeSettings) -> bool:
    return "cot" in probing.kind and probing.samples + probing.paraphrases > 0


class GenerateJob:
    name = "run"
    prepare: Prepare | None = None

    def __init__(self, generator: GeneratorPlan, probing: ProbeSettings, scorer: ScoreJob) -> None:
        self.schemas = scorer.schemas
        self.settings = generator.binding() | probing.binding() | scorer.settings
        self.models = {"model": generator.identity, **scorer.models}
        self._engine, self._probing, self._scorer = OnDemand(generator.load), probing, scorer

    def process(self, work: Work) -> dict[str, pa.Table]:
        def generate() -> pa.Table:
            engine = self._engine.get(work.meter)
            if "nli" in self.models:  # after vLLM has taken its share, and before an hour goes into generating
                self._scorer.nli.get(work.meter)
            with work.meter.stage("probe"):
                return generate_replies(work.rows, engine, self._probing, work.meter)

        return self._scorer.score(work.keep(generate), work.meter)
