"""How far each coarse precision moves a probability, beside the margin within which it is asked again in fp32."""

import random
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from holdwater.engine.entailment.deberta import LeanDeberta
from holdwater.engine.entailment.loading import (
    RECHECK_MARGINS,
    assemble,
    label_columns,
    load_classifier,
    pair_template,
    torch_networks,
)
from holdwater.engine.entailment.networks import PaddedNetwork
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.settings import DEFAULT_NLI
from holdwater.engine.entailment.tokens import export_tokenizer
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

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ not in self.operations:
            return func(*args, **kwargs or {})
        return func(args[0].to(self.dtype).float(), *args[1:], **kwargs or {}).to(self.dtype).float()


def asker(name, device, precision):
    """Gives the probabilities of pairs as that device would, with none asked again."""
    files = ModelStore().find(name, "--nli")
    stock, tokenizer = load_classifier(files, False), export_tokenizer(files, False)
    template, runtime = pair_template(tokenizer, files.config()), Runtime("torch", precision, "cpu")
    if precision in ("fp32", "int8"):
        network = torch_networks(stock, template, runtime)[0]
        rounding = torch.no_grad()
    else:
        dtype = {"fp16": torch.float16, "bf16": torch.bfloat16}[precision]
        lean = LeanDeberta(stock, template.window)
        for part, tensor in lean.state_dict().items():
            if device == "cuda" or re.search(r"\.(qkv|merge|widen|narrow)\.", part):
                tensor.copy_(tensor.to(dtype))
        network = PaddedNetwork(lean, ["input_ids", "attention_mask"], "cpu")
        rounding = Rounding(dtype, only_products=device == "cpu")
    model = assemble([network], template, label_columns(files.config(), name), runtime)

    def ask(pairs):
        steps, premises = tokenizer([step for pair in pairs for step in pair]), np.arange(len(pairs)) * 2
        with rounding:
            return model.probabilities(steps, premises, premises + 1, Meter())

    return ask


def test_the_margin_of_fp16_is_twice_its_largest_error(data):
    pairs = likely_matches(data)
    error = np.abs(asker(DEFAULT_NLI, "cuda", "fp16")(pairs) - asker(DEFAULT_NLI, "cpu", "fp32")(pairs)).max()
    print(f"fp16 errs by at most {error:.4f} on {len(pairs):,} likely matches")
    assert 0 < 2 * error <= RECHECK_MARGINS["cuda"]["fp16"]
