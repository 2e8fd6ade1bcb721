"""`score`, `Scorer` and `run`: explanations, saved or generated, in; their scores out."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.generation import Engine, EngineSettings, GeneratorPlan, plan_generator
from holdwater.engine.generation.settings import LanguageModel
from holdwater.engine.model_files import ModelStore
from holdwater.engine.tuning import measured_rate
from holdwater.errors import InputError, SettingsError
from holdwater.inputs import InputSettings, Source, open_questions, open_replies, open_rows
from holdwater.options import public
from holdwater.paths import FilePath
from holdwater.runs.calibration import as_fitted
from holdwater.runs.claim import nli_for
from holdwater.runs.dry_run import CountReplies, CountRequests, count_only
from holdwater.runs.execute import execute
from holdwater.runs.job import OnDemand
from holdwater.runs.jobs.generate import GenerateJob
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan, kept_apart
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings
from holdwater.runs.stored_replies import open_stored_replies, require_apart, stored_run
from holdwater.scoring.measure import GENERATOR, LANGUAGE_MODEL, NLI
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.nli import SharedNli, plan_nli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.selection import MeasureSettings, choose_measures
from holdwater.scoring.settings import ScoringSettings


class _Planner:
    """The measures and the NLI model that a job's options come to."""

    def __init__(
        self,
        chosen: MeasureSettings,
        scoring: ScoringSettings,
        nli: NliSettings,
        serving: EngineSettings | None,
        running: RunSettings,
        also: Collection[str] = (),
    ) -> None:
        if chosen.calibration is not None:
            scoring, nli = as_fitted(chosen.calibration, scoring, nli)
        self.chosen, self.nli, self.serving, self.running = chosen, nli, serving, running
        self.pipeline = Pipeline(choose_measures(chosen.measure, also), scoring)
        self.store = ModelStore.for_job(running.models)
        self._models: dict[bool, SharedNli] = {}

    def _model(self, output: FilePath | None) -> SharedNli:
        nli = nli_for(output, self.running.overwrite, self.nli)
        if (is_own := nli is self.nli) not in self._models:
            self._models[is_own] = SharedNli(plan_nli(nli, self.store))
        return self._models[is_own]

    @cached_property
    def _language_model(self) -> tuple[GeneratorPlan | None, OnDemand[Engine] | None]:
        generator = plan_generator(self.serving, self.store) if self.serving else None
        return generator, OnDemand(generator.load) if generator else None

    def count_only(self, job: CountReplies | CountRequests, rows: Source) -> Run:
        """A dry run also names a model that --models lacks."""
        needs_nli = bool(self.pipeline.needing(NLI))
        if needs_nli:
            self.store.require(self.nli.nli, "--nli")
        if self.serving and self.serving.engine != "openai":
            self.store.require(self.serving.model, "--model")
        return count_only(job, rows, self.running, measured_rate(self.nli, self.store) if needs_nli else None)

    def plan(self, output: FilePath | None, compares_chains: bool, stays_loaded: bool = False) -> ScoringPlan:
        pipeline = self.pipeline
        # Agreement asks the model only about chains, so ranked words alone need none.
        asking = [each for each in pipeline.needing(NLI) if compares_chains or not isinstance(each, Agreement)]
        named = None if self.chosen.measure is None else sorted(measure.name for measure in pipeline.measures)
        settings = pipeline.binding(self.nli.precision) | {"measure": named}
        language_model = self._language_model  # first, so that a mistyped name costs no download of the NLI model
        return ScoringPlan(pipeline, self._model(output) if asking else None, settings, *language_model, stays_loaded)


class Scorer:
    """`score`, with its models kept loaded from one call to the next."""

    @public(without=["subset"])
    def __init__(
        self,
        *,
        reading: InputSettings,
        chosen: MeasureSettings,
        scoring: ScoringSettings,
        nli: NliSettings,
        serving: EngineSettings | None,
        running: RunSettings,
    ) -> None:
        """Checks the options. A model is loaded when it is first needed."""
        self._reading, self._planner = reading, _Planner(chosen, scoring, nli, serving, running)

    def score(self, source: Any, output: FilePath | None = None) -> Run:
        """Takes what `holdwater.score` takes."""
        return _score(source, output, self._reading, self._planner, stays_loaded=True)


@public(without=["subset"])
def score(
    source: Any,
    output: FilePath | None = None,
    *,
    reading: InputSettings,
    chosen: MeasureSettings,
    scoring: ScoringSettings,
    nli: NliSettings,
    serving: EngineSettings | None,
    running: RunSettings,
) -> Run:
    """Scores saved explanations.

    `source` is a file, folder or glob, a list of those, a run or its folder, a list of dicts, or a table such as a
    DataFrame. With no `output` folder the result stays in memory. `measure` may hold your own `Measure`, and
    `model` is for the measure `judge`.
    """
    return _score(source, output, reading, _Planner(chosen, scoring, nli, serving, running))


def _score(
    source: Any, output: FilePath | None, reading: InputSettings, planner: _Planner, stays_loaded: bool = False
) -> Run:
    require_apart(source, output)
    stored, pipeline, running = stored_run(source), planner.pipeline, planner.running
    judges = pipeline.needing(LANGUAGE_MODEL)
    if judges and not planner.serving:
        raise SettingsError(f"--measure {judges[0].name} needs --model, the language model that reads the replies")
    if planner.serving and not judges:
        raise SettingsError("--model has no effect on saved replies without --measure judge")
    if stored is None:
        opened = open_replies(source, column=reading.column, per_file=reading.per_file, output=output)
    elif reading.column or reading.per_file:
        raise SettingsError("--column and --per-file have no effect on a run")
    else:
        for table in stored.manifest["tables"]:
            stored.dataset(table)  # which checks its bytes
        opened = open_stored_replies(stored, pipeline.settings)
    with opened as rows:
        inherited = {field.name for field in rows.schema if field.metadata}
        for measure in pipeline.needing(GENERATOR):
            if not inherited.issuperset(column.name for column in measure.columns):
                raise SettingsError(f"--measure {measure.name} asks the model again, so it needs `holdwater run`")
        if running.dry_run:
            return planner.count_only(CountReplies(pipeline), rows)
        plan = planner.plan(output, rows.compares_chains, stays_loaded)
        rows = kept_apart(rows, plan, planner.chosen.calibration is not None)
        job = ScoreJob(rows.schema, plan)
        if planner.chosen.calibration is not None:
            job.calibrate(planner.chosen.calibration, stored.manifest if stored else None)
        gpus = planner.serving.tensor_parallel_size if planner.serving else 1
        return execute(job, rows, output, running, planner.nli.device, gpus)


@public()
def run(
    questions: Any,
    model: LanguageModel,
    output: FilePath | None = None,
    *,
    reading: InputSettings,
    probing: ProbeSettings,
    serving: EngineSettings,
    chosen: MeasureSettings,
    scoring: ScoringSettings,
    nli: NliSettings,
    running: RunSettings,
) -> Run:
    """Asks a model for explanations and their probes, then scores them.

    `questions` is a benchmark's file, a table with a `question` column or a text file, in any form that `score` takes.
    `model` is a name, a folder, or your own `Generator`.
    """
    planner = _Planner(chosen, scoring, nli, serving, running, also=["faithfulness"] if probing.faithfulness else [])
    prompts = {name: prompt for measure in planner.pipeline.measures for name, prompt in measure.prompts.items()}
    probing = probing.for_job(prompts, read_synonyms)
    with open_questions(questions, **vars(reading), seed=probing.seed, output=output) as rows:
        if running.dry_run:
            return planner.count_only(CountRequests(planner.pipeline, probing), rows)
        plan = planner.plan(output, compares_chains="cot" in probing.kind and probing.samples + probing.paraphrases > 0)
        rows = kept_apart(rows, plan, chosen.calibration is not None)
        job = GenerateJob(probing, rows.schema, plan)
        if chosen.calibration is not None:
            job.calibrate(chosen.calibration)
        return execute(job, rows, output, running, serving.device, serving.tensor_parallel_size)


def read_synonyms(path: FilePath) -> dict[str, str]:
    table: dict[str, str] = {}
    with open_rows(path, required=["word", "synonym"]) as source:
        for row in (row for batch in source.batches() for row in batch.to_pylist()):
            if row["cause"]:
                raise InputError(f"--synonyms {row['place']}: {row['cause']}")
            word, synonym = row["word"].strip().casefold(), row["synonym"].strip()
            if table.setdefault(word, synonym) != synonym:
                raise InputError(f"--synonyms {row['place']} gives {word!r} a second synonym")
    return table
