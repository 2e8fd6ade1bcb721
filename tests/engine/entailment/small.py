"""A small checkpoint with random weights, and a card's networks in Triton's interpreter."""

import copy

import numpy as np

from holdwater.engine.devices import dtype_of
from holdwater.engine.entailment.deberta import LeanDeberta
from holdwater.engine.entailment.loading import Checkpoint
from holdwater.engine.entailment.networks import FusedNetwork, PaddedNetwork
from holdwater.engine.entailment.tokens import TokenisedSteps
from tests.engine.entailment.test_networks import TEMPLATE, stock_model


class Letters:
    def __call__(self, steps):
        ids = np.frombuffer("".join(steps).encode(), np.uint8).astype(np.int32) % 47 + 3
        return TokenisedSteps(ids, np.cumsum([0, *map(len, steps)]))

    def template(self, window, pad_id):
        return TEMPLATE


def small_checkpoint():
    def weights():
        stock = stock_model()
        stock.classifier.weight *= 5  # for log-odds as wide as a trained model's
        return stock

    checkpoint = object.__new__(Checkpoint)
    checkpoint.name, checkpoint.tokenizer, checkpoint.weights = "small", Letters(), weights
    checkpoint.config = weights().config.to_dict() | {"id2label": {0: "contradiction", 1: "entailment", 2: "neutral"}}
    return checkpoint


def interpreted_networks(stock, template, runtime):
    """What `torch_networks` builds on a card."""
    lean, inputs = LeanDeberta(stock, template.window), ["input_ids", "attention_mask"]
    coarse, precise = copy.deepcopy(lean).to(dtype_of(runtime.precision)), PaddedNetwork(lean, inputs, "cpu")
    if runtime.precision == "fp32":
        return [precise]
    if runtime.tuning.plain:
        return [PaddedNetwork(coarse, inputs, "cpu"), precise]
    return [FusedNetwork(coarse, "cpu", runtime.tuning), precise]


def break_attention(monkeypatch, broken):
    """That variant takes each of the two position tables for the other."""
    from holdwater.kernels import disentangled_attention_triton as kernels

    attention = kernels.attention

    def wrong(qkv, offsets, longest, tables, variant):
        return attention(qkv, offsets, longest, tables[::-1] if variant == broken else tables, variant)

    monkeypatch.setattr(kernels, "attention", wrong)
