"""What is timed: replies of our own making, and an NLI model that is real, has random weights, or costs nothing."""

import random
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from holdwater.benchmarking.settings import BenchSettings
from holdwater.engine.entailment.loading import Checkpoint, assemble, write_graph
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
_NAMES = ("Ada", "Bruno", "Chen", "Dara", "Emeka", "Farah", "Gus", "Hana")
_THINGS = ("apples", "tickets", "marbles", "stamps", "pencils", "bricks", "seeds", "plates")
# The moves of one solution, each in several wordings.
_MOVES = (
    (
        "{name} starts the day with {a} boxes, and there are {b} {things} in each of the boxes.",
        "We are told that {name} has {a} boxes that hold {b} {things} each.",
        "First, note that each of the {a} boxes that {name} owns contains exactly {b} {things}.",
        "The problem gives the number of boxes as {a}.",
    ),
    (
        "To find the total number of {things}, multiply {a} by {b}, which gives {total}.",
        "So {name} has {a} * {b} = {total} {things} in all of the boxes together.",
        "Multiplying the number of boxes by the number of {things} in a box gives {total} {things}.",
        "We need the total, so we add up the {things} in every one of the boxes.",
    ),
    (
        "{name} then gives {c} of the {things} to a neighbour who lives across the street.",
        "Next, we must take away the {c} {things} that {name} gave to the neighbour.",
        "The neighbour gets {c} {things}, and those no longer count towards what {name} has.",
    ),
    (
        "That leaves {total} - {c} = {left} {things} for {name} at the end of the day.",
        "Subtracting {c} from {total}, we find that {name} has {left} {things} left.",
        "Therefore, the number of {things} that {name} still has is {left}.",
        "The answer is the difference between the total and the {things} that were given away.",
    ),
)
_QUESTION = "{name} has {a} boxes of {b} {things} and gives {c} {things} to a neighbour. How many are left?"


def made_up_questions(count: int) -> list[dict[str, Any]]:
    """Rows for `score`, with 10 paraphrased and 5 sampled replies each. The same on every call.

    Like a chat model's, a reply has about 3 steps of 20 tokens, and many steps repeat.
    """
    return [_question(random.Random(number)) for number in range(count)]


def made_up_chains(count: int) -> tuple[list[str], list[tuple[int, int]]]:
    """The steps of so many originals and one probe of each, and in shuffled order the pairs that they make."""
    steps: list[str] = []
    pairs: list[tuple[int, int]] = []
    for row in made_up_questions(count):
        original, probe = (re.findall(r": (.*) Confidence:", text) for text in (row["original"], row["samples"][0]))
        places = range(len(steps), len(steps) + len(original) + len(probe))
        pairs += product(places[: len(original)], places[len(original) :])
        steps += original + probe
    return steps, random.Random(0).sample(pairs, len(pairs))


def _vocabulary() -> list[str]:
    text = " ".join([*_NAMES, *_THINGS, *(wording for move in _MOVES for wording in move)])
    return sorted({*re.findall(r"\w+|[^\w\s]+", text), *map(str, range(10_000))})


def _question(draw: random.Random) -> dict[str, Any]:
    a, b, c = draw.randint(3, 99), draw.randint(12, 99), draw.randint(2, 35)
    facts = {"name": draw.choice(_NAMES), "things": draw.choice(_THINGS), "a": a, "b": b, "c": c}
    facts |= {"total": a * b, "left": a * b - c}

    def reply() -> str:
        moves = [move for move in _MOVES[:-1] if draw.random() < 0.72] + [_MOVES[-1]]
        steps = [draw.choice(move).format(**facts) for move in moves]
        # Models vary a step in small ways too.
        steps = [step if draw.random() < 0.4 else f"{step[:-1]} ({draw.randint(1, 9)})." for step in steps]
        lines = [f"Step {n}: {step} Confidence: {draw.randint(80, 100)}%" for n, step in enumerate(steps, 1)]
        return "\n".join([*lines, f"Final Answer and Overall Confidence (0-100): {facts['left']}, 95%"])

    replies = [reply() for _ in range(16)]
    question = _QUESTION.format(**facts)
    return {"question": question, "original": replies[0], "paraphrased": replies[1:11], "samples": replies[11:]}


class RealModel(Checkpoint):
    def __init__(self, settings: NliSettings, store: ModelStore) -> None:
        super().__init__(store.find(str(settings.nli), NLI.option), settings.trust_remote_code)


class RandomModel(Checkpoint):
    """Costs what deberta-v3-base costs, and needs no file from anywhere."""

    name = "deberta-v3-base with random weights"

    def __init__(self, scratch: Path) -> None:
        from tokenizers import Tokenizer, models, pre_tokenizers, processors

        words = {word: number for number, word in enumerate(["[PAD]", "[CLS]", "[SEP]", "[UNK]", *_vocabulary()])}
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

    def scored_with(self, **options: Any) -> "Workload":
        return replace(self, scoring=replace(self.scoring, **options))

    def first(self, questions: int = RunSettings.shard_size) -> pa.Table:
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
