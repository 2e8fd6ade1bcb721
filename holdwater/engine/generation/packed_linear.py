"""Lays out bf16 weights for oneDNN once. A plain Linear does that again on every call."""

import torch

_TYPICAL_ROWS = 32


class PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, self.weight, self.bias, "none", [], "")


# Some architectures read a projection's weight directly, so only those known to just call it are packed.
_PROJECTIONS = {"q_proj", "k_proj", "v_proj", "qkv_proj", "o_proj", "gate_proj", "up_proj", "gate_up_proj", "down_proj"}


def pack_linears(model: torch.nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear and (name in _PROJECTIONS or name == "lm_head"):
                setattr(parent, name, PackedLinear(child))
