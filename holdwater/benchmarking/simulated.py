"""Scores the whole input on a simulated GPU, to show whether the host could keep a real one busy."""

import threading
import time
from typing import Any

import numpy as np

from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.subjects import LookUp
from holdwater.benchmarking.workload import Workload
from holdwater.engine.entailment.batching import SortedPairs
from holdwater.engine.entailment.loading import pair_template
from holdwater.engine.entailment.model import TOKENS_PER_BATCH
from holdwater.engine.entailment.tokens import PairTemplate
from holdwater.meter import Meter


class SimulatedDevice(LookUp):
    """Answers `rate` pairs a second, in the order asked, while the host goes on. The host builds real batches."""

    is_asynchronous = True

    def __init__(self, rate: int, template: PairTemplate) -> None:
        self._rate, self._template, self._queueing = rate, template, threading.Lock()
        self._busy: list[tuple[float, float]] = []
        self._first_shard_done = 0.0

    def probabilities(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        pairs, done = SortedPairs(steps, premises, hypotheses, self._template), 0
        with self._queueing:
            while done < len(premises):
                count = len(pairs.batch(done, TOKENS_PER_BATCH["cuda"], pads=True, on_gpu=True).padded()["input_ids"])
                start = max(time.perf_counter(), self._busy[-1][1] if self._busy else 0)
                self._busy.append((start, start + count / self._rate))
                done += count
            answered = self._busy[-1][1]
        meter.count("nli_pairs", done)
        answers = super().probabilities(steps, premises, hypotheses, meter)
        time.sleep(max(answered - time.perf_counter(), 0))
        return answers

    def upload(self, values: np.ndarray) -> np.ndarray:
        """Each shard ends with this."""
        self._first_shard_done = self._first_shard_done or time.perf_counter()
        return values

    def idle_share(self) -> float | None:
        """From the end of the first shard to the last answer."""
        busy = [(start, end) for start, end in self._busy if start >= self._first_shard_done]
        return 1 - sum(end - start for start, end in busy) / (busy[-1][1] - self._first_shard_done) if busy else None

    def pairs_per_second(self) -> float:
        """Over the same time. At a rate that no host can feed, this is the host's limit."""
        return self._rate * (1 - (self.idle_share() or 0))


def simulated_stage(work: Workload) -> Result:
    rate, template = work.settings.device_rate, pair_template(work.subject.tokenizer, work.subject.config)
    idle = []

    def score(limit: int | None = None) -> int:
        device = SimulatedDevice(rate, template)
        pairs = work.score(device, limit).stats["nli_pairs"]
        idle.append(device.idle_share())
        return int(pairs)

    result, _ = measure("simulated", f"{rate:,} pairs/s", "pairs", int, score, work.settings.repeats, lambda: score(8))
    shares = [share for share in idle[1:] if share is not None]
    result.details["device_idle"] = float(np.median(shares)) if shares else None
    return result
