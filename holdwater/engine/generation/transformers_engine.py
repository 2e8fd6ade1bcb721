"""Serves a model with transformers, in batches, where vLLM can't run."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from holdwater.engine.devices import cpu_has_bf16, resolve_device
from holdwater.engine.generation.chat_format import ChatFormat, Prompt, too_long
from holdwater.engine.generation.cpu_layers import pack_linears, use_grouped_attention
from holdwater.engine.generation.kv_cache import Forward, bytes_per_token, new_cache, padding_mask, prefill
from holdwater.engine.generation.protocol import Reply, Request
from holdwater.engine.generation.settings import EngineSettings
from holdwater.engine.model_files import ModelFiles
from holdwater.engine.pretrained import load_pretrained
from holdwater.errors import ModelError, SettingsError
from holdwater.meter import Meter

_CPU_ROWS, _GPU_ROWS = 64, 256
_CPU_CACHE_BYTES = 3 << 30
_GPU_CACHE_SHARE = 0.25
_UNLIMITED_WINDOW = 1 << 30
# All but cuDNN's, which torch prefers on Hopper. It builds a plan for each new shape, and every token brings one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TransformersEngine:
    def __init__(self, model: Any, chat: ChatFormat, max_model_len: int | None = None) -> None:
        self._model, self._chat, self._forward = model, chat, Forward(model)
        text_config = model.config.get_text_config(decoder=True)
        window = getattr(text_config, "max_position_embeddings", None) or _UNLIMITED_WINDOW
        if max_model_len and max_model_len > window:
            raise SettingsError(f"--max-model-len {max_model_len} is more than the model's window of {window} tokens")
        self._window = max_model_len or window
        # Of the model's generation defaults, only its end tokens are taken.
        ends = model.generation_config.eos_token_id
        self._ends = {chat.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        if model.device.type == "cpu":
            use_grouped_attention(model)
            self._max_rows, cache_bytes = _CPU_ROWS, _CPU_CACHE_BYTES
        else:
            self._max_rows = _GPU_ROWS
            cache_bytes = int(torch.cuda.get_device_properties(model.device).total_memory * _GPU_CACHE_SHARE)
        self._max_cached_tokens = cache_bytes // bytes_per_token(model.config, model.dtype)
        self._runtime = f"transformers {str(model.dtype).removeprefix('torch.')} on {model.device}"

    @classmethod
    def load(cls, files: ModelFiles, settings: EngineSettings) -> "TransformersEngine":
        device = resolve_device(settings.device)
        chat = ChatFormat.load(files.tokenizer_folder(), settings)
        dtype = settings.dtype
        if dtype == "auto" and device == "cpu":
            dtype = "bfloat16" if cpu_has_bf16() else "float32"
        model = load_pretrained("AutoModelForCausalLM", files, settings.trust_remote_code, dtype)
        if device == "cpu" and dtype == "bfloat16" and cpu_has_bf16():
            pack_linears(model)
        return cls(model.to(device) if device != "cpu" else model, chat, settings.max_model_len)

    def generate(self, requests: Sequence[Request], meter: Meter) -> list[Reply]:
        meter.runtimes["model"] = self._runtime
        with meter.stage("generate"), sdpa_kernel(_ATTENTION):
            prompts = self._chat.encode(requests, self._window)
            replies = {place: too_long(prompt) for place, prompt in enumerate(prompts) if prompt.max_tokens < 1}
            # Longest first, so that a lack of memory shows at once. Equal prompts become neighbours.
            waiting = [place for place in range(len(prompts)) if place not in replies]
            waiting.sort(key=lambda place: (-len(prompts[place].ids), prompts[place].ids))
            if all(request.max_tokens == 1 for request in requests):  # all the work is reading, so share most of it
                waiting.sort(key=lambda place: prompts[place].ids)
            while waiting:
                batch = self._next_batch([prompts[place] for place in waiting[: self._max_rows]])
                try:
                    replies.update(zip(waiting, self._decode(batch, meter), strict=False))
                except torch.OutOfMemoryError as error:
                    if len(batch) == 1:
                        raise ModelError("the GPU has no memory for even one reply; lower --max-tokens") from error
                    self._max_rows = len(batch) // 2
                    meter.count("batches_halved")
                else:
                    del waiting[: len(batch)]
            return [replies[place] for place in range(len(prompts))]

    def close(self) -> None:
        if hasattr(self, "_model"):
            del self._model, self._forward
            gc.collect()
            torch.cuda.empty_cache()

    def _next_batch(self, prompts: list[Prompt]) -> list[Prompt]:
        """As many from the front as fit the cache's budget and, with their padding, the window."""
        width, steps = len(prompts[0].ids), prompts[0].max_tokens
        for rows, prompt in enumerate(prompts[1:], start=2):
            width, steps = max(width, len(prompt.ids)), max(steps, prompt.max_tokens)
            if width + steps > self._window or rows * (width + steps) > self._max_cached_tokens:
                return prompts[: rows - 1]
        return prompts

    @torch.inference_mode()
    def _decode(self, prompts: list[Prompt], meter: Meter) -> list[Reply]:
        device, ids = self._model.device, [prompt.ids for prompt in prompts]
        mask, steps = padding_mask(ids, device), max(prompt.max_tokens for prompt in prompts)
        cache = new_cache(self._model.config, mask.shape[1] + steps)
        logits = prefill(self._forward, ids, cache)
        meter.count("prompt_tokens", sum(map(len, ids)))

        first_tokens = [
            self._likeliest(row, prompt.request.alternatives) for row, prompt in zip(logits, prompts, strict=True)
        ]
        sampler = Sampler(prompts, logits.shape[1], device)
        written: list[list[int]] = [[] for _ in prompts]
        logprobs: list[list[float]] = [[] for _ in prompts]
        replies: dict[int, Reply] = {}
        live = list(range(len(prompts)))
        for step in range(steps):
            tokens = sampler.pick(logits, torch.tensor(live, device=device), step)
            meter.count("generated_tokens", len(live))
            picked = logits.log_softmax(dim=1, dtype=torch.float32).gather(1, tokens[:, None])[:, 0]
            for row, token, logprob in zip(live, tokens.tolist(), picked.tolist(), strict=True):
                written[row].append(token)
                logprobs[row].append(logprob)
                if reason := self._finish_reason(prompts[row], written[row]):
                    replies[row] = self._chat.reply(prompts[row], written[row], reason, logprobs[row])
            kept = _fill_gaps([row not in replies for row in live])
            if not kept:
                break
            if len(kept) < len(live):
                index = torch.tensor(kept, device=device)
                cache.reorder_cache(index)
                live, tokens, mask = [live[place] for place in kept], tokens[index], mask[index]
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            logits = self._forward(tokens[:, None], mask, cache)
        return [replace(replies[row], first_token=first) for row, first in enumerate(first_tokens)]

    def _likeliest(self, logits: torch.Tensor, count: int) -> dict[str, float] | None:
        if not count:
            return None
        logprobs, tokens = logits.log_softmax(dim=0, dtype=torch.float32).topk(min(count, len(logits)))
        return self._chat.by_text(tokens.tolist(), logprobs.tolist())

    def _finish_reason(self, prompt: Prompt, tokens: list[int]) -> str | None:
        if tokens[-1] in self._ends or self._chat.reached_stop(prompt, tokens):
            return "stop"
        return "length" if len(tokens) == prompt.max_tokens else None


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


def _fill_gaps(alive: list[bool]) -> list[int]:
    """The places of the living rows, ordered so that the fewest of them move."""
    size = sum(alive)
    spare = (place for place in range(size, len(alive)) if alive[place])
    return [place if alive[place] else next(spare) for place in range(size)]
