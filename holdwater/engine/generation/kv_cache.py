"""A key-value cache that is written in place. transformers' own copies all of itself for every token."""

from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer


class InPlaceLayer(DynamicLayer):
    """`keys` and `values` are views of buffers that have room for a whole reply."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity
        self._buffers: list[torch.Tensor] = []

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if not self._buffers:
            self._allocate(len(keys), keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[2]
        for buffer, states in zip(self._buffers, (keys, values), strict=True):
            buffer[:, :, start:end] = states
        self.truncate(end)
        return self.keys, self.values

    def truncate(self, length: int) -> None:
        self.keys, self.values = (buffer[:, :, :length] for buffer in self._buffers)

    def place(self, source: "InPlaceLayer", row: int, rows: int, width: int) -> None:
        """Copies one prompt's states into a row of this batch, padded on the left."""
        if not self._buffers:
            self._allocate(rows, source.keys, source.values)
            self.truncate(width)
        start = width - source.get_seq_length()
        for buffer, states in zip(self._buffers, (source.keys, source.values), strict=True):
            buffer[row, :, :start] = 0  # a mask hides any number, but not a NaN
            buffer[row, :, start:width] = states[0]

    def reorder_cache(self, rows: torch.Tensor) -> None:
        """Keeps these rows. When the batch shrinks, only those that change place are copied."""
        if not self._buffers:
            return
        length = self.get_seq_length()
        if len(rows) > len(self.keys):
            self._buffers = [buffer[rows] for buffer in self._buffers]
        else:
            moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
            for buffer in self._buffers:
                buffer[moved, :, :length] = buffer[rows[moved], :, :length]
            self._buffers = [buffer[: len(rows)] for buffer in self._buffers]
        self.truncate(length)

    def _allocate(self, rows: int, keys: torch.Tensor, values: torch.Tensor) -> None:
        self._buffers = [like.new_empty(rows, like.shape[1], self._capacity, like.shape[3]) for like in (keys, values)]
        self.dtype, self.device, self.is_initialized = keys.dtype, keys.device, True
        self.truncate(0)


def new_cache(config: Any, capacity: int) -> Any:
    """Sliding-window and recurrent layers keep their own kind, whose size is bounded."""
    cache = DynamicCache(config=config)
    cache.layers = [InPlaceLayer(capacity) if type(layer) is DynamicLayer else layer for layer in cache.layers]
    return cache


def can_rewind(cache: Any) -> bool:
    """Whether the cache can be cut back to any prefix of its text."""
    return bool(cache.layers) and all(isinstance(layer, InPlaceLayer) for layer in cache.layers)


def bytes_per_token(config: Any, dtype: torch.dtype) -> int:
    """What a token adds to the cache, as if every layer attended to the whole text."""
    text = config.get_text_config(decoder=True)
    heads = getattr(text, "num_attention_heads", 1)
    head_size = getattr(text, "head_dim", None) or text.hidden_size // heads
    cached_heads = getattr(text, "num_key_value_heads", None) or heads
    return int(2 * text.num_hidden_layers * cached_heads * head_size * dtype.itemsize)
