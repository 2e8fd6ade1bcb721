"""The ways to get logits from a batch: fused, packed or padded in torch, or padded in ONNX Runtime."""

from bisect import bisect_left
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from holdwater.engine.devices import exact_fp32
from holdwater.engine.entailment.deberta import LeanDeberta
from holdwater.engine.entailment.tokens import Batch
from holdwater.engine.onnx_session import OnnxSession
from holdwater.engine.tuning import BANDS, Tuning
from holdwater.kernels.disentangled_attention import disentangled_attention

# Not cuDNN's, which builds a plan for each new shape: a batch's shape seldom repeats.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Network(Protocol):
    device: torch.device
    pads: bool

    def __call__(self, batch: Batch) -> torch.Tensor:
        """Float32 logits on the device, a row for each sequence. On CUDA this only queues the work."""


def send(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory, a copy doesn't wait for the batches already queued."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


class PlainClassifier(nn.Module):
    """Any sequence classifier, as a module that returns logits alone."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor | None = None
    ) -> torch.Tensor:
        segments = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        return self.stock(input_ids=input_ids, attention_mask=attention_mask, **segments).logits.float()


class PaddedNetwork:
    pads = True

    def __init__(self, module: nn.Module, inputs: list[str], device: str) -> None:
        self.module, self.inputs, self.device = module, inputs, torch.device(device)

    def __call__(self, batch: Batch) -> torch.Tensor:
        padded = batch.padded()
        with sdpa_kernel(_ATTENTION_KERNELS), exact_fp32():
            return self.module(**{name: send(padded[name], self.device) for name in self.inputs})


class OnnxNetwork:
    pads = True

    def __init__(self, path: Path, labels: int, device: str) -> None:
        self.session, self.labels, self.device = OnnxSession(path, device), labels, torch.device(device)

    def __call__(self, batch: Batch) -> torch.Tensor:
        padded = batch.padded()
        inputs = {node.name: send(padded[node.name], self.device) for node in self.session.inputs}
        return self.session.run(inputs, torch.empty(len(batch.offsets) - 1, self.labels, device=self.device))


class PackedNetwork:
    """DeBERTa on a CPU with no padding: every product runs over real tokens only, and attention is one kernel."""

    pads, device = False, torch.device("cpu")

    def __init__(self, lean: LeanDeberta) -> None:
        self.lean = lean

    def __call__(self, batch: Batch) -> torch.Tensor:
        hidden = self.lean.embed(torch.from_numpy(batch.ids))
        for layer in self.lean.layers:
            last = layer is self.lean.layers[-1]
            tables = layer.position_keys.numpy(), layer.position_queries.numpy()
            attended = disentangled_attention(layer.qkv(hidden).float().numpy(), batch.offsets, *tables, last)
            hidden = layer.finish(hidden[batch.offsets[:-1]] if last else hidden, torch.from_numpy(attended))
        return self.lean.classify(hidden)


class FusedNetwork:
    """DeBERTa on a GPU with no padding, in eight launches a layer, or seven with GELU inside its product."""

    pads = False

    def __init__(self, lean: LeanDeberta, device: str, tuning: Tuning) -> None:
        from holdwater.kernels import disentangled_attention_triton, encoder_triton

        self.lean, self.device, self.tuning = lean, torch.device(device), tuning
        self._attention, self._encoder = disentangled_attention_triton, encoder_triton

    def __call__(self, batch: Batch) -> torch.Tensor:
        ids, offsets = send(batch.ids, self.device), send(batch.offsets, self.device)
        variant, (words, norm) = self.tuning.attention[bisect_left(BANDS, batch.longest)], self.lean.embed
        with torch.cuda.device_of(ids):
            hidden = self._encoder.add_norm(norm, words.get_parameter("weight"), ids)
            for layer in self.lean.layers[:-1]:
                tables = layer.position_keys, layer.position_queries
                attended = self._attention.attention(layer.qkv(hidden), offsets, batch.longest, tables, variant)
                hidden = self._finish(layer, hidden, None, attended, self.tuning.fuses_gelu)
            return self.lean.classify(self._last_layer(self.lean.layers[-1], hidden, offsets))

    def _last_layer(self, layer: Any, hidden: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        """Only the first token of a sequence is classified, so only that one needs a query."""
        weight, bias, width, firsts = layer.qkv.weight, layer.qkv.bias, hidden.shape[1], offsets[:-1]
        queries = self._encoder.linear(hidden, firsts, weight[:width], bias[:width], gelu=False)
        keys_values = nn.functional.linear(hidden, weight[width:], bias[width:])
        tables = layer.position_keys, layer.position_queries
        attended = self._attention.first_attention(queries, keys_values, offsets, tables)
        return self._finish(layer, hidden, firsts, attended, fuses_gelu=True)

    def _finish(self, layer: Any, hidden: torch.Tensor, rows: Any, attended: torch.Tensor, fuses_gelu: bool) -> Any:
        """`Layer.finish`, of `hidden[rows]`."""
        add_norm, merge, widen, narrow = self._encoder.add_norm, layer.merge, layer.widen, layer.narrow
        hidden = add_norm(layer.attention_norm, hidden, rows, nn.functional.linear(attended, merge.weight), merge.bias)
        wide = self._encoder.linear(hidden, None, widen.weight, widen.bias, gelu=True) if fuses_gelu else widen(hidden)
        return add_norm(layer.output_norm, hidden, None, nn.functional.linear(wide, narrow.weight), narrow.bias)
