"""Linear layers with their weights laid out once for the CPU."""

import torch
from torch import nn

from holdwater.engine.entailment.deberta import Dense, LeanDeberta
from holdwater.engine.precision import DTYPES
from holdwater.kernels.int8_linear import int8_linear, quantise_weights


class PrepackedDense(nn.Module):
    """Calls oneDNN directly: torch's linear is half as fast in fp32 on AMD, and repacks bf16 weights every call."""

    def __init__(self, dense: Dense, dtype: torch.dtype) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(dense.weight.to(dtype), None)
        self.shift = dense.bias.to(dtype).clone()
        self.activation: tuple[str, list[float], str] = ("gelu", [], "none") if dense.gelu else ("none", [], "")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(x.to(self.shift.dtype), self.packed, self.shift, *self.activation)


class Int8Dense(nn.Module):
    def __init__(self, dense: Dense) -> None:
        super().__init__()
        self.quantised = quantise_weights(dense.weight.numpy(), dense.bias.numpy())
        self.gelu = dense.gelu

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.from_numpy(int8_linear(x.reshape(-1, x.shape[-1]).contiguous().numpy(), self.quantised))
        return (torch.ops.aten.gelu_(y) if self.gelu else y).unflatten(0, x.shape[:-1])


def cpu_layer(dense: Dense, precision: str) -> nn.Module:
    if precision == "int8":
        return Int8Dense(dense)
    return PrepackedDense(dense, DTYPES[precision])


def with_cpu_layers(lean: LeanDeberta, precision: str) -> LeanDeberta:
    """A copy whose linear layers run in this precision. Its other weights stay fp32, and are shared with `lean`."""

    def view(module: nn.Module) -> nn.Module:
        if isinstance(module, Dense):
            return cpu_layer(module, precision)
        copy = object.__new__(type(module))
        copy.__dict__ = module.__dict__ | {"_modules": {name: view(child) for name, child in module.named_children()}}
        return copy

    converted = view(lean)
    assert isinstance(converted, LeanDeberta)
    return converted
