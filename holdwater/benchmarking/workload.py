"""What is timed: the replies, and an NLI model that is real, has random weights, or costs nothing."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from holdwater.benchmarking.made_up import vocabulary
from holdwater.benchmarking.settings import BenchSettings
from holdwater.engine.entailment.loading import (
    Checkpoint,
    assemble,
    write_graph,
)
from holdwater.engine.entailment.model import NetworkEntailment
from holdwater.engine.entailment.networks import Network, send
from holdwater.engine.entailment.protocol import PairModel
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.settings import NLI, NliSettings
from holdwater.engine.entailment.tokens import Batch, StepTokenizer
from holdwater.engine.model_files import ModelStore
from holdwater.errors import InputError
from holdwater.inputs import open_replies
from holdwater.runs.execute import execute
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings
from holdwater.runs.shards import read_shards
from holdwater.scoring.nli import NliPlan, SharedNli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.selection import choose_measures
from holdwater.scoring.settings import ScoringSettings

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


class RealModel(Checkpoint):
    def __init__(self, settings: NliSettings, store: ModelStore) -> None:
        super().__init__(store.find(str(settings.nli), NLI.option), settings.trust_remote_code)


class RandomModel(Checkpoint):
    """Costs what deberta-v3-base costs, and needs no file from anywhere."""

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

    def load(self, runtime: Runtime) -> NetworkEntailment:
        return assemble([_Opinionated(network) for network in self.networks(runtime)], self.template, [1, 0], runtime)

    def graph(self, precision: str) -> Path:
        folder = self._scratch / precision
        if not folder.exists():
            folder.mkdir()
            write_graph(self.weights(), self.template, precision, folder)
        return folder / "model.onnx"

    def weights(self) -> Any:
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

    def labels(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Any) -> np.ndarray:
        entailed = self.probabilities(steps, premises, hypotheses, meter)
        return np.stack([entailed, 1 - entailed], axis=1)

    def upload(self, values: np.ndarray) -> np.ndarray:
        return values


@dataclass
class Workload:
    source: Any
    subject: Checkpoint
    settings: BenchSettings
    scoring: ScoringSettings
    nli: NliSettings
    device: str
    scratch: Path

    @property
    def model_questions(self) -> int:
        """How many questions go through the real model."""
        return self.settings.limit or (10 if self.device == "cpu" else 2048)

    def with_screen(self, screen: bool) -> "Workload":
        return replace(self, scoring=replace(self.scoring, screen=screen))

    @cached_property
    def first_shard(self) -> pa.Table:
        return self.first(RunSettings().shard_size)

    def first(self, questions: int) -> pa.Table:
        with open_replies(self.source) as source:
            rows = next(read_shards(source, [(0, min(questions, source.rows))])).rows
        if not len(rows):
            raise InputError(f"none of the first {questions} rows can be read; `holdwater score` says why")
        return rows

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(choose_measures(None), self.scoring)

    def shared(self, model: PairModel) -> SharedNli:
        return SharedNli(NliPlan({"name": self.subject.name}, self.subject.tokenizer, lambda: model))

    def score(self, model: PairModel, limit: int | None) -> Run:
        """From the input to Parquet files, with a model that is already loaded."""
        with open_replies(self.source) as source:
            job = ScoreJob(source.schema, ScoringPlan(self.pipeline, self.shared(model), {}))
            return execute(job, source, tempfile.mkdtemp(dir=self.scratch), RunSettings(limit=limit, profile=True))


def explanations_in(run: Run) -> int:
    return int(run.stats["explanations"])


def chain_pairs(run: Run) -> Iterator[tuple[list[str], list[str]]]:
    """The original's steps and a probe's, for each comparison of chains that a run made."""
    for reply in run.explanations.select(["kind", "role", "steps", "agreement"]).to_pylist():
        if reply["role"] == "original":
            original = reply["steps"]
        elif reply["kind"] == "cot" and reply["agreement"] is not None:
            yield original, reply["steps"]
