"""Settles the model and the engine before any weights load, so that a mistake costs seconds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Real
from typing import Any

from holdwater.engine.devices import resolve_device
from holdwater.engine.generation.protocol import FINISH_REASONS, Engine, Reply, Request, whole_characters
from holdwater.engine.generation.reply_objects import ROUNDING, is_logprob
from holdwater.engine.generation.server_engine import ServerEngine
from holdwater.engine.generation.settings import GENERATOR, VLLM_ONLY, EngineSettings
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.user_models import is_named
from holdwater.errors import HoldwaterError, ModelError, first_line
from holdwater.meter import Meter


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
        return {"engine": self.engine} | self.settings.binding()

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


class AdaptedGenerator:
    """Fits a user's Generator to the engines' interface, and checks what it returns."""

    def __init__(self, model: Any) -> None:
        self._generator = GENERATOR.build(model)

    def generate(self, requests: Sequence[Request], meter: Meter) -> list[Reply]:
        if not requests:
            return []
        meter.runtimes["model"] = "custom"
        with meter.stage("generate"):
            returned = self._generator.generate(list(requests))
        if isinstance(returned, str) or not isinstance(returned, Sequence):
            raise self._fault(f"a {type(returned).__name__}, not a list of replies")
        if len(returned) != len(requests):
            raise self._fault(f"{len(returned)} replies for {len(requests)} requests")
        replies = [self._checked(reply) for reply in returned]
        meter.count("prompt_tokens", sum(reply.prompt_tokens for reply in replies))
        meter.count("generated_tokens", sum(reply.tokens for reply in replies))
        if failed := sum(reply.finish_reason == "failed" for reply in replies):
            meter.count("requests_failed", failed)
        return replies

    def close(self) -> None:
        """The generator is the user's, who may go on using it."""

    def _checked(self, returned: object) -> Reply:
        reply = Reply(returned) if isinstance(returned, str) else returned
        if not isinstance(reply, Reply) or not isinstance(reply.text, str):
            raise self._fault(f"{returned!r:.80}, which is neither text nor a Reply that holds text")
        if reply.finish_reason not in FINISH_REASONS:
            raise self._fault(f"the finish_reason {reply.finish_reason!r}, not one of {', '.join(FINISH_REASONS)}")
        if not all(isinstance(count, int) and count >= 0 for count in (reply.prompt_tokens, reply.tokens)):
            raise self._fault("token counts that are not whole numbers of at least 0")
        if not isinstance(reply.cause, str | None):
            raise self._fault(f"a cause that is a {type(reply.cause).__name__}, not text")
        logprobs = self._checked_logprobs(reply.logprobs)
        return replace(
            reply,
            text=whole_characters(reply.text),
            logprobs=logprobs if logprobs and all(map(is_logprob, logprobs)) else None,
            first_token=self._checked_first_token(reply.first_token),
        )

    def _checked_first_token(self, given: Any) -> dict[str, float] | None:
        if given is None:
            return None
        if not isinstance(given, Mapping) or not all(isinstance(token, str) for token in given):
            raise self._fault("a first_token that does not map tokens' texts to their log-probabilities")
        return dict(zip(given, self._checked_logprobs(list(given.values())), strict=True)) or None

    def _checked_logprobs(self, given: Any) -> list[float]:
        values = given.tolist() if hasattr(given, "tolist") else given  # an array or a tensor
        if not isinstance(values, list | tuple | None):
            raise self._fault(f"logprobs that are a {type(values).__name__}, not a list with a number for each token")
        for number, value in enumerate(values or (), 1):
            if isinstance(value, bool) or not isinstance(value, Real) or not -math.inf < float(value) < ROUNDING:
                raise self._fault(f"{value!r:.40} as the logprob of token {number}; it must be finite and at most 0")
        return [min(float(value), 0.0) for value in values or ()]

    def _fault(self, what: str) -> ModelError:
        return ModelError(f"--model {self._generator.name}: its generate() returned {what}")
