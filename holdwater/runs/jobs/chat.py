"""`chat`: a conversation about one scene."""

from typing import Any, overload

from holdwater.engine.generation import EngineSettings, plan_generator
from holdwater.engine.model_files import ModelStore
from holdwater.errors import InputError
from holdwater.perception.dialogue.conversation import Answer, Conversation
from holdwater.perception.dialogue.grounding import Checker
from holdwater.perception.dialogue.settings import ChatSettings, ImageSettings, PromptSettings, TermSettings
from holdwater.runs.jobs.scene_source import open_scenes
from holdwater.runs.settings import sort_options

CHAT_SETTINGS = (EngineSettings, ImageSettings, PromptSettings, TermSettings, ChatSettings)


@overload
def chat(source: Any, model: Any, *, ask: None = None, **options: Any) -> Conversation: ...
@overload
def chat(source: Any, model: Any, *, ask: str, **options: Any) -> Answer: ...
def chat(source: Any, model: Any, *, ask: str | None = None, **options: Any) -> Conversation | Answer:
    """Opens a conversation about one scene, or with `ask` gives the answer to one question.

    `source` is a knowledge CSV, or a scene run with `image`. `model` is a name, a folder, or your own `Generator`.
    The keywords are the flags of `holdwater chat`.
    """
    engine, chosen, prompt, terms, settings = sort_options({"model": model, **options}, *CHAT_SETTINGS)
    if ask is not None and not (isinstance(ask, str) and ask.strip()):
        raise InputError("--ask needs a question")
    checker = Checker(open_scenes(source).only(chosen.image), terms.lists)
    loaded = plan_generator(engine, ModelStore.for_job(settings.models)).load()
    conversation = Conversation(checker, loaded, prompt, settings)
    return conversation if ask is None else conversation.ask(ask)
