"""Settles the model and the engine before any weights load, so that a mistake costs seconds."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from holdwater.engine.devices import resolve_device
from holdwater.engine.generation.adapter import AdaptedGenerator
from holdwater.engine.generation.protocol import Engine
from holdwater.engine.generation.server_engine import ServerEngine
from holdwater.engine.generation.settings import GENERATOR, VLLM_ONLY, EngineSettings
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.user_models import is_named
from holdwater.errors import HoldwaterError, ModelError, first_line


@dataclass(frozen=True)
class GeneratorPlan:
    """Small and picklable, so every worker loads the same model in the same way."""

    settings: EngineSettings
    engine: str
    """vllm, transformers, openai, or custom for a user's Generator."""
    identity: dict[str, str | None]
    files: ModelFiles | None = None

    def binding(self) -> dict[str, Any]:
        """The settings that change a reply, and so bind a run folder. A server's URL is none: it may move."""
        names = ("dtype", "quantization", "max_model_len", "thinking")
        return {"engine": self.engine} | {name: getattr(self.settings, name) for name in names}

    def load(self) -> Engine:
        if self.engine == "openai":
            return ServerEngine(self.settings)
        if self.files is None:
            return AdaptedGenerator(self.settings.model)
        try:
            if self.engine == "vllm":
                from holdwater.engine.generation.vllm_engine import VllmEngine

                return VllmEngine(self.files, self.settings)
            from holdwater.engine.generation.transformers_engine import TransformersEngine

            return TransformersEngine.load(self.files, self.settings)
        except HoldwaterError:
            raise
        except Exception as error:  # neither library has a base for its errors
            raise ModelError(f"--model {self.files.name}: {self.engine} can't load it ({first_line(error)})") from error


def plan_generator(settings: EngineSettings, store: ModelStore) -> GeneratorPlan:
    if not is_named(settings.model):
        return GeneratorPlan(settings, "custom", GENERATOR.identify(settings.model))
    if settings.engine == "openai":
        return GeneratorPlan(settings, "openai", {"name": ServerEngine(settings).name, "revision": None})
    files = store.find(settings.model, "--model")
    files.config()  # a broken one fails here, not in a worker
    return GeneratorPlan(settings, _choose_engine(settings), files.identity, files)


def _choose_engine(settings: EngineSettings) -> str:
    installed = find_spec("vllm") is not None
    if settings.engine == "vllm" and not installed:
        raise ModelError("--engine vllm: vLLM is not installed; install holdwater[vllm], or use --engine transformers")
    if settings.engine != "auto":
        return settings.engine
    if installed and resolve_device(settings.device) != "cpu":
        return "vllm"
    settings.refuse(VLLM_ONLY, "is a setting of vLLM, which " + ("needs a GPU" if installed else "is not installed"))
    return "transformers"
