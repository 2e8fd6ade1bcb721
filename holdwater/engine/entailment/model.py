"""Puts pairs through a network in batches, and keeps the probabilities on its device."""

import numpy as np
import torch

from holdwater.engine.entailment.batching import SortedPairs
from holdwater.engine.entailment.networks import Network, send
from holdwater.engine.entailment.protocol import THRESHOLD, Array
from holdwater.engine.entailment.tokens import PairTemplate, TokenisedSteps
from holdwater.errors import ModelError
from holdwater.meter import Meter

# On a CPU a batch's activations should stay in the cache. On a GPU a batch should outlast its 200 kernel launches.
TOKENS_PER_BATCH = {"cpu": 768, "cuda": 32_768}


class NetworkEntailment:
    def __init__(self, network: Network, template: PairTemplate, label: int, runtime: str) -> None:
        self.network, self.template, self.label, self.runtime = network, template, label, runtime
        self.budget = TOKENS_PER_BATCH[network.device.type]

    def probabilities(self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> Array:
        pairs = SortedPairs(steps, premises, hypotheses, self.template)
        meter.runtimes["nli"] = self.runtime
        meter.count("nli_pairs_cut", pairs.cut)
        with torch.no_grad():
            logits = torch.cat(self._logits(pairs, meter))
        if not logits.isfinite().all():
            raise ModelError("the NLI model overflowed at this precision; use --precision fp32")
        result = logits.softmax(-1)[send(np.argsort(pairs.order), logits.device), self.label]
        return result.numpy() if result.is_cpu else result

    def upload(self, values: np.ndarray) -> Array:
        return values if self.network.device.type == "cpu" else send(values, self.network.device)

    def _logits(self, pairs: SortedPairs, meter: Meter) -> list[torch.Tensor]:
        logits, done = [], 0
        while done < len(pairs.order):
            batch = pairs.batch(done, self.budget, self.network.pads)
            count = len(batch.offsets) - 1
            try:
                logits.append(self.network(batch))
            except torch.OutOfMemoryError as error:
                if count == 1:
                    raise ModelError(
                        "the GPU has no room for even one NLI pair; lower --gpu-memory-utilization or free the card"
                    ) from error
                self.budget = len(batch.ids) // 2
                meter.count("batches_halved")
                continue
            done += count
            meter.count("nli_pairs", count)
            meter.count("nli_tokens", len(batch.ids))
            meter.count("nli_padding", count * batch.longest - len(batch.ids) if self.network.pads else 0)
        return logits


class Rechecked:
    """Asks a precise model about the few pairs that a coarse one puts near the threshold. For the CPU."""

    def __init__(self, coarse: NetworkEntailment, precise: NetworkEntailment, margin: float) -> None:
        self.coarse, self.precise, self.margin = coarse, precise, margin

    def probabilities(self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> Array:
        result = self.coarse.probabilities(steps, premises, hypotheses, meter)
        close = np.flatnonzero(np.abs(result - THRESHOLD) < self.margin)
        if len(close):
            with meter.stage("recheck"):
                result[close] = self.precise.probabilities(steps, premises[close], hypotheses[close], Meter())
            meter.count("nli_pairs_rechecked", len(close))
        return result

    def upload(self, values: np.ndarray) -> Array:
        return values
