"""`narrate`: knowledge tables in; a scripted dialogue for each, and its grades, out."""

from dataclasses import asdict
from itertools import groupby
from typing import Any

import pyarrow as pa

from holdwater.engine.entailment.plan import plan_nli
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.generation import EngineSettings, GeneratorPlan, plan_generator
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter
from holdwater.perception.dialogue.grading import grade_answer
from holdwater.perception.dialogue.grounding import Checker
from holdwater.perception.dialogue.schema import GRADES, STABILITY
from holdwater.perception.dialogue.script import hold_dialogues, script
from holdwater.perception.dialogue.settings import ImageSettings, PromptSettings, SampleSettings, TermSettings
from holdwater.perception.dialogue.stability import against_truth, as_chains
from holdwater.runs.execute import execute
from holdwater.runs.job import Prepare, Work
from holdwater.runs.jobs.on_demand import OnDemand
from holdwater.runs.jobs.scene_source import as_source, decode, open_scenes
from holdwater.runs.jobs.score import ScoreJob
from holdwater.runs.result import Run
from holdwater.runs.settings import FilePath, RunSettings, sort_options
from holdwater.runs.stored_replies import require_apart
from holdwater.scoring.schema import replies_schema
from holdwater.scoring.settings import ScoringSettings

NARRATE_SETTINGS = (
    EngineSettings,
    ImageSettings,
    PromptSettings,
    TermSettings,
    SampleSettings,
    NliSettings,
    RunSettings,
)
Spoken = list[dict[str, Any]]


def narrate(source: Any, model: Any, output: FilePath | None = None, **options: Any) -> Run:
    """Holds the scripted dialogue for every scene, and grades the model's answers.

    `source` is a scene run or its folder, a knowledge CSV, or a folder of those. `model` is a name, a folder, or your
    own `Generator`. The keywords are the flags of `holdwater narrate`.
    """
    engine, chosen, prompt, terms, sampling, nli, running = sort_options({"model": model, **options}, *NARRATE_SETTINGS)
    scoring = ScoringSettings(sampling.entailment, sampling.top_k)
    require_apart(source, output)
    scenes, store = open_scenes(source, chosen.image), ModelStore.for_job(running.models)
    generator = plan_generator(engine, store)
    scorer = ScoreJob(replies_schema(), scoring, nli, plan_nli(nli, store)) if sampling.samples else None
    job = NarrateJob(generator, prompt, terms, sampling, running.seed, scorer)
    return execute(job, as_source(scenes), output, running, engine.device, engine.tensor_parallel_size)


class NarrateJob:
    name = "narrate"
    prepare: Prepare | None = None

    def __init__(
        self,
        generator: GeneratorPlan,
        prompt: PromptSettings,
        terms: TermSettings,
        sampling: SampleSettings,
        seed: int,
        scorer: ScoreJob | None,
    ) -> None:
        self.schemas = {"grades": GRADES}
        self.settings = generator.binding() | prompt.binding() | terms.binding() | {"samples": sampling.samples}
        self.models = {"model": generator.identity}
        if scorer:
            self.schemas["stability"] = STABILITY
            self.settings |= scorer.settings | asdict(sampling) | {"seed": seed}
            self.models |= scorer.models
        self._engine, self._scorer = OnDemand(generator.load), scorer
        self._prompt, self._terms, self._sampling, self._seed = prompt, terms.lists, sampling, seed

    def process(self, work: Work) -> dict[str, pa.Table]:
        tables = [decode(text) for text in work.rows["table"].to_pylist()]

        def talk() -> pa.Table:
            engine = self._engine.get(work.meter)
            if self._scorer:  # so that a broken one fails before the time goes into generating
                self._scorer.nli.get(work.meter)
            return hold_dialogues(tables, engine, self._prompt, self._sampling, self._seed, work.meter)

        by_scene = [list(rows) for _, rows in groupby(work.keep(talk).to_pylist(), key=lambda row: row["scene"])]
        with work.meter.stage("grade"):
            scenes = [(Checker(table, self._terms), spoken) for table, spoken in zip(tables, by_scene, strict=True)]
            grades = [row for checker, spoken in scenes for row in _grades(checker, spoken, work.meter)]
        work.meter.count("dialogues", len(scenes))
        work.meter.count("answers", len(grades))
        results = {"grades": pa.Table.from_pylist(grades, GRADES)}
        return results | ({"stability": self._stability(self._scorer, scenes, work.meter)} if self._scorer else {})

    def _stability(self, scorer: ScoreJob, scenes: list[tuple[Checker, Spoken]], meter: Meter) -> pa.Table:
        rows, chains = [], []
        with meter.stage("grade"):
            for checker, spoken in scenes:
                first = [each for each in spoken if each["position"] == 0]
                answer, *samples = (each["answer"] for each in first)
                rows.append(against_truth(checker, script(checker.table)[0][1], answer, samples, self._sampling.top_k))
                chains.append(as_chains(checker.table.image, first))
        scores = scorer.score(pa.Table.from_pylist(chains, replies_schema()), meter)["scores"]
        agreements = scores.select(["status", "temperature_agreement", "samples_used"]).to_pylist()
        return pa.Table.from_pylist([row | more for row, more in zip(rows, agreements, strict=True)], STABILITY)


def _grades(checker: Checker, spoken: Spoken, meter: Meter) -> list[dict[str, Any]]:
    grades = []
    for (question, asked), said in zip(
        script(checker.table), (each for each in spoken if not each["is_sample"]), strict=True
    ):
        meter.count("replies_cut_off", said["finish_reason"] == "length")
        meter.count("prompts_too_long", said["finish_reason"] == "prompt_too_long")
        grade = grade_answer(checker, asked, said["answer"], said["position"])
        grades.append(said | grade | {"dialogue": checker.table.image, "question": question})
    return grades
