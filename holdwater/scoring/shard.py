"""A shard as measures see it: its parsed replies, the columns so far, and the models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.engine.generation import Engine, Reply, Request
from holdwater.errors import SettingsError
from holdwater.meter import Meter
from holdwater.replies.reading import STORED, Reading
from holdwater.scoring.nli import SharedNli
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.probing.question import Question
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.settings import ScoringSettings

_ABOUT = ("id", "kind", "question", "dataset", "answer_type", "context")


@dataclass(slots=True)
class ParsedQuestion(Question):
    kind: str
    replies: list[Reading]

    @property
    def original(self) -> Reading:
        return self.replies[0]

    @property
    def probes(self) -> list[Reading]:
        """Whatever their status."""
        return [reply for reply in self.replies if reply.role in PROBE_ROLES]


@dataclass
class ParsedShard:
    """Replies are numbered through the shard, as the rows of `explanations` are. A question's first is its original."""

    rows: pa.Table
    """The input, with a row for each question."""
    settings: ScoringSettings
    meter: Meter
    scores: dict[str, pa.Array]
    explanations: dict[str, pa.Array]
    """With `scores`, the columns that parsing and earlier measures have filled."""
    question_of_reply: np.ndarray
    first_replies: np.ndarray
    compared: np.ndarray
    """The probes that are usable, and whose original is."""
    prepared: dict[str, Any] = field(default_factory=dict)
    computed: set[str] = field(default_factory=set)
    encode: Callable[[list[str]], Any] = list
    """Tokenises texts for the NLI model."""
    nli: SharedNli | None = None
    asker: Asker | None = None
    engine: Callable[[Meter], Engine] | None = None
    """Gives the language model, for a measure that needs one."""

    @cached_property
    def questions(self) -> list[ParsedQuestion]:
        given = self.rows["replies"].combine_chunks().flatten()
        columns = {name: given.field(name) for name in ("role", "text")} | self.explanations
        return self.group(list(map(Reading, *(columns[name].to_pylist() for name in STORED))))

    @cached_property
    def logprobs(self) -> tuple[list[float | None], list[float | None]]:
        """Each reply's sum over its tokens, and its mean."""
        given, count = self.rows["replies"].combine_chunks().flatten(), len(self.question_of_reply)
        lists = given.field("logprobs")
        sizes = lists.value_lengths().fill_null(0).to_numpy()
        sums = np.bincount(np.repeat(np.arange(count), sizes), lists.flatten().to_numpy(), count)
        means = sums / np.maximum(sizes, 1)
        summed = pa.array(sums, pa.float64(), mask=sizes == 0)
        if "summed_logprob" in given.type.names:
            summed = summed.fill_null(given.field("summed_logprob"))
        return summed.to_pylist(), pa.array(means, mask=sizes == 0).to_pylist()

    def group(self, replies: list[Reading]) -> list[ParsedQuestion]:
        bounds = [*self.first_replies.tolist(), len(replies)]
        about = self.rows.select([name for name in self.rows.column_names if name in _ABOUT]).to_pylist()
        return [
            ParsedQuestion(
                row["id"],
                row["question"],
                row.get("dataset"),
                row["answer_type"],
                None,
                row["kind"],
                replies[a:b],
                context=row.get("context"),
            )
            for row, (a, b) in zip(about, pairwise(bounds), strict=True)
        ]

    def entail(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        """The probability that each premise entails its hypothesis. For a measure that needs `nli`."""
        if not len(premises):
            return np.empty(0, np.float32)
        if self.nli is None:
            raise SettingsError("a measure calls `entail`, so its `needs` must name 'nli'")
        texts = pa.array([*premises, *hypotheses], pa.large_string()).dictionary_encode()
        left, right = np.split(texts.indices.to_numpy().astype(np.int64), [len(premises)])
        return self.nli.ask(self.encode(texts.dictionary.to_pylist()), left, right, self.meter)

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """A reply for each request. For a measure that needs `generator`."""
        if self.asker is None:
            raise SettingsError("a measure calls `generate`, so its `needs` must name 'generator'")
        return self.asker.ask(requests)

    def __getstate__(self) -> dict[str, Any]:
        """A helper sends back only arrays. The job has the rows already, and rebuilds `questions` if it must."""
        return {
            name: value for name, value in vars(self).items() if name not in ("rows", "questions", "logprobs", "encode")
        }
