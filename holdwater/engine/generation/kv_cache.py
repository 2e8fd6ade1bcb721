"""A batch's key-value cache, and how its prompts are read into it with shared work done once."""

import inspect
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

Ids = tuple[int, ...]


class InPlaceLayer(DynamicLayer):
    """`keys` and `values` are views of buffers with room for a whole reply. DynamicLayer copies all for each token."""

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


def bytes_per_token(config: Any, dtype: torch.dtype) -> int:
    """What a token adds to the cache, as if every layer attended to the whole text."""
    text = config.get_text_config(decoder=True)
    heads = getattr(text, "num_attention_heads", 1)
    head_size = getattr(text, "head_dim", None) or text.hidden_size // heads
    cached_heads = getattr(text, "num_key_value_heads", None) or heads
    return int(2 * text.num_hidden_layers * cached_heads * head_size * dtype.itemsize)


class Forward:
    """Calls a causal language model for the logits of its last position."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._accepted = set(inspect.signature(model.forward).parameters)
        # The argument's name depends on the version of transformers, and on the architecture.
        self._cache = next((name for name in ("cache", "cache_params") if name in self._accepted), "past_key_values")

    def __call__(self, ids: torch.Tensor, mask: torch.Tensor, cache: Any) -> torch.Tensor:
        """`mask` covers the cached tokens and the new ones."""
        positions = (mask.cumsum(dim=1)[:, -ids.shape[1] :] - 1).clamp_(min=0)
        optional = {"position_ids": positions, "logits_to_keep": 1}
        arguments = {name: value for name, value in optional.items() if name in self._accepted} | {self._cache: cache}
        return self.model(input_ids=ids, attention_mask=mask, use_cache=True, **arguments).logits[:, -1]


def padding_mask(prompts: Sequence[Ids], device: torch.device) -> torch.Tensor:
    lengths = torch.tensor([len(ids) for ids in prompts], device=device)
    return (torch.arange(max(map(len, prompts)), 0, -1, device=device) <= lengths[:, None]).long()


def prefill(forward: Forward, prompts: Sequence[Ids], cache: Any) -> torch.Tensor:
    """Fills the cache, padded on the left, and gives the logits of each prompt's first token."""
    can_rewind = cache.layers and all(isinstance(layer, InPlaceLayer) for layer in cache.layers)
    read = prefill_by_prefix if forward.model.device.type == "cpu" and can_rewind else prefill_together
    return read(forward, prompts, cache)


def prefill_together(forward: Forward, prompts: Sequence[Ids], cache: Any) -> torch.Tensor:
    """One padded pass over the distinct prompts. It suits a GPU, where a call costs more than a token."""
    device = forward.model.device
    places = {ids: place for place, ids in enumerate(dict.fromkeys(prompts))}
    width = max(map(len, prompts))
    padded = torch.tensor([ids[:1] * (width - len(ids)) + ids for ids in places], device=device)
    logits = forward(padded, padding_mask(list(places), device), cache)
    rows = torch.tensor([places[ids] for ids in prompts], device=device)
    cache.reorder_cache(rows)
    return logits[rows]


def prefill_by_prefix(forward: Forward, prompts: Sequence[Ids], cache: Any) -> torch.Tensor:
    """Takes the prompts in sorted order, and computes only what each adds to the one before.

    It suits a CPU, where every token costs: there is no padding, and the instructions are read once.
    """
    device, width = forward.model.device, max(map(len, prompts))
    scratch = new_cache(forward.model.config, width)
    logits: dict[Ids, torch.Tensor] = {}
    previous: Ids = ()
    for row, ids in sorted(enumerate(prompts), key=lambda pair: pair[1]):
        if ids != previous:
            shared = sum(takewhile(bool, (ours == theirs for ours, theirs in zip(ids, previous, strict=False))))
            for layer in scratch.layers if previous else ():
                layer.truncate(shared)
            added = torch.tensor([ids[shared:]], device=device)
            logits[ids] = forward(added, padding_mask([ids], device), scratch)[0]
            previous = ids
        for layer, source in zip(cache.layers, scratch.layers, strict=True):
            layer.place(source, row, len(prompts), width)
    return torch.stack([logits[ids] for ids in prompts])
