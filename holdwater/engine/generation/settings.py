"""Which language model to serve, and how."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields

from holdwater.engine.devices import check_device
from holdwater.engine.generation.protocol import Generator
from holdwater.engine.generation.server_client import check_url
from holdwater.engine.user_models import ModelSlot, is_named
from holdwater.errors import SettingsError, flag, require_choice, require_count, require_switch

LanguageModel = str | os.PathLike[str] | Generator | Callable[[], Generator]

GENERATOR = ModelSlot("--model", "Generator", "generate")
ENGINES = ("auto", "vllm", "transformers", "openai")
DTYPES = ("auto", "float32", "float16", "bfloat16")
VLLM_ONLY = ("quantization", "tensor_parallel_size", "gpu_memory_utilization")
# The device and trust_remote_code are left out: a job's other models read them too.
_SERVED_ONLY = ("engine", "dtype", "max_model_len", "thinking", *VLLM_ONLY)


@dataclass(frozen=True)
class EngineSettings:
    model: LanguageModel
    engine: str = "auto"
    base_url: str | None = field(default=None, repr=False)  # it may hold a password
    device: str = "auto"
    dtype: str = "auto"
    quantization: str | None = None
    tensor_parallel_size: int = 1
    max_model_len: int | None = None
    gpu_memory_utilization: float = 0.8
    """The most of the card that vLLM takes. It gets less where that would leave the NLI model too little."""
    thinking: bool | None = None
    """None leaves it to the model's chat template."""
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        self._check_values()
        if not is_named(self.model):
            self.refuse(_SERVED_ONLY, "has no effect on your own Generator")
        if self.engine == "transformers":
            self.refuse(VLLM_ONLY, "is a setting of vLLM, and contradicts --engine transformers")
        if self.engine != "openai":
            self.refuse(("base_url",), "needs --engine openai")
        elif self.base_url is None:
            raise SettingsError("--engine openai needs your server's --base-url, such as http://localhost:8000/v1")
        else:
            check_url(self.base_url)
            self.refuse(("dtype", "max_model_len", *VLLM_ONLY), "has no effect on a server; set it when you start that")

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Fails if one of these settings was given, since it would be ignored."""
        for setting in fields(self):
            if setting.name in names and getattr(self, setting.name) != setting.default:
                raise SettingsError(f"{flag(setting.name)} {reason}")

    def _check_values(self) -> None:
        GENERATOR.check(self.model)
        require_choice("engine", self.engine, ENGINES)
        check_device(self.device)
        require_choice("dtype", self.dtype, DTYPES)
        require_count("tensor_parallel_size", self.tensor_parallel_size)
        if self.max_model_len is not None:
            require_count("max_model_len", self.max_model_len, minimum=2)
        if not isinstance(self.quantization, str | None):
            raise SettingsError(f"--quantization must be the name of one of vLLM's methods, not {self.quantization!r}")
        share = self.gpu_memory_utilization
        if not isinstance(share, int | float) or not 0 < share <= 1:
            raise SettingsError(f"--gpu-memory-utilization must be above 0 and at most 1, not {share!r}")
        if not isinstance(self.thinking, bool | None):
            raise SettingsError(f"--thinking must be True, False or None, not {self.thinking!r}")
        require_switch("trust_remote_code", self.trust_remote_code)
