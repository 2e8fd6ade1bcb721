"""The options of `chat`, `narrate` and `grade`."""

import hashlib
from dataclasses import dataclass, field
from importlib.resources import files

from holdwater.dialogue.terms import Terms, load_terms
from holdwater.errors import SettingsError, require_count, require_switch
from holdwater.paths import FilePath, read_option_file


def read_terms(path: FilePath | None) -> Terms:
    return load_terms("" if path is None else read_option_file("--terms ", path))


def terms_binding(terms: Terms) -> dict[str, str]:
    return {"terms": _digest(repr(terms))}


@dataclass(frozen=True)
class PromptSettings:
    system_prompt: FilePath | None = None
    max_tokens: int = 128
    system: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_count("max_tokens", self.max_tokens)
        path, ours = self.system_prompt, files(__package__).joinpath("system_prompt.txt").read_text(encoding="utf-8")
        object.__setattr__(self, "system", ours.strip() if path is None else read_option_file("--system-prompt ", path))

    def binding(self) -> dict[str, str | int]:
        return {"system_prompt": _digest(self.system), "max_tokens": self.max_tokens}


@dataclass(frozen=True)
class ChatSettings:
    retries: int = 2
    unchecked: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("retries", self.retries, minimum=0)
        require_switch("unchecked", self.unchecked)
        require_count("seed", self.seed, minimum=0)


@dataclass(frozen=True)
class SampleSettings:
    samples: int = 0
    temperature: float = 1.0
    entailment: str = "mutual"
    top_k: int = 3

    def __post_init__(self) -> None:
        require_count("samples", self.samples, minimum=0)
        if not isinstance(self.temperature, int | float) or not 0 < self.temperature <= 2:
            raise SettingsError(f"--temperature must be above 0 and at most 2, not {self.temperature!r}")


def _digest(text: str) -> str:
    return "sha256-" + hashlib.sha256(text.encode()).hexdigest()[:32]
