"""The NLI model of a job: settled before any weights load, loaded on first use, and shared by the shards in flight.

A GPU answers later than it is asked. So several shards are in flight, each in a thread, and they take turns on the
host: a shard gives up its turn while it waits for the device. No measure ever runs beside another.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdwater.engine.entailment.protocol import PairModel, UserEntailment
from holdwater.engine.entailment.settings import NLI, NliSettings, entailment_label
from holdwater.engine.entailment.tokens import export_tokenizer
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.user_models import is_named
from holdwater.meter import Meter

# One shard on the device, one queued behind it, and one choosing its next pairs or being written.
MOST_IN_FLIGHT = 3


@dataclass(frozen=True)
class NliPlan:
    """Picklable, so that every worker loads the same model."""

    identity: dict[str, str | None]
    encode: Callable[[list[str]], Any]
    """Encodes a shard's distinct steps for the model. It is all that a process needs to prepare shards."""
    load: Callable[[], PairModel]


def plan_nli(settings: NliSettings, store: ModelStore) -> NliPlan:
    if not is_named(settings.nli):
        return NliPlan(NLI.identify(settings.nli), list, lambda: UserEntailment(NLI.build(settings.nli)))
    files = store.find(settings.nli, NLI.option)
    entailment_label(files.config(), files.name)
    tokenizer = export_tokenizer(files, settings.trust_remote_code)
    return NliPlan(files.identity, tokenizer, lambda: _load(files, settings))


def _load(files: ModelFiles, settings: NliSettings) -> PairModel:
    from holdwater.engine.entailment.loading import load_nli  # imports torch, which planning does without

    return load_nli(files, settings)


class SharedNli:
    def __init__(self, plan: NliPlan) -> None:
        self.plan = plan
        self.turn = threading.RLock()
        """Held by the shard whose measures are running, and so by whoever calls `ask`."""
        self._model: PairModel | None = None
        self._last_answered = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads its own copy."""
        return SharedNli, (self.plan,)

    @property
    def in_flight(self) -> int:
        """On a CPU, more than one would only delay each shard's end."""
        return MOST_IN_FLIGHT if self._model and self._model.is_asynchronous else 1

    def load(self, meter: Meter) -> PairModel:
        if self._model is None:
            with meter.stage("load"):
                self._model = self.plan.load()
        return self._model

    def ask(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        """Each pair's probability of entailment. `steps` are encoded, and pairs are indices into them."""
        with self.asking(meter) as model:
            return model.probabilities(steps, premises, hypotheses, meter)

    @contextmanager
    def asking(self, meter: Meter) -> Iterator[PairModel]:
        """Gives the model, and on a GPU gives up the shard's turn until it has answered."""
        model = self.load(meter)
        with meter.stage("entail"):
            if not model.is_asynchronous:
                yield model
                return
            began = time.perf_counter()
            self.turn.release()
            try:
                yield model
            finally:
                answered = time.perf_counter()
                queued, self._last_answered = max(self._last_answered - began, 0), answered
                self.turn.acquire()
                # Time spent behind other shards is in their seconds already.
                meter.seconds["entail"] -= queued + time.perf_counter() - answered
