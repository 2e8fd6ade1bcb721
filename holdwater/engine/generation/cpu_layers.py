"""Faster attention and matrix products for decoding on a CPU."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "holdwater_sdpa"
_TYPICAL_ROWS = 32


def use_grouped_attention(model: Any) -> None:
    """Torch's kernel is several times slower for a lone query than for a few."""
    if model.config._attn_implementation == "sdpa" and model.is_backend_compatible():
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, sdpa_mask)
        model.set_attn_implementation(_NAME)


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """The heads that share a cached head become its queries, so the cache is read once and never repeated."""
    rows, heads, length, size = query.shape
    altered = any(options.get(name) is not None for name in ("position_bias", "softcap", "s_aux"))
    if length > 1 or altered or (attention_mask is not None and attention_mask.shape[1] > 1):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    group = heads // key.shape[1]
    queries = query.reshape(rows, -1, group, size).expand(-1, -1, max(group, 2), -1).contiguous()
    mixed = torch.nn.functional.scaled_dot_product_attention(
        queries, key, value, attention_mask, scale=options.get("scaling")
    )
    return mixed[:, :, :group].reshape(rows, 1, heads, -1), None


class PackedLinear(torch.nn.Module):
    """Lays out bf16 weights for oneDNN once. A plain Linear does that again on every call."""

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
