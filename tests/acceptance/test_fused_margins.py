"""How far each coarse precision moves a probability, beside the margin within which it is asked again in fp32."""

import random
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from scipy.special import expit, logit

from holdwater.engine.devices import cpu_features, cpu_has_bf16, dtype_of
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
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter

pytestmark = pytest.mark.acceptance
PAIRS = 4000
MODELS = ["MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "cross-encoder/nli-deberta-v3-base"]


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

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def around(self, function):
        def rounded(*args, **kwargs):
            with self:
                return function(*args, **kwargs)

        return rounded

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ not in self.OPERATIONS:
            return func(*args, **kwargs or {})
        if func.__name__ == "linear":  # oneDNN's is twice as fast on AMD
            func, args = torch.ops.mkldnn._linear_pointwise, (args[0].contiguous(), *args[1:], "none", [], "")
        return func(args[0].to(self.dtype).float(), *args[1:], **kwargs or {}).to(self.dtype).float()


def emulated(name, device, precision):
    """The model as that device would run it, with no pair asked again."""
    checkpoint, runtime = Checkpoint(ModelStore().find(name, "--nli"), False), Runtime("torch", precision, "cpu")
    if device == "cpu":
        network = checkpoint.networks(runtime)[0]
    else:
        lean = LeanDeberta(checkpoint.weights(), checkpoint.template.window).to(dtype_of(precision)).float()
        lean.forward = Rounding(dtype_of(precision)).around(lean.forward)
        network = PaddedNetwork(lean, ["input_ids", "attention_mask"], "cpu")
    columns = label_columns(checkpoint.config, name)
    return assemble([network], checkpoint.template, columns, runtime), checkpoint.tokenizer


def ask(model, tokenizer, pairs):
    steps, premises = tokenizer([step for pair in pairs for step in pair]), np.arange(len(pairs)) * 2
    return model.probabilities(steps, premises, premises + 1, Meter())


@pytest.fixture(scope="module", params=MODELS)
def reference(request, data):
    """A model's name, and fp32's answers to the likely matches and to the first job's trial."""
    model = emulated(request.param, "cpu", "fp32")
    return request.param, ask(*model, likely_matches(data)), trial_odds(*model)


@pytest.mark.parametrize(("device", "precision"), [("cuda", "fp16"), ("cpu", "bf16"), ("cpu", "int8")])
def test_a_margin_is_twice_the_largest_error_and_sound_arithmetic_passes_its_trial(data, reference, device, precision):
    if device == "cpu" and not (cpu_has_bf16() if precision == "bf16" else "avx512vnni" in cpu_features()):
        pytest.skip(f"this CPU has no {precision}")
    name, probabilities, odds = reference
    model = emulated(name, device, precision)
    error = np.abs(ask(*model, likely_matches(data)) - probabilities).max()
    in_trial = np.abs(trial_odds(*model) - odds).max()
    print(f"{name} in {precision} errs by {error:.4f} on {PAIRS:,} likely matches; in its trial, by {in_trial:.3f}")
    # No margin can reach twice an error of 0.25, so only such a one is doubled in log-odds.
    doubled = 2 * error if error < 0.25 else expit(2 * logit(0.5 + error)) - 0.5
    caution = Checkpoint(ModelStore().find(name, "--nli"), False).caution
    assert 0 < doubled <= caution * RECHECK_MARGINS[device][precision]
    assert in_trial <= trial_tolerance(Runtime("torch", precision, device))
