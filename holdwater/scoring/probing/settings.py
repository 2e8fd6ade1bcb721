"""What to ask a model for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from annotated_types import Interval

from holdwater.errors import SettingsError, require_choice
from holdwater.options import Count, Natural, Seeded, option
from holdwater.paths import FilePath, read_option_file
from holdwater.scoring.probing import wording
from holdwater.scoring.probing.prompts import Prompts, digest
from holdwater.scoring.schema import KINDS

Temperature = Annotated[float, Interval(ge=0, le=2)]  # vLLM takes no more


@dataclass(frozen=True)
class ProbeSettings(Seeded):
    panel = "Probing"
    kind: Sequence[Literal["cot", "tokens"]] = option(("cot",), "A chain of thought, or ranked words.", binds=True)
    weighted: bool = option(False, "With --kind tokens, also ask for weighted words.", binds=True)
    samples: Natural = option(5, "How many replies are drawn at --temperature.", binds=True)
    paraphrases: Natural = option(10, "How many paraphrases of the question are answered.", binds=True)
    stop_early: bool = option(False, "Draw a question's probes in rounds, until its vote is settled.", binds=True)
    temperature: Temperature = option(1.0, "The samples' temperature. The original is greedy.", binds=True)
    max_tokens: Count = option(512, "The longest reply, in tokens.", binds=True)
    faithfulness: bool = option(False, "Add the faithfulness measure to the others.")
    prompt: Mapping[str, FilePath] | None = option(None, "Replace a prompt with a template file.", "NAME=FILE")
    synonyms: FilePath | None = option(None, "Your own word,synonym table for the counterfactual test.", "CSV")

    measure_prompts: Mapping[str, wording.Prompt] = field(default_factory=dict)
    templates: Mapping[str, str] = field(default_factory=dict, repr=False)
    synonym_table: Mapping[str, str] | None = field(default=None, repr=False)

    def check(self) -> None:
        if not self.kind:
            raise SettingsError("--kind must be one of cot, tokens, not an empty list")
        object.__setattr__(self, "kind", tuple(kind for kind in KINDS if kind in self.kind))
        if self.temperature == 0 and self.samples:
            raise SettingsError(
                "--temperature 0 makes every sample a copy of the original; raise it, or use --samples 0"
            )
        if self.weighted and "tokens" not in self.kind:
            raise SettingsError("--weighted asks for weighted words, so it needs --kind tokens")

    def for_job(
        self, measure_prompts: Mapping[str, wording.Prompt], read_synonyms: Callable[[FilePath], Mapping[str, str]]
    ) -> "ProbeSettings":
        """Reads the files once, so that workers need no access to them and an edit can't change a run midway."""
        if self.synonyms is not None and not ("synonym" in measure_prompts and "tokens" in self.kind):
            raise SettingsError(
                "--synonyms is for the counterfactual test, so it needs --faithfulness and --kind tokens"
            )
        known, templates = {**wording.PROMPTS, **measure_prompts}, {}
        for name, path in sorted((self.prompt or {}).items()):
            require_choice("prompt", name, known)
            templates[name], required = read_option_file(f"--prompt {name}=", path), known[name].required
            if required not in templates[name]:
                raise SettingsError(f"--prompt {name}={path} has no {required} in it")
        synonyms = None if self.synonyms is None else read_synonyms(self.synonyms)
        return replace(self, measure_prompts=measure_prompts, templates=templates, synonym_table=synonyms)

    def prompts(self, top_k: int) -> Prompts:
        return Prompts({**wording.PROMPTS, **self.measure_prompts}, self.templates, top_k)

    def binding(self) -> dict[str, Any]:
        """Files count by their content."""
        used = [*self.kind, "answer_cue", *self.measure_prompts]
        used += [name for name, asked in (("weighted", self.weighted), ("paraphrase", self.paraphrases)) if asked]
        return super().binding() | {
            "seed": self.seed,
            "prompt": dict(self.templates),
            "wording": self.prompts(0).digests(used),
            "synonyms": None if self.synonym_table is None else digest(self.synonym_table),
        }
