"""How fast this device multiplies matrices, which bounds any model on it."""

from functools import partial
from typing import Any

import torch

from holdwater.benchmarking.measure import Result, measure
from holdwater.engine.entailment.cpu_layers import cpu_layer
from holdwater.engine.entailment.deberta import Dense
from holdwater.engine.precision import DTYPES

_PRODUCTS = 10


def ceiling(precision: str, device: str, repeats: int) -> Result:
    """One large product through the fastest layer that we have for this precision."""
    rows, inputs, outputs = (1152, 768, 3072) if device == "cpu" else (8192, 8192, 8192)
    x, layer = torch.randn(rows, inputs), Dense(torch.randn(outputs, inputs), torch.zeros(outputs))
    x = x.to(device, DTYPES.get(precision, torch.float32))
    multiply = partial(cpu_layer(layer, precision) if device == "cpu" else layer.to(device, x.dtype), x)

    def products() -> None:
        for _ in range(_PRODUCTS):
            multiply()

    return measure("ceiling", precision, "GFLOP", 2 * rows * inputs * outputs * _PRODUCTS / 1e9, products, repeats)[0]


def gflop_per_token(config: dict[str, Any]) -> float | None:
    """Of the linear layers that a classifier can't avoid: its last layer needs only keys and values."""
    hidden, wide, layers = (config.get(name) for name in ("hidden_size", "intermediate_size", "num_hidden_layers"))
    if not (hidden and wide and layers):
        return None
    return float(2 * ((layers - 1) * (4 * hidden**2 + 2 * hidden * wide) + 2 * hidden**2) / 1e9)
