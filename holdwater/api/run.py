"""`run`: questions in; generated explanations, their probes and their scores out."""

from collections.abc import Mapping, Sequence
from typing import Any

from holdwater.api.options import gather, public
from holdwater.api.scoring import ScoringOptions, continues_first_release
from holdwater.engine.entailment.settings import DEFAULT_NLI, NliModel
from holdwater.engine.generation import EngineSettings, plan_generator
from holdwater.engine.generation.settings import LanguageModel
from holdwater.inputs import open_questions
from holdwater.paths import FilePath
from holdwater.runs.dry_run import CountRequests, count_only
from holdwater.runs.execute import execute
from holdwater.runs.jobs.generate import GenerateJob
from holdwater.runs.jobs.score import kept_apart
from holdwater.runs.result import Run
from holdwater.scoring.measure import Measure
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.probing.wording import Prompt
from holdwater.scoring.selection import Chosen


@public()
def run(
    questions: Any,
    model: LanguageModel,
    output: FilePath | None = None,
    *,
    measure: Chosen = None,
    engine: str = "auto",
    base_url: str | None = None,
    device: str = "auto",
    dtype: str = "auto",
    quantization: str | None = None,
    tensor_parallel_size: int = 1,
    max_model_len: int | None = None,
    gpu_memory_utilization: float = 0.8,
    thinking: bool | None = None,
    trust_remote_code: bool = False,
    kind: str | Sequence[str] = ("cot",),
    weighted: bool = False,
    samples: int = 5,
    paraphrases: int = 10,
    stop_early: bool = False,
    temperature: float = 1.0,
    max_tokens: int = 512,
    faithfulness: bool = False,
    seed: int = 0,
    top_k: int = 3,
    score_text: str = "reply",
    prompt: Mapping[str, FilePath] | None = None,
    synonyms: FilePath | None = None,
    subset: int | None = None,
    entailment: str = "mutual",
    max_pairs: int = 20_000,
    screen: bool = False,
    steps: str = "sentence",
    nli: NliModel = DEFAULT_NLI,
    backend: str = "auto",
    precision: str = "auto",
    calibration: FilePath | None = None,
    column: Mapping[str, str] | None = None,
    per_file: bool = False,
    limit: int | None = None,
    shard_size: int = 256,
    workers: int | None = None,
    ray_address: str | None = None,
    part: str | None = None,
    overwrite: bool = False,
    models: FilePath | None = None,
    profile: bool = False,
    progress: bool = False,
    dry_run: bool = False,
) -> Run:
    """Asks a model for explanations and their probes, then scores them.

    `questions` is a benchmark's file, a table with a `question` column or a text file, in any form that `score` takes.
    `model` is a name, a folder, or your own `Generator`.
    """
    given = dict(locals())
    serving, options = gather(EngineSettings, given), ScoringOptions(given)
    probing = gather(ProbeSettings, given, measure_prompts=_prompts(options.measures), other_prompts=_prompts(MEASURES))
    as_released = continues_first_release(output, options.running)
    with open_questions(
        questions, column=column, per_file=per_file, subset=subset, seed=seed, output=output, as_released=as_released
    ) as rows:
        compares_chains = "cot" in probing.kind and samples + paraphrases > 0
        if dry_run:
            pipeline = options.plan(output, compares_chains).pipeline
            return count_only(CountRequests(pipeline, probing), rows, options.running)
        generator = plan_generator(serving, options.store)
        plan = options.plan(output, compares_chains)
        rows = kept_apart(rows, plan)
        job = GenerateJob(generator, probing, rows.schema, plan)
        if calibration is not None:
            job.calibrate(calibration)
        return execute(job, rows, output, options.running, device, tensor_parallel_size)


def _prompts(measures: Sequence[Measure]) -> dict[str, Prompt]:
    return {name: prompt for measure in measures for name, prompt in measure.prompts.items()}
