"""Reads a batch's prompts into one left-padded cache, doing shared work once."""

import inspect
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch

from holdwater.engine.generation.kv_cache import new_cache

Ids = tuple[int, ...]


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
