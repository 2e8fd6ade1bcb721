"""Puts pairs through a network in batches. On a GPU, several threads may have pairs queued at once."""

import threading
from collections import deque
from concurrent.futures import Future
from contextlib import nullcontext

import numpy as np
import torch

from holdwater.engine.entailment.networks import Network, send
from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.engine.entailment.tokens import PairTemplate, SortedPairs, TokenisedSteps, padded_cost
from holdwater.errors import ModelError
from holdwater.meter import Meter

# On a CPU a batch's activations should stay in the cache. On a GPU a batch should outlast its 100 kernel launches.
TOKENS_PER_BATCH = {"cpu": 768, "cuda": 32_768}
_RECOVERY_PER_BATCH = 1.02  # a halved budget is whole again after 36 batches


class NetworkEntailment:
    def __init__(
        self, network: Network, template: PairTemplate, columns: list[int], runtime: str, is_urgent: bool = False
    ) -> None:
        """`columns` are the places among the logits of entailment and, if the model has it, of contradiction."""
        self.network, self.template, self.columns, self.runtime = network, template, columns, runtime
        self.tokens_per_batch, self._share = TOKENS_PER_BATCH[network.device.type], 1.0
        self.recheck: Recheck | None = None
        self._queueing, self._stream = threading.Lock(), None
        self.is_asynchronous = network.device.type == "cuda"
        if self.is_asynchronous:
            # With a stream of its own, neither a recheck nor the caller's work queues behind later submissions.
            # An urgent one's small kernels also go ahead of the large ones that wait for a multiprocessor.
            self._stream = torch.cuda.Stream(network.device, priority=-1 if is_urgent else 0)
            self._stream.wait_stream(torch.cuda.current_stream(network.device))  # which has loaded the weights

    def probabilities(
        self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter
    ) -> np.ndarray:
        result = self.labels(steps, premises, hypotheses, meter)[:, 0].copy()
        if self.recheck and len(close := np.flatnonzero(np.abs(result - THRESHOLD) < self.recheck.margin)):
            with meter.stage("recheck"):
                result[close] = self.recheck.ask(steps, premises[close], hypotheses[close])
            meter.count("nli_pairs_rechecked", len(close))
        return result

    def labels(self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        result = np.full((len(premises), 2), np.nan, np.float32)
        if not len(premises):
            return result
        pairs = SortedPairs(steps, premises, hypotheses, self.template)
        meter.runtimes["nli"] = self.runtime
        meter.count("nli_pairs_cut", pairs.cut)
        with self._queueing, torch.no_grad(), torch.cuda.stream(self._stream) if self._stream else nullcontext():
            logits = torch.cat(self._logits(pairs, meter)).to("cpu", non_blocking=True)
            arrived = self._stream.record_event() if self._stream else None
        if arrived:  # waits for these pairs alone, while other threads queue theirs
            arrived.synchronize()
        if not logits.isfinite().all():
            raise ModelError("the NLI model overflowed at this precision; use --precision fp32")
        result[pairs.order, : len(self.columns)] = logits.softmax(-1).numpy()[:, self.columns]
        return result

    def upload(self, values: np.ndarray) -> Array:
        return send(values, self.network.device) if self._stream else values

    def _logits(self, pairs: SortedPairs, meter: Meter) -> list[torch.Tensor]:
        logits, done, pads, kind = [], 0, self.network.pads, self.network.device.type
        while done < len(pairs.order):
            batch = pairs.batch(done, self.tokens_per_batch * self._share, pads, on_gpu=kind == "cuda")
            count = len(batch.offsets) - 1
            try:
                logits.append(self.network(batch))
            except torch.OutOfMemoryError as error:
                if count == 1:
                    raise ModelError(
                        "the GPU has no room for even one NLI pair; lower --gpu-memory-utilization or free the card"
                    ) from error
                tokens = count * padded_cost(batch.width) if pads else len(batch.ids)
                self._share = tokens / 2 / self.tokens_per_batch
                meter.count("batches_halved")
                continue
            self._share = min(self._share * _RECOVERY_PER_BATCH, 1)
            done += count
            meter.count("nli_pairs", count)
            meter.count("nli_tokens", len(batch.ids))
            meter.count("nli_padding", count * batch.width - len(batch.ids) if pads else 0)
        return logits


class Recheck:
    """Asks a precise model about the pairs within `margin` of the threshold.

    Those of all the shards that come while it is busy share its next batch.
    """

    def __init__(self, model: NetworkEntailment, margin: float) -> None:
        self.model, self.margin, self._asking = model, margin, threading.Lock()
        self._waiting: deque[tuple[TokenisedSteps, np.ndarray, Future[np.ndarray]]] = deque()

    def ask(self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        self._waiting.append((steps, np.stack([premises, hypotheses]), answer))
        with self._asking:
            if not answer.done():
                self._answer_all()
        return answer.result()

    def _answer_all(self) -> None:
        shards, pairs, answers = zip(*(self._waiting.popleft() for _ in range(len(self._waiting))), strict=True)
        try:
            lengths = [np.diff(each.offsets) for each in shards]
            steps = TokenisedSteps(np.concatenate([each.ids for each in shards]), np.cumsum(np.hstack([0, *lengths])))
            firsts = np.cumsum([0, *map(len, lengths[:-1])])
            premises, hypotheses = np.hstack([own + first for own, first in zip(pairs, firsts, strict=True)])
            found = self.model.probabilities(steps, premises, hypotheses, Meter())
        except BaseException as error:  # or the other shards would wait for ever
            for answer in answers:
                answer.set_exception(error)
        else:
            ends = np.cumsum([own.shape[1] for own in pairs])
            for answer, own in zip(answers, np.split(found, ends[:-1]), strict=True):
                answer.set_result(own)
