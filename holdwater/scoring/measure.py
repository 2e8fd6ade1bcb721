"""What a measure is. docs/measures.md shows how to write one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import pyarrow as pa

from holdwater.scoring.probing.wording import Prompt

if TYPE_CHECKING:
    from holdwater.scoring.shard import ParsedShard

NLI, GENERATOR, LANGUAGE_MODEL = MODELS = "nli", "generator", "language_model"
"""The generator is the model that wrote the replies. Any language model can read them."""


class Column(NamedTuple):
    """A column that a measure fills."""

    name: str
    type: pa.DataType
    label: str
    """What the summary and the report call it."""
    meaning: str
    tables: tuple[str, ...] = ("scores",)
    """With `explanations` it has a value for each reply. If it is in `scores` too, that gets the original's."""
    is_score: bool = True
    """Whether a number or truth value in `scores` is summarised, reported, and offered to `calibrate`."""
    on_steps: Literal["", "scores", "mark", "notes", "evidence"] = ""
    """How the report shows it on a reply's steps, which count from 0.

    - `scores`: a list with a number from 0 to 1, or null, for each step.
    - `mark`: the one step that it points out.
    - `notes`: a list of structs with a `step`, a `kind` and a `note`.
    - `evidence`: a list with, for each step, a struct of a `verdict` and its `quotes`. For a probe, it may instead
      tell of each step of the original whether the probe bears it out, or by which of its own steps.
    """
    explains: str = ""
    """The column of `scores` or the `mark` that this one gives the grounds for."""

    def field(self) -> pa.Field:
        """It carries its description, so that a stored table can be reported without the measure's code."""
        about = {"label": self.label, "meaning": self.meaning, "is_score": str(int(self.is_score))}
        about |= {key: value for key in ("on_steps", "explains") if (value := getattr(self, key))}
        return pa.field(self.name, self.type, metadata={f"holdwater.{key}": value for key, value in about.items()})

    @classmethod
    def of(cls, field: pa.Field) -> "Column":
        about = {key.decode().removeprefix("holdwater."): value.decode() for key, value in field.metadata.items()}
        told = {key: about[key] for key in ("label", "meaning", "on_steps", "explains") if key in about}
        return cls(field.name, field.type, is_score=about["is_score"] == "1", **told)


class Measure(Protocol):
    """Some columns, and how to compute them. Subclass it, and set `name`, `columns` and `compute`.

    It is pickled for helper processes and workers, so it should load anything large on first use.
    """

    name: str
    columns: Sequence[Column]
    needs: Collection[str] = ()
    """`nli`, `generator`, and the names of measures whose columns it reads."""
    uses: Collection[str] = ()
    """Measures whose columns it reads if the job has them."""
    settings: Mapping[str, Any] = MappingProxyType({})
    """Its own settings, as plain JSON. They bind the run folder."""
    options: Collection[str] = ()
    """The job's scoring options that change its columns, and so bind the folder too."""
    prompts: Mapping[str, Prompt] = MappingProxyType({})
    """What it asks the generator. They bind the folder, and `--prompt` replaces them."""
    counts: Mapping[str, str] = MappingProxyType({})
    """What it counts with `shard.meter.count`, such as why a value is null, and the summary's words for each."""

    def prepare(self, shard: "ParsedShard") -> Any:
        """Work that needs no model, done while the device is on earlier shards. It becomes `shard.prepared[name]`."""
        return None

    def compute(self, shard: "ParsedShard") -> Mapping[str, Any]:
        """Each column's values by its name, with None where there is none."""

    def requests(self, kind: str, steps: int, replies: int) -> tuple[int, int]:
        """For --dry-run: about how many requests a question takes, for a few tokens and for a whole reply."""
        return 0, 0

    def findings(self, stats: Mapping[str, Any]) -> Iterable[str]:
        """For built-in measures: sentences for the summary and the report, from a run's counts."""
        return ()
