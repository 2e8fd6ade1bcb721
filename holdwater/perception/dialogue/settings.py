"""The options of `chat`, `narrate` and `grade`."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from holdwater.errors import SettingsError, first_line, flag, require_count, require_switch
from holdwater.perception.dialogue.prompt import default_system_prompt
from holdwater.perception.dialogue.terms import Terms, load_terms

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class TermSettings:
    terms: FilePath | None = None
    lists: Terms = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "lists", load_terms("" if self.terms is None else _read("terms", self.terms)))

    def binding(self) -> dict[str, str]:
        return {"terms": _digest(repr(self.lists))}


@dataclass(frozen=True)
class PromptSettings:
    system_prompt: FilePath | None = None
    max_tokens: int = 128
    system: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_count("max_tokens", self.max_tokens)
        path = self.system_prompt
        object.__setattr__(self, "system", default_system_prompt() if path is None else _read("system_prompt", path))

    def binding(self) -> dict[str, str | int]:
        return {"system_prompt": _digest(self.system), "max_tokens": self.max_tokens}


@dataclass(frozen=True)
class ChatSettings:
    retries: int = 2
    unchecked: bool = False
    seed: int = 0
    models: FilePath | None = None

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


@dataclass(frozen=True)
class ImageSettings:
    image: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.image, str | None):
            raise SettingsError(f"--image must be an image's name, not {self.image!r}")


def _read(keyword: str, path: FilePath) -> str:
    try:
        text = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, TypeError, ValueError) as error:
        raise SettingsError(f"{flag(keyword)} {path} can't be read as a UTF-8 file ({first_line(error)})") from error
    if not text:
        raise SettingsError(f"{flag(keyword)} {path} is empty")
    return text


def _digest(text: str) -> str:
    return "sha256-" + hashlib.sha256(text.encode()).hexdigest()[:32]
