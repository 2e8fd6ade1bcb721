"""Picks each row's next token by its own request: temperature, penalties and seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from holdwater.engine.generation.chat_format import Prompt
from holdwater.errors import ModelError


class Sampler:
    """A request's random numbers are drawn up front from its seed, so they don't depend on its batch."""

    def __init__(self, prompts: Sequence[Prompt], vocabulary: int, device: torch.device) -> None:
        requests = [prompt.request for prompt in prompts]
        steps = max(prompt.max_tokens for prompt in prompts)
        draws = [np.random.default_rng(request.seed % 2**64).random(steps, np.float32) for request in requests]
        self._draws = torch.from_numpy(np.stack(draws)).to(device)
        self._temperature = torch.tensor([[float(request.temperature)] for request in requests], device=device)
        self._frequency = torch.tensor([[float(request.frequency_penalty)] for request in requests], device=device)
        self._presence = torch.tensor([[float(request.presence_penalty)] for request in requests], device=device)
        penalised = any(request.frequency_penalty or request.presence_penalty for request in requests)
        self._counts = torch.zeros(len(requests), vocabulary, device=device) if penalised else None

    def pick(self, logits: torch.Tensor, rows: torch.Tensor, step: int) -> torch.Tensor:
        """`rows` says which request each row of logits belongs to."""
        logits = logits.float()
        if self._counts is not None:
            counts = self._counts[rows]
            logits = logits - self._frequency[rows] * counts - self._presence[rows] * (counts > 0)
        best, tokens = logits.max(dim=1)
        if not best.isfinite().all():
            raise ModelError("--model: its scores overflowed or are NaN; try --dtype bfloat16 or float32")
        warm = (self._temperature[rows, 0] > 0).nonzero()[:, 0]
        if len(warm):
            mass = ((logits[warm] - best[warm, None]) / self._temperature[rows[warm]]).exp_().cumsum_(dim=1)
            # 1 - draw is above 0, so a token with no mass is never the first to reach it.
            targets = (1 - self._draws[rows[warm], step, None]) * mass[:, -1:]
            tokens[warm] = torch.searchsorted(mass, targets)[:, 0]
        if self._counts is not None:
            self._counts[rows, tokens] += 1
        return tokens


def by_text(tokenizer: Any, tokens: Sequence[int], logprobs: Sequence[float]) -> dict[str, float]:
    """Tokens that read the same are added up. One that is listed twice counts once."""
    found: dict[str, float] = {}
    for token, logprob in dict(zip(tokens, logprobs, strict=True)).items():
        text = tokenizer.decode([token])
        found[text] = float(np.logaddexp(found.get(text, -np.inf), logprob))
    return found
