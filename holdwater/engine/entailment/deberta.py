"""DeBERTa-v2 and v3 for inference, without the stock module's waste.

The stock forward projects all 512 relative positions in every layer of every batch, scores each token against
all of them, and computes every token in the last layer. This one projects them once, scores only the distances
that a batch can have, fuses Q, K and V, and computes only the first token in the last layer.
"""

from typing import Any

import torch
from torch import nn

from holdwater.engine.devices import dtype_of
from holdwater.kernels.int8_linear import int8_linear, quantise_weights


def is_lean_deberta(config: dict[str, Any]) -> bool:
    """True of every published v2 and v3 checkpoint. Other variants run as plain classifiers."""
    kinds = config.get("pos_att_type") or []
    kinds = kinds.lower().split("|") if isinstance(kinds, str) else kinds
    return (
        config.get("model_type") == "deberta-v2"
        and bool(config.get("relative_attention"))
        and {"c2p", "p2c"} <= set(kinds)
        and not config.get("position_biased_input", True)
        and not config.get("type_vocab_size")
        and config.get("embedding_size", config["hidden_size"]) == config["hidden_size"]
        and config.get("hidden_act", "gelu") == "gelu"
        and "auto_map" not in config
    )


class Dense(nn.Module):
    """A linear layer and its activation, kept together so that `cpu_layer` can replace both with one call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, gelu: bool = False) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu = nn.Parameter(weight, False), nn.Parameter(bias, False), gelu

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = nn.functional.linear(x, self.weight, self.bias)
        return nn.functional.gelu(y) if self.gelu else y


class Layer(nn.Module):
    position_keys: torch.Tensor
    position_queries: torch.Tensor

    def __init__(self, stock: Any, positions: torch.Tensor) -> None:
        """`positions` holds the embedding of each distance from query to key, with 0 in the middle."""
        super().__init__()
        attention = stock.attention.self
        query, key, value = attention.query_proj, attention.key_proj, attention.value_proj
        heads = (attention.num_attention_heads, attention.attention_head_size)
        scale = (3 * attention.attention_head_size) ** -0.5
        self.qkv: nn.Module = Dense(
            torch.cat([query.weight * scale, key.weight, value.weight]),
            torch.cat([query.bias * scale, key.bias, value.bias]),
        )
        if not attention.share_att_key:
            query, key = attention.pos_query_proj, attention.pos_key_proj
        for name, table in (("position_keys", key(positions)), ("position_queries", query(positions) * scale)):
            self.register_buffer(name, table.unflatten(1, heads).transpose(0, 1).contiguous())
        self.merge: nn.Module = Dense(stock.attention.output.dense.weight, stock.attention.output.dense.bias)
        self.widen: nn.Module = Dense(stock.intermediate.dense.weight, stock.intermediate.dense.bias, gelu=True)
        self.narrow: nn.Module = Dense(stock.output.dense.weight, stock.output.dense.bias)
        self.attention_norm, self.output_norm = stock.attention.output.LayerNorm, stock.output.LayerNorm

    def attend(self, hidden: torch.Tensor, mask: torch.Tensor, first_only: bool) -> torch.Tensor:
        # A CPU's bf16 layers return bf16, and the tables stay fp32.
        q, k, v = self.qkv(hidden).to(hidden.dtype).chunk(3, dim=2)
        by_query = _position_scores(q, self.position_keys)
        by_key = _position_scores(k, self.position_queries.flip(1))  # seen from the key, each distance changes sign
        bias = by_query.transpose(0, 1) + by_key.permute(1, 0, 3, 2) + mask
        return _attention(q[:, :1], k, v, bias[:, :, :1]) if first_only else _attention(q, k, v, bias)

    def finish(self, hidden: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        hidden = self.attention_norm(hidden + self.merge(attended))
        return self.output_norm(hidden + self.narrow(self.widen(hidden)))


def _position_scores(tokens: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """[head, batch, i, j]: token i times the table's row for the distance j - i."""
    (batch, length, _), (heads, distances, head_size) = tokens.shape, table.shape
    near = table.narrow(1, distances // 2 - length, 2 * length)
    scores = tokens.reshape(-1, heads, head_size).transpose(0, 1) @ near.transpose(1, 2)
    # Row i needs its columns from length - i on. Read as rows that are one shorter, those line up with no gather.
    shifted = scores.reshape(heads, batch, -1).narrow(2, length, length * (2 * length - 1))
    return shifted.reshape(heads, batch, length, 2 * length - 1).narrow(3, 0, length)


def _attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """Takes [batch, token, head x channel], with the scale already in the queries, and a [batch, head, i, j] bias."""
    heads = bias.shape[1]
    if torch.onnx.is_in_onnx_export():  # ONNX Runtime's optimiser would not find DeBERTa's attention by itself
        return torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            [q, k, v, None, None, bias],
            {"num_heads": heads, "scale": 1.0},
            dtype=q.dtype,
            shape=q.shape,
            version=1,
        )
    q, k, v = (each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (q, k, v))
    return ((q @ k.transpose(2, 3) + bias).softmax(-1) @ v).transpose(1, 2).flatten(2)


class LeanDeberta(nn.Module):
    """Takes padded batches: this is the graph that is exported to ONNX."""

    def __init__(self, stock: Any, window: int) -> None:
        from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

        super().__init__()
        encoder = stock.deberta.encoder
        self.embed = nn.Sequential(stock.deberta.embeddings.word_embeddings, stock.deberta.embeddings.LayerNorm)
        self.convolution = encoder.conv  # v2 only
        self.pooler, self.classifier = stock.pooler, stock.classifier
        buckets = torch.arange(window, -window - 1, -1)
        if encoder.position_buckets > 0:
            buckets = make_log_bucket_position(buckets, encoder.position_buckets, encoder.max_relative_positions)
        with torch.no_grad():
            table = encoder.get_rel_embedding()
            positions = table[(buckets.long() + len(table) // 2).clamp(0, len(table) - 1)]
            self.layers: Any = nn.ModuleList(Layer(layer, positions) for layer in encoder.layer)
        self.eval().requires_grad_(False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        embedded = hidden = self.embed(input_ids)
        real = attention_mask.to(hidden.dtype)
        mask = ((real - 1) * 1e4)[:, None, None, :]  # large enough for softmax, and finite in fp16
        for layer in self.layers[:-1]:
            hidden = layer.finish(hidden, layer.attend(hidden, mask, first_only=False))
            if self.convolution is not None and layer is self.layers[0]:
                hidden = self.convolution(embedded * real[:, :, None], hidden, attention_mask)
        last = self.layers[-1]
        return self.classify(last.finish(hidden[:, :1], last.attend(hidden, mask, first_only=True))[:, 0])

    def classify(self, first_tokens: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.pooler(first_tokens[:, None])).float()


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
    return PrepackedDense(dense, dtype_of(precision))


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
