"""`scene` finds what drives an image classifier. `chat`, `narrate` and `grade` are about its knowledge tables."""

from collections.abc import Sequence
from typing import Any

from holdwater.dialogue.conversation import Conversation
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.settings import ChatSettings, PromptSettings, SampleSettings, TableSettings, read_terms
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.generation import EngineSettings, plan_generator
from holdwater.engine.generation.settings import LanguageModel
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.settings import VisionSettings
from holdwater.errors import InputError, SettingsError
from holdwater.inputs import InputSettings, open_rows
from holdwater.inputs.images import open_images
from holdwater.options import public
from holdwater.paths import FilePath
from holdwater.perception.settings import SceneSettings
from holdwater.runs.claim import nli_for
from holdwater.runs.execute import execute
from holdwater.runs.jobs.grade import OPTIONAL, REQUIRED, GradeJob, in_context
from holdwater.runs.jobs.narrate import NarrateJob
from holdwater.runs.jobs.scene import SceneJob
from holdwater.runs.jobs.scene_source import as_source, open_scenes
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings
from holdwater.runs.stored_replies import require_apart
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.nli import SharedNli, plan_nli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.schema import replies_schema
from holdwater.scoring.settings import ScoringSettings


@public(without=["dry_run"])
def scene(
    images: FilePath | Sequence[FilePath],
    output: FilePath | None = None,
    *,
    settings: SceneSettings,
    vision: VisionSettings,
    running: RunSettings,
) -> Run:
    """Finds which parts of each image drive a classifier, by removing one at a time.

    `images` is a file, folder or glob, or a list of those. `classifier` and `segmenter` take a name, a path, or your
    own `Classifier` or `Segmenter`.
    """
    if output is None and (settings.tables or settings.pictures):
        raise SettingsError("--tables and --pictures write files, so they need an output folder")
    if settings.masks is not None and vision.segmenter is not None:
        raise SettingsError("--masks contradicts --segmenter: the features come from one or the other")
    rows = open_images(images, settings.masks, output)
    job = SceneJob(settings, vision, ModelStore.for_job(running.models))
    return execute(job, rows, output, running, vision.device)


@public()
def chat(
    source: Any,
    model: LanguageModel | None = None,
    *,
    settings: ChatSettings,
    about: TableSettings,
    prompt: PromptSettings,
    serving: EngineSettings | None,
) -> Any:
    """Opens a conversation about one scene. With `ask`, it gives that question's answer, or for a list of them a list.

    `source` is a knowledge CSV, or a scene run with `image`. With no `model`, the answers are composed from the table.
    A `model`, which is a name, a folder or your own `Generator`, tries to word them.
    """
    questions = [settings.ask] if isinstance(settings.ask, str) else settings.ask
    if not all(question.strip() for question in questions or ()):
        raise InputError("--ask needs a question")
    if serving is None and (settings.unchecked or prompt.system_prompt):
        raise SettingsError("--unchecked and --system-prompt have no effect without --model")
    checker = Checker(open_scenes(source).only(about.image), read_terms(about.terms))
    engine = plan_generator(serving, ModelStore.for_job(settings.models)).load() if serving else None
    conversation = Conversation(checker, engine, prompt, settings)
    if questions is None:
        return conversation
    answers = [conversation.ask(question) for question in questions]
    return answers[0] if isinstance(settings.ask, str) else answers


@public(without=["dry_run"])
def narrate(
    source: Any,
    model: LanguageModel,
    output: FilePath | None = None,
    *,
    about: TableSettings,
    prompt: PromptSettings,
    sampling: SampleSettings,
    serving: EngineSettings,
    judging: NliSettings,
    running: RunSettings,
) -> Run:
    """Holds the scripted dialogue for every scene, and grades the model's answers.

    `source` is a scene run or its folder, a knowledge CSV, or a folder of those. `model` is as for `run`.
    """
    require_apart(source, output)
    lists, scenes, store = read_terms(about.terms), open_scenes(source, about.image), ModelStore.for_job(running.models)
    generator, scorer = plan_generator(serving, store), None
    if sampling.samples:
        pipeline = Pipeline([Agreement()], ScoringSettings(sampling.entailment, sampling.top_k))
        nli = SharedNli(plan_nli(nli_for(output, running.overwrite, judging), store))
        plan = ScoringPlan(pipeline, nli, pipeline.binding(judging.precision))
        scorer = ScoreJob(replies_schema(), plan)
    job = NarrateJob(generator, prompt, lists, sampling, scorer)
    return execute(job, as_source(scenes), output, running, serving.device, serving.tensor_parallel_size)


@public(without=["per_file", "subset", "dry_run", "models"])
def grade(
    dialogue: Any,
    table: Any,
    output: FilePath | None = None,
    *,
    about: TableSettings,
    reading: InputSettings,
    running: RunSettings,
) -> Run:
    """Grades saved answers against their knowledge table.

    `dialogue` has rows of `question` and `answer`, in any form that `score` takes. `table` is a knowledge CSV, a folder
    of those, or a scene run.
    """
    require_apart(table, output)
    lists, scenes = read_terms(about.terms), open_scenes(table, about.image)
    with open_rows(dialogue, required=REQUIRED, optional=OPTIONAL, column=reading.column, output=output) as rows:
        source = in_context(rows, scenes, is_picked=about.image is not None)
        return execute(GradeJob(source.schema, lists), source, output, running, device="cpu")
