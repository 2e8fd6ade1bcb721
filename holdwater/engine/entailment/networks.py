"""The ways to get logits from a batch: packed or padded in torch, or padded in ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from holdwater.engine.entailment.deberta import LeanDeberta
from holdwater.engine.entailment.tokens import Batch
from holdwater.engine.onnx_session import OnnxSession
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
        with sdpa_kernel(_ATTENTION_KERNELS):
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
    """DeBERTa with no padding: every product runs over real tokens only, and attention is one fused kernel."""

    pads = False

    def __init__(self, lean: LeanDeberta, device: str) -> None:
        self.lean, self.device = lean, torch.device(device)
        self.attend: Callable[..., torch.Tensor] = _attend_on_cpu
        if self.device.type == "cuda":
            from holdwater.kernels import disentangled_attention_triton

            self.attend = disentangled_attention_triton.disentangled_attention

    def __call__(self, batch: Batch) -> torch.Tensor:
        hidden, offsets = self.lean.embed(send(batch.ids, self.device)), send(batch.offsets, self.device)
        for layer in self.lean.layers:
            last = layer is self.lean.layers[-1]
            tables = layer.position_keys, layer.position_queries
            attended = self.attend(layer.qkv(hidden), offsets, batch.longest, *tables, last)
            hidden = layer.finish(hidden[offsets[:-1]] if last else hidden, attended)
        return self.lean.classify(hidden)


def _attend_on_cpu(
    qkv: torch.Tensor, offsets: torch.Tensor, longest: int, keys: torch.Tensor, queries: torch.Tensor, first_only: bool
) -> torch.Tensor:
    arrays = (tensor.numpy() for tensor in (qkv.float(), offsets, keys, queries))
    return torch.from_numpy(disentangled_attention(*arrays, first_only))
