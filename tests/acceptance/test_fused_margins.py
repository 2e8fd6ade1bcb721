"""How far each coarse precision moves a probability, beside the margin within which it is asked again in fp32."""

import random
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from holdwater.engine.devices import cpu_features, dtype_of
from holdwater.engine.entailment.deberta import LeanDeberta
from holdwater.engine.entailment.loading import (
    RECHECK_MARGINS,
    Checkpoint,
    assemble,
    label_columns,
    trial_odds,
    trial_tolerance,
)
from holdwater.engine.entailment.networks import PaddedNetwork
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.settings import DEFAULT_NLI
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter

pytestmark = pytest.mark.acceptance
PAIRS = 4000


def likely_matches(data):
    """A step of the paper's chains, and the step of a probe that shares most of its words, either way round."""

    def likeness(a, b):
        a, b = (set(re.findall(r"\w+", step.lower())) for step in (a, b))
        return len(a & b) / max(len(a | b), 1)

    draw, pairs = random.Random(0), set()
    for row in pq.read_table(data / "paper" / "authors_steps.parquet").to_pylist():
        for probe in filter(None, row["paraphrased"] + row["samples"]):
            for step in row["original"]:
                nearest = max(probe, key=lambda other, step=step: likeness(step, other))
                if nearest != step:
                    pairs.add((step, nearest) if draw.random() < 0.5 else (nearest, step))
    return draw.sample(sorted(pairs), PAIRS)


class Rounding(torch.overrides.TorchFunctionMode):
    """Sums in fp32 and rounds each result, as a card does. The fused kernels round less often than this."""

    OPERATIONS = ("linear", "gelu", "add", "matmul", "__matmul__", "softmax", "layer_norm")

    def __init__(self, dtype, only_products):
        super().__init__()
        self.dtype, self.operations = dtype, ("linear", "gelu") if only_products else self.OPERATIONS

    def around(self, function):
        def rounded(*args, **kwargs):
            with self:
                return function(*args, **kwargs)

        return rounded

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ not in self.operations:
            return func(*args, **kwargs or {})
        return func(args[0].to(self.dtype).float(), *args[1:], **kwargs or {}).to(self.dtype).float()


def emulated(name, device, precision):
    """The model as that device would run it, with no pair asked again."""
    checkpoint, runtime = Checkpoint(ModelStore().find(name, "--nli"), False), Runtime("torch", precision, "cpu")
    if precision in ("fp32", "int8"):
        network = checkpoint.networks(runtime)[0]
    else:
        lean = LeanDeberta(checkpoint.weights(), checkpoint.template.window)
        for part, tensor in lean.state_dict().items():
            if device == "cuda" or re.search(r"\.(qkv|merge|widen|narrow)\.", part):
                tensor.copy_(tensor.to(dtype_of(precision)))
        lean.forward = Rounding(dtype_of(precision), only_products=device == "cpu").around(lean.forward)
        network = PaddedNetwork(lean, ["input_ids", "attention_mask"], "cpu")
    return assemble(
        [network], checkpoint.template, label_columns(checkpoint.config, name), runtime
    ), checkpoint.tokenizer


def ask(model, tokenizer, pairs):
    steps, premises = tokenizer([step for pair in pairs for step in pair]), np.arange(len(pairs)) * 2
    return model.probabilities(steps, premises, premises + 1, Meter())


@pytest.fixture(scope="module")
def in_fp32(data):
    return ask(*emulated(DEFAULT_NLI, "cpu", "fp32"), likely_matches(data))


@pytest.mark.parametrize(("device", "precision"), [("cuda", "fp16"), ("cpu", "int8")])
def test_a_margin_is_twice_the_largest_error(data, in_fp32, device, precision):
    if precision == "int8" and "avx512vnni" not in cpu_features():
        pytest.skip("this CPU has no int8")
    error = np.abs(ask(*emulated(DEFAULT_NLI, device, precision), likely_matches(data)) - in_fp32).max()
    print(f"{precision} errs by at most {error:.4f} on {PAIRS:,} likely matches")
    assert 0 < 2 * error <= RECHECK_MARGINS[device][precision]


def test_sound_fp16_passes_the_first_jobs_trial():
    coarse, precise = (trial_odds(*emulated(DEFAULT_NLI, "cuda", precision)) for precision in ("fp16", "fp32"))
    error, allowed = np.abs(coarse - precise).max(), trial_tolerance(Runtime("torch", "fp16", "cuda:0"))
    print(f"on {len(coarse)} pairs, fp16's log-odds are off by {error:.3f} at most, where {allowed:.3f} is allowed")
    assert 0 < error <= allowed
