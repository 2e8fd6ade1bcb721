"""The NLI model under test: a real one, or its architecture with random weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holdwater.benchmarking.made_up import vocabulary
from holdwater.engine.entailment.batching import Batch
from holdwater.engine.entailment.loading import assemble, load_nli, pair_template, torch_networks, write_graph
from holdwater.engine.entailment.networks import Network, OnnxNetwork, send
from holdwater.engine.entailment.plan import entailment_label
from holdwater.engine.entailment.protocol import PairModel
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.settings import NLI, NliSettings
from holdwater.engine.entailment.tokens import StepTokenizer, export_tokenizer
from holdwater.engine.model_files import ModelStore

DEBERTA_V3_BASE = {
    "model_type": "deberta-v2",
    "vocab_size": 128_100,
    "hidden_size": 768,
    "pooler_hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 256,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "id2label": {0: "contradiction", 1: "entailment", 2: "neutral"},
}


class RealModel:
    def __init__(self, settings: NliSettings, store: ModelStore) -> None:
        self.settings, self.files = settings, store.find(str(settings.nli), NLI.option)
        self.name, self.config = self.files.name, self.files.config()
        self.label = entailment_label(self.config, self.name)
        self.tokenizer = export_tokenizer(self.files, settings.trust_remote_code)

    def load(self, runtime: Runtime) -> PairModel:
        return load_nli(self.files, replace(self.settings, backend=runtime.backend, precision=runtime.precision))


class RandomModel:
    """Costs what nli-deberta-v3-base costs, and needs no file from anywhere."""

    name = "deberta-v3-base with random weights"

    def __init__(self, scratch: Path) -> None:
        from tokenizers import Tokenizer, models, pre_tokenizers, processors

        words = {word: number for number, word in enumerate(["[PAD]", "[CLS]", "[SEP]", "[UNK]", *vocabulary()])}
        tokenizer = Tokenizer(models.WordLevel(words, "[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
        tokenizer.save(str(scratch / "tokenizer.json"))
        self.config: dict[str, Any] = DEBERTA_V3_BASE
        self.tokenizer, self._scratch = StepTokenizer(scratch / "tokenizer.json"), scratch

    def load(self, runtime: Runtime) -> PairModel:
        template = pair_template(self.tokenizer, self.config)
        if runtime.backend == "onnx":
            graphs = map(self._graph, dict.fromkeys([runtime.precision, "fp32"]))  # the second rechecks close calls
            networks: list[Network] = [OnnxNetwork(graph, 3, runtime.device) for graph in graphs]
        else:
            networks = torch_networks(self._weights(), template, runtime)
        return assemble([_Opinionated(network) for network in networks], template, [1], runtime)

    def _graph(self, precision: str) -> Path:
        folder = self._scratch / precision
        if not folder.exists():
            folder.mkdir()
            write_graph(self._weights(), pair_template(self.tokenizer, self.config), precision, folder)
        return folder / "model.onnx"

    def _weights(self) -> Any:
        from transformers import AutoConfig, AutoModelForSequenceClassification

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = AutoModelForSequenceClassification.from_config(AutoConfig.for_model(**self.config))
        return model.eval().requires_grad_(False)


class _Opinionated:
    """Random weights never say yes. This shifts their logits, so that waves and rechecks do their real share."""

    def __init__(self, network: Network) -> None:
        self.network, self.device, self.pads = network, network.device, network.pads

    def __call__(self, batch: Batch) -> torch.Tensor:
        shift = np.zeros((len(batch.offsets) - 1, 3), np.float32)
        shift[:, 1] = plausible_logits(np.add.reduceat(batch.ids.astype(np.int64) ** 2, batch.offsets[:-1]))
        return self.network(batch) + send(shift, self.device)


def plausible_logits(keys: np.ndarray) -> np.ndarray:
    """A hash. As with the real model, a sixth of pairs entail, and about 1.5% lie within 0.2 of the threshold."""
    uniform = keys * 2654435761 % 1_000_003 / 1_000_003
    return np.clip((1 / 6 - uniform) * 115, -8, 8)


class LookUp:
    """Takes the model's place, to time all the rest."""

    is_asynchronous = False

    def probabilities(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Any) -> np.ndarray:
        return (plausible_logits(premises * hypotheses + premises + hypotheses) > 0).astype(np.float32)

    def upload(self, values: np.ndarray) -> np.ndarray:
        return values
