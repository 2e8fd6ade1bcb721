"""The NLI model of a job: loaded on first use, and shared by the shards in flight.

A GPU answers later than it is asked. So several shards are in flight, each in a thread, and they take turns on the
host: a shard gives up its turn while it waits for the device. No measure ever runs beside another.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from holdwater.engine.entailment.plan import NliPlan
from holdwater.engine.entailment.protocol import PairModel
from holdwater.meter import Meter

# One shard on the device, one queued behind it, and one choosing its next pairs or being written.
MOST_IN_FLIGHT = 3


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
        model = self.load(meter)
        with meter.stage("entail"), self._away(meter) if self.in_flight > 1 else nullcontext():
            return model.probabilities(steps, premises, hypotheses, meter)

    def labels(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        """A row for each pair: the probabilities of entailment and of contradiction.

        Contradiction is NaN where the model has no such label. Close calls are not asked again in fp32.
        """
        model = self.load(meter)
        with meter.stage("entail"), self._away(meter) if self.in_flight > 1 else nullcontext():
            return model.labels(steps, premises, hypotheses, meter)

    @contextmanager
    def _away(self, meter: Meter) -> Iterator[None]:
        began = time.perf_counter()
        self.turn.release()
        try:
            yield
        finally:
            answered = time.perf_counter()
            queued, self._last_answered = max(self._last_answered - began, 0), answered
            self.turn.acquire()
            # Time spent behind other shards is in their seconds already.
            meter.seconds["entail"] -= queued + time.perf_counter() - answered
