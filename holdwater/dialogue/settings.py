"""The options of `chat`, `narrate` and `grade`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Annotated

from annotated_types import Interval

from holdwater.dialogue.terms import Terms, load_terms
from holdwater.options import Count, Natural, Offline, Seeded, Settings, option
from holdwater.paths import FilePath, read_option_file
from holdwater.scoring.settings import MatchSettings


@dataclass(frozen=True)
class TableSettings(Settings):
    panel = "Dialogue"
    image: str | None = option(None, "Take this one scene of the run.", "NAME")
    terms: FilePath | None = option(None, "Your own term lists: cues, jargon, synonyms, objects, scenes.", "TOML")


def read_terms(path: FilePath | None) -> Terms:
    return load_terms("" if path is None else read_option_file("--terms ", path))


def terms_binding(terms: Terms) -> dict[str, str]:
    return {"terms": _digest(repr(terms))}


@dataclass(frozen=True)
class PromptSettings(Settings):
    panel = "Dialogue"
    system_prompt: FilePath | None = option(None, "Your own system prompt, as for another domain.")
    max_tokens: Count = option(128, "The longest answer, in tokens.", binds=True)
    system: str = field(init=False, repr=False)

    def check(self) -> None:
        path, ours = self.system_prompt, files(__package__).joinpath("system_prompt.txt").read_text(encoding="utf-8")
        object.__setattr__(self, "system", ours.strip() if path is None else read_option_file("--system-prompt ", path))

    def binding(self) -> dict[str, str | int]:
        return {"system_prompt": _digest(self.system)} | super().binding()


@dataclass(frozen=True)
class ChatSettings(Seeded, Offline):
    panel = "Dialogue"
    ask: str | Sequence[str] | None = option(None, "Answer this question, and end.", "QUESTION")
    retries: Natural = option(2, "More tries at wording an answer, before the composed one is shown.")
    unchecked: bool = option(False, "Show the model's first answer, with its problems.")


@dataclass(frozen=True)
class SampleSettings(MatchSettings):
    panel = "Dialogue"
    samples: Natural = option(0, "More why-answers to draw for each scene, for CoTA and token rank.", binds=True)
    temperature: Annotated[float, Interval(gt=0, le=2)] = option(1.0, "The samples' temperature.", binds=True)


def _digest(text: str) -> str:
    return "sha256-" + hashlib.sha256(text.encode()).hexdigest()[:32]
