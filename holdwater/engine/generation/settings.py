"""Which language model to serve, and how."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge

from holdwater.engine.generation.protocol import Generator
from holdwater.engine.generation.server_client import AT_ONCE, check_url
from holdwater.engine.user_models import ModelSlot, is_named
from holdwater.errors import SettingsError, flag
from holdwater.options import REQUIRED, Count, OnDevice, Share, option, options_of

LanguageModel = str | os.PathLike[str] | Generator | Callable[[], Generator]

GENERATOR = ModelSlot("--model", "Generator", "generate")
VLLM_ONLY = ("quantization", "tensor_parallel_size", "gpu_memory_utilization")
# The device and trust_remote_code are left out: a job's other models read them too.
_SERVED_ONLY = ("engine", "dtype", "max_model_len", "thinking", *VLLM_ONLY)


@dataclass(frozen=True)
class EngineSettings(OnDevice):
    panel = "Language model"
    model: LanguageModel = option(REQUIRED, "A Hugging Face model, or a folder.", "NAME", check=GENERATOR.check)
    engine: Literal["auto", "vllm", "transformers", "openai"] = option("auto", "What serves it; auto is vLLM on a GPU.")
    base_url: str | None = option(
        None, "Your server, for --engine openai. A key is read from OPENAI_API_KEY.", "URL", secret=True
    )
    concurrency: Count = option(AT_ONCE, "The most requests at once to a server. It falls if that is busy.")
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = option("auto", "The weights' type.", binds=True)
    quantization: str | None = option(None, "vLLM's quantization method.", "METHOD", binds=True)
    tensor_parallel_size: Count = option(1, "How many GPUs each copy of the model takes, in vLLM.")
    max_model_len: Annotated[int, Ge(2)] | None = option(None, "The window, in tokens.", binds=True)
    gpu_memory_utilization: Share = option(0.8, "The most of the card that vLLM takes.", "SHARE")
    thinking: bool | None = option(None, "The chat template's switch for thinking.", binds=True)

    def check(self) -> None:
        if not is_named(self.model):
            self.refuse(_SERVED_ONLY, "has no effect on your own Generator")
        if self.engine == "transformers":
            self.refuse(VLLM_ONLY, "is a setting of vLLM, and contradicts --engine transformers")
        if self.engine != "openai":
            self.refuse(("base_url", "concurrency"), "needs --engine openai")
        elif self.base_url is None:
            raise SettingsError("--engine openai needs your server's --base-url, such as http://localhost:8000/v1")
        else:
            check_url(self.base_url)
            self.refuse(("dtype", "max_model_len", *VLLM_ONLY), "has no effect on a server; set it when you start that")

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Fails if one of these settings was given, since it would be ignored."""
        for setting in options_of(type(self)):
            if setting.name in names and getattr(self, setting.name) != setting.default:
                raise SettingsError(f"{flag(setting.name)} {reason}")
