"""What to ask a model for."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from holdwater.errors import SettingsError, first_line, require_choice, require_count, require_switch
from holdwater.paths import FilePath, read_option_file
from holdwater.scoring.probing import wording
from holdwater.scoring.probing.prompts import Prompts, digest
from holdwater.scoring.schema import KINDS


@dataclass(frozen=True)
class ProbeSettings:
    kind: Sequence[str] = ("cot",)
    weighted: bool = False
    samples: int = 5
    paraphrases: int = 10
    stop_early: bool = False
    temperature: float = 1.0
    max_tokens: int = 512
    seed: int = 0
    prompt: Mapping[str, FilePath] | None = None
    synonyms: FilePath | None = None
    measure_prompts: Mapping[str, wording.Prompt] = field(default_factory=dict)
    """Those of the job's measures."""
    other_prompts: Mapping[str, wording.Prompt] = field(default_factory=dict)
    """Those of the other built-in measures, which --prompt may name to no effect."""

    # The files are read once, here, so workers need no access to them and an edit can't change a run midway.
    templates: Mapping[str, str] = field(init=False, repr=False)
    synonym_table: Mapping[str, str] | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        asked = self.kind if isinstance(self.kind, list | tuple) and self.kind else [self.kind]
        for kind in asked:
            require_choice("kind", kind, KINDS)
        object.__setattr__(self, "kind", tuple(kind for kind in KINDS if kind in asked))
        self._check()
        object.__setattr__(self, "templates", self._read_templates())
        object.__setattr__(self, "synonym_table", None if self.synonyms is None else _read_synonyms(self.synonyms))

    def prompts(self, top_k: int) -> Prompts:
        return Prompts({**wording.PROMPTS, **self.measure_prompts}, self.templates, top_k)

    def binding(self) -> dict[str, Any]:
        """The settings that bind a run folder. Files count by their content."""
        names = ("weighted", "samples", "paraphrases", "temperature", "max_tokens", "seed")
        used = [*self.kind, "answer_cue", *self.measure_prompts]
        used += [name for name, asked in (("weighted", self.weighted), ("paraphrase", self.paraphrases)) if asked]
        return {name: getattr(self, name) for name in names} | {
            **({"stop_early": True} if self.stop_early else {}),
            "kind": list(self.kind),
            "prompt": dict(self.templates),
            "wording": self.prompts(0).digests(used),
            "synonyms": None if self.synonym_table is None else digest(self.synonym_table),
        }

    def _check(self) -> None:
        for name, minimum in {"samples": 0, "paraphrases": 0, "max_tokens": 1, "seed": 0}.items():
            require_count(name, getattr(self, name), minimum)
        require_switch("weighted", self.weighted)
        require_switch("stop_early", self.stop_early)
        if not isinstance(self.temperature, int | float) or not 0 <= self.temperature <= 2:  # vLLM takes no more
            raise SettingsError(f"--temperature must be a number from 0 to 2, not {self.temperature!r}")
        if self.temperature == 0 and self.samples:
            raise SettingsError(
                "--temperature 0 makes every sample a copy of the original; raise it, or use --samples 0"
            )
        if self.weighted and "tokens" not in self.kind:
            raise SettingsError("--weighted asks for weighted words, so it needs --kind tokens")
        if self.synonyms is not None and not ("synonym" in self.measure_prompts and "tokens" in self.kind):
            raise SettingsError(
                "--synonyms is for the counterfactual test, so it needs --faithfulness and --kind tokens"
            )

    def _read_templates(self) -> dict[str, str]:
        if not isinstance(self.prompt, Mapping | None):
            raise SettingsError(f"--prompt must map a prompt's name to a file, not {self.prompt!r}")
        known, templates = {**wording.PROMPTS, **self.other_prompts, **self.measure_prompts}, {}
        for name, path in sorted((self.prompt or {}).items()):
            require_choice("prompt", name, known)
            templates[name], required = read_option_file(f"--prompt {name}=", path), known[name].required
            if required not in templates[name]:
                raise SettingsError(f"--prompt {name}={path} has no {required} in it")
        return templates


def _read_synonyms(path: FilePath) -> dict[str, str]:
    rows = csv.DictReader(read_option_file("--synonyms ", path).splitlines())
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
