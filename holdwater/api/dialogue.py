"""`chat`, `narrate` and `grade`: answers about scenes, checked against their knowledge tables."""

from collections.abc import Mapping
from typing import Any

from holdwater.api.options import Flag, gather, public
from holdwater.api.scoring import continues_first_release
from holdwater.dialogue.conversation import Conversation
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.settings import ChatSettings, PromptSettings, SampleSettings, read_terms
from holdwater.engine.entailment.plan import plan_nli
from holdwater.engine.entailment.settings import DEFAULT_NLI, NliModel, NliSettings
from holdwater.engine.generation import EngineSettings, plan_generator
from holdwater.engine.generation.settings import LanguageModel
from holdwater.engine.model_files import ModelStore
from holdwater.errors import InputError
from holdwater.inputs import open_rows
from holdwater.paths import FilePath
from holdwater.runs.execute import execute
from holdwater.runs.jobs.grade import OPTIONAL, REQUIRED, GradeJob, in_context
from holdwater.runs.jobs.narrate import NarrateJob, turns_for
from holdwater.runs.jobs.scene_source import as_source, open_scenes
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings
from holdwater.runs.stored_replies import require_apart
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.nli import SharedNli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.schema import replies_schema
from holdwater.scoring.settings import ScoringSettings

_FLAGS = {
    "Dialogue": {
        "ask": Flag(str | None, "QUESTION", "Answer this one question, and end."),
        "image": Flag(str | None, "NAME", "Take this one scene of the run."),
        "system_prompt": Flag(str | None, "FILE", "Your own system prompt, as for another domain."),
        "terms": Flag(str | None, "TOML", "Your own term lists: cues, jargon, synonyms, objects, scenes."),
        "max_tokens": Flag(int, "N", "The longest answer."),
        "retries": Flag(int, "N", "More tries at wording an answer, before the composed one is shown."),
        "unchecked": Flag(bool, None, "Show the model's first answer, with its problems."),
        "seed": Flag(int, "N", "Seeds sampling."),
    },
    "Samples": {
        "samples": Flag(int, "N", "More why-answers to draw for each scene, for CoTA and token rank."),
        "top_k": Flag(int, "K", "How many cited features are compared with the true order."),
    },
}


@public(_FLAGS)
def chat(
    source: Any,
    model: LanguageModel,
    *,
    ask: str | None = None,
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
    image: str | None = None,
    system_prompt: FilePath | None = None,
    max_tokens: int = 128,
    terms: FilePath | None = None,
    retries: int = 2,
    unchecked: bool = False,
    seed: int = 0,
    models: FilePath | None = None,
) -> Any:
    """Opens a conversation about one scene, or with `ask` gives the answer to one question.

    `source` is a knowledge CSV, or a scene run with `image`. `model` is a name, a folder, or your own `Generator`.
    """
    given = dict(locals())
    serving, prompt = gather(EngineSettings, given), gather(PromptSettings, given)
    settings, lists = gather(ChatSettings, given), read_terms(terms)
    if ask is not None and not (isinstance(ask, str) and ask.strip()):
        raise InputError("--ask needs a question")
    checker = Checker(open_scenes(source).only(image), lists)
    conversation = Conversation(checker, plan_generator(serving, ModelStore.for_job(models)).load(), prompt, settings)
    return conversation if ask is None else conversation.ask(ask)


@public(_FLAGS)
def narrate(
    source: Any,
    model: LanguageModel,
    output: FilePath | None = None,
    *,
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
    image: str | None = None,
    system_prompt: FilePath | None = None,
    max_tokens: int = 128,
    terms: FilePath | None = None,
    samples: int = 0,
    temperature: float = 1.0,
    entailment: str = "mutual",
    top_k: int = 3,
    nli: NliModel = DEFAULT_NLI,
    backend: str = "auto",
    precision: str = "auto",
    limit: int | None = None,
    shard_size: int = 256,
    seed: int = 0,
    workers: int | None = None,
    ray_address: str | None = None,
    part: str | None = None,
    overwrite: bool = False,
    models: FilePath | None = None,
    profile: bool = False,
    progress: bool = False,
) -> Run:
    """Holds the scripted dialogue for every scene, and grades the model's answers.

    `source` is a scene run or its folder, a knowledge CSV, or a folder of those. `model` is as for `chat`.
    """
    given = dict(locals())
    serving, prompt = gather(EngineSettings, given), gather(PromptSettings, given)
    sampling, judging = gather(SampleSettings, given), gather(NliSettings, given)
    running, pipeline = gather(RunSettings, given), Pipeline([Agreement()], gather(ScoringSettings, given))
    require_apart(source, output)
    lists, scenes, store = read_terms(terms), open_scenes(source, image), ModelStore.for_job(models)
    generator, scorer = plan_generator(serving, store), None
    if samples:
        plan = ScoringPlan(pipeline, SharedNli(plan_nli(judging, store)), pipeline.binding(precision))
        scorer = ScoreJob(replies_schema(), plan)
    job = NarrateJob(generator, prompt, lists, sampling, seed, scorer, turns_for(output, overwrite))
    return execute(job, as_source(scenes), output, running, device, tensor_parallel_size)


@public(_FLAGS)
def grade(
    dialogue: Any,
    table: Any,
    output: FilePath | None = None,
    *,
    image: str | None = None,
    terms: FilePath | None = None,
    column: Mapping[str, str] | None = None,
    limit: int | None = None,
    shard_size: int = 256,
    seed: int = 0,
    workers: int | None = None,
    ray_address: str | None = None,
    part: str | None = None,
    overwrite: bool = False,
    models: FilePath | None = None,
    profile: bool = False,
    progress: bool = False,
) -> Run:
    """Grades saved answers against their knowledge table.

    `dialogue` has rows of `question` and `answer`, in any form that `score` takes. `table` is a knowledge CSV, a folder
    of those, or a scene run.
    """
    running, lists = gather(RunSettings, locals()), read_terms(terms)
    require_apart(table, output)
    scenes = open_scenes(table, image)
    as_released = continues_first_release(output, running)
    with open_rows(
        dialogue, required=REQUIRED, optional=OPTIONAL, column=column, output=output, as_released=as_released
    ) as rows:
        source = in_context(rows, scenes, is_picked=image is not None)
        return execute(GradeJob(source.schema, lists), source, output, running, device="cpu")
