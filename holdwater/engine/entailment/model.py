"""Puts pairs through a network in batches. On a GPU, several threads may have pairs queued at once."""

import threading
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch

from holdwater.engine.entailment.networks import Network, send
from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.engine.entailment.tokens import PairTemplate, SortedPairs, TokenisedSteps, padded_cost
from holdwater.errors import ModelError
from holdwater.meter import Meter

# On a CPU a batch's activations should stay in the cache. On a GPU a batch should outlast its 200 kernel launches.
TOKENS_PER_BATCH = {"cpu": 768, "cuda": 32_768}
_RECOVERY_PER_BATCH = 1.02  # a halved budget is whole again after 36 batches


class NetworkEntailment:
    def __init__(self, network: Network, template: PairTemplate, columns: list[int], runtime: str) -> None:
        """`columns` are the places among the logits of entailment and, if the model has it, of contradiction."""
        self.network, self.template, self.columns, self.runtime = network, template, columns, runtime
        self.budget: float = TOKENS_PER_BATCH[network.device.type]
        self.recheck: tuple[NetworkEntailment, float] | None = None
        """A more precise model, and the distance from the threshold within which its answer replaces this one's."""
        self._queueing, self._stream = threading.Lock(), None
        self.is_asynchronous = network.device.type == "cuda"
        if self.is_asynchronous:
            # With a stream of its own, neither a recheck nor the caller's work queues behind later submissions.
            self._stream = torch.cuda.Stream(network.device)
            self._stream.wait_stream(torch.cuda.current_stream(network.device))  # which has loaded the weights

    def probabilities(
        self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter
    ) -> np.ndarray:
        return self.submit(steps, premises, hypotheses, meter)()

    def labels(self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        return self._queue(steps, premises, hypotheses, meter)()

    def upload(self, values: np.ndarray) -> Array:
        return send(values, self.network.device) if self._stream else values

    def submit(
        self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter
    ) -> Callable[[], np.ndarray]:
        """Queues the pairs. The function that it returns waits for these pairs alone, and gives their probabilities."""
        labels = self._queue(steps, premises, hypotheses, meter)

        def collect() -> np.ndarray:
            result = labels()[:, 0].copy()
            if self.recheck and len(close := np.flatnonzero(np.abs(result - THRESHOLD) < self.recheck[1])):
                with meter.stage("recheck"):
                    result[close] = self.recheck[0].submit(steps, premises[close], hypotheses[close], Meter())()
                meter.count("nli_pairs_rechecked", len(close))
            return result

        return collect

    def _queue(
        self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter
    ) -> Callable[[], np.ndarray]:
        if not len(premises):
            return lambda: np.empty((0, 2), np.float32)
        pairs = SortedPairs(steps, premises, hypotheses, self.template)
        meter.runtimes["nli"] = self.runtime
        meter.count("nli_pairs_cut", pairs.cut)
        with self._queueing, torch.no_grad(), torch.cuda.stream(self._stream) if self._stream else nullcontext():
            logits = torch.cat(self._logits(pairs, meter)).to("cpu", non_blocking=True)
            arrived = self._stream.record_event() if self._stream else None

        def collect() -> np.ndarray:
            if arrived:
                arrived.synchronize()
            if not logits.isfinite().all():
                raise ModelError("the NLI model overflowed at this precision; use --precision fp32")
            result = np.full((len(premises), 2), np.nan, np.float32)
            result[pairs.order, : len(self.columns)] = logits.softmax(-1).numpy()[:, self.columns]
            return result

        return collect

    def _logits(self, pairs: SortedPairs, meter: Meter) -> list[torch.Tensor]:
        logits, done, pads, kind = [], 0, self.network.pads, self.network.device.type
        while done < len(pairs.order):
            batch = pairs.batch(done, self.budget, pads, on_gpu=kind == "cuda")
            count = len(batch.offsets) - 1
            try:
                logits.append(self.network(batch))
            except torch.OutOfMemoryError as error:
                if count == 1:
                    raise ModelError(
                        "the GPU has no room for even one NLI pair; lower --gpu-memory-utilization or free the card"
                    ) from error
                self.budget = (count * padded_cost(batch.width) if pads else len(batch.ids)) / 2
                meter.count("batches_halved")
                continue
            self.budget = min(self.budget * _RECOVERY_PER_BATCH, TOKENS_PER_BATCH[kind])
            done += count
            meter.count("nli_pairs", count)
            meter.count("nli_tokens", len(batch.ids))
            meter.count("nli_padding", count * batch.width - len(batch.ids) if pads else 0)
        return logits
