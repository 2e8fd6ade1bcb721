"""What to ask a model for."""

import csv
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from holdwater.errors import SettingsError, first_line, flag, require_choice, require_count
from holdwater.scoring.probing import wording
from holdwater.scoring.schema import KINDS

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class ProbeSettings:
    kind: Sequence[str] = ("cot",)
    weighted: bool = False
    samples: int = 5
    paraphrases: int = 10
    temperature: float = 1.0
    max_tokens: int = 512
    faithfulness: bool = False
    seed: int = 0
    top_k: int = 3
    score_text: str = "reply"
    prompt: Mapping[str, FilePath] | None = None
    synonyms: FilePath | None = None

    # The files are read once, here, so workers need no access to them and an edit can't change a run midway.
    templates: Mapping[str, str] = field(init=False, repr=False)
    synonym_table: Mapping[str, str] | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        asked = self.kind if isinstance(self.kind, list | tuple) and self.kind else [self.kind]
        for kind in asked:
            require_choice("kind", kind, KINDS)
        object.__setattr__(self, "kind", tuple(kind for kind in KINDS if kind in asked))
        self._check()
        object.__setattr__(self, "templates", {name: _read_template(name, path) for name, path in self._prompts()})
        object.__setattr__(self, "synonym_table", None if self.synonyms is None else _read_synonyms(self.synonyms))

    def binding(self) -> dict[str, Any]:
        """The settings that bind a run folder. Files count by their content."""
        plain = {option.name: getattr(self, option.name) for option in fields(self) if option.init}
        ours = {name: value for name, value in vars(wording).items() if name.isupper()}
        return plain | {
            "kind": list(self.kind),
            "prompt": {"built_in": _digest(ours), **self.templates},
            "synonyms": None if self.synonym_table is None else _digest(self.synonym_table),
        }

    def _check(self) -> None:
        for name, minimum in {"samples": 0, "paraphrases": 0, "max_tokens": 1, "seed": 0, "top_k": 1}.items():
            require_count(name, getattr(self, name), minimum)
        for name in ("weighted", "faithfulness"):
            if not isinstance(getattr(self, name), bool):
                raise SettingsError(f"{flag(name)} must be True or False, not {getattr(self, name)!r}")
        require_choice("score_text", self.score_text, ("reply", "thinking"))
        if not isinstance(self.temperature, int | float) or not 0 <= self.temperature <= 2:  # vLLM takes no more
            raise SettingsError(f"--temperature must be a number from 0 to 2, not {self.temperature!r}")
        if self.temperature == 0 and self.samples:
            raise SettingsError(
                "--temperature 0 makes every sample a copy of the original; raise it, or use --samples 0"
            )
        if self.weighted and "tokens" not in self.kind:
            raise SettingsError("--weighted asks for weighted words, so it needs --kind tokens")
        if self.synonyms is not None and not (self.faithfulness and "tokens" in self.kind):
            raise SettingsError(
                "--synonyms is for the counterfactual test, so it needs --faithfulness and --kind tokens"
            )

    def _prompts(self) -> list[tuple[str, FilePath]]:
        if not isinstance(self.prompt, Mapping | None):
            raise SettingsError(f"--prompt must map a prompt's name to a file, not {self.prompt!r}")
        for name in self.prompt or {}:
            require_choice("prompt", name, wording.TEMPLATES)
        return sorted((self.prompt or {}).items())


def _read(option: str, path: FilePath) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, TypeError, ValueError) as error:
        raise SettingsError(f"{option}{path} can't be read as a UTF-8 file ({first_line(error)})") from error


def _read_template(name: str, path: FilePath) -> str:
    template = _read(f"--prompt {name}=", path).strip()
    required = wording.REQUIRED_PLACEHOLDER.get(name, "{question}")
    if not template or required not in template:
        raise SettingsError(f"--prompt {name}={path} has no {required or 'text'} in it")
    return template


def _read_synonyms(path: FilePath) -> dict[str, str]:
    rows = csv.DictReader(_read("--synonyms ", path).splitlines())
    table: dict[str, str] = {}
    try:
        if not {"word", "synonym"} <= set(rows.fieldnames or ()):
            raise SettingsError(f"--synonyms {path} needs a header with the columns word and synonym")
        for row in rows:
            word, synonym = (row["word"] or "").strip().casefold(), (row["synonym"] or "").strip()
            if not word or not synonym:
                raise SettingsError(f"--synonyms {path}: line {rows.line_num} lacks a word or its synonym")
            if table.setdefault(word, synonym) != synonym:
                raise SettingsError(f"--synonyms {path}: line {rows.line_num} gives {word!r} a second synonym")
    except csv.Error as error:
        raise SettingsError(f"--synonyms {path} is not valid CSV ({first_line(error)})") from error
    if not table:
        raise SettingsError(f"--synonyms {path} has no rows")
    return table


def _digest(content: Mapping[str, Any]) -> str:
    return "sha256-" + hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
