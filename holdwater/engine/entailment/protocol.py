"""How an NLI model plugs in: the public Protocol, the private one, and the adapter between them."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from holdwater.errors import ModelError
from holdwater.meter import Meter

THRESHOLD = 0.5

Array = Any
"""A NumPy array, or on a GPU a torch tensor."""


@runtime_checkable
class Entailment(Protocol):
    """Your own NLI model. `name` goes into the manifest."""

    name: str

    def entail(self, premises: list[str], hypotheses: list[str]) -> Sequence[float] | np.ndarray:
        """The probability, from 0 to 1, that each premise entails its hypothesis."""


class PairModel(Protocol):
    """What scoring calls. Steps are encoded once for a shard, and pairs are indices into them."""

    is_asynchronous: bool
    """Whether other threads may queue their pairs while one waits for its own."""

    def probabilities(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray: ...

    def labels(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        """A row for each pair: the probabilities of entailment and of contradiction, which is NaN if there is none.

        Neutral is what they leave. Unlike `probabilities`, this asks no close call again in fp32.
        """

    def upload(self, values: np.ndarray) -> Array:
        """The values on the model's device."""


class UserEntailment:
    """Fits an `Entailment` to `PairModel`. Its encoded steps are the strings themselves."""

    PAIRS_PER_CALL = 4096
    is_asynchronous = False

    def __init__(self, model: Entailment) -> None:
        self.model = model

    def probabilities(self, steps: list[str], premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        result = np.empty(len(premises), np.float32)
        for start in range(0, len(result), self.PAIRS_PER_CALL):
            part = slice(start, start + self.PAIRS_PER_CALL)
            left, right = ([steps[index] for index in side[part].tolist()] for side in (premises, hypotheses))
            result[part] = self._checked(self.model.entail(left, right), len(left))
            meter.count("nli_pairs", len(left))
        return result

    def labels(self, steps: list[str], premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        entailed = self.probabilities(steps, premises, hypotheses, meter)
        return np.stack([entailed, np.full_like(entailed, np.nan)], axis=1)

    def upload(self, values: np.ndarray) -> Array:
        return values

    def _checked(self, answer: Any, pairs: int) -> np.ndarray:
        try:
            values = np.asarray(answer, np.float32)
        except (TypeError, ValueError) as error:
            raise ModelError(f"the NLI model {self.model.name} must return numbers ({error})") from error
        if values.shape != (pairs,):
            raise ModelError(f"the NLI model {self.model.name} returned the shape {values.shape} for {pairs} pairs")
        if not np.all((values >= 0) & (values <= 1)):
            raise ModelError(f"the NLI model {self.model.name} returned a value that is not between 0 and 1")
        return values
