"""Each kernel that depends on the hardware, beside plain fp32 torch on awkward shapes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import gelu, layer_norm, linear

from holdwater.kernels.disentangled_attention import HEAD_SIZE, disentangled_attention
from holdwater.kernels.masking import try_masking
from holdwater.kernels.ragged_max import try_ragged_max
from holdwater.kernels.trial import require_close
from holdwater.kernels.window_layers import convolve, new_table, pack_filters

AWKWARD = (512, 65, 64, 63, 33, 32, 31, 1)
FUSED_NEEDS = ("first token", "add and norm", "linear with GELU")  # whichever attention it takes
_TOLERANCE = 0.02  # a few steps of fp16 at the largest values here. A wrong tile errs by about 1.


def cpu_trials() -> dict[str, Callable[[], None]]:
    return {"attention on the CPU": _try_cpu_attention, "convolution on the CPU": _try_convolution}


def triton_trials(device: str, heads: int, is_fused: bool) -> dict[str, Callable[[], None]]:
    trials: dict[str, Callable[[], None]] = {
        "masking": partial(try_masking, device, torch.float16, 224 * 224, 1),
        "masking with an image": partial(try_masking, device, torch.float16, 1025, 1025),
        "ragged maximum": partial(try_ragged_max, device),
    }
    if is_fused:
        from holdwater.kernels.disentangled_attention_triton import VARIANTS

        # More sequences than a grid's second axis could hold. Triton's interpreter would take an hour over them.
        batches = [AWKWARD, [31], *([[2, 1] * 32_768] if device != "cpu" else [])]
        trials |= {name: partial(try_attention, device, heads, name, batches) for name in [*VARIANTS, "first token"]}
        trials["add and norm"] = partial(try_add_norm, device, heads * HEAD_SIZE)
        trials["linear with GELU"] = partial(try_linear, device, heads * HEAD_SIZE)
    return trials


def attention_inputs(lengths: Sequence[int], heads: int, device: str, dtype: torch.dtype = torch.float16) -> Any:
    """The packed queries, keys and values, their offsets, and the two position tables."""
    qkv = _random(device, dtype, sum(lengths), 3 * heads * HEAD_SIZE) / 2
    tables = _random(device, dtype, 2, heads, 1025, HEAD_SIZE) / 2
    return qkv, torch.tensor(np.cumsum([0, *lengths]), device=device), tables.unbind()


def plain_attention(qkv: torch.Tensor, offsets: torch.Tensor, tables: Any) -> torch.Tensor:
    out, lengths = torch.empty(len(qkv), qkv.shape[1] // 3, device=qkv.device), offsets.diff()
    for length in lengths.unique().tolist():
        place = torch.arange(length, device=qkv.device)
        rows = offsets[:-1][lengths == length, None] + place
        q, k, v = qkv[rows].float().unflatten(2, (3, -1, HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        keys, queries = (each.float().narrow(1, each.shape[1] // 2 - length, 2 * length) for each in tables)
        i, j = place[:, None], place[None, :]
        scores = q @ k.mT + (q @ keys.mT)[:, :, i, j - i + length] + (k @ queries.mT)[:, :, j, j - i + length]
        out[rows] = (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
    return out


def try_attention(device: str, heads: int, variant: str, batches: Sequence[Sequence[int]]) -> None:
    from holdwater.kernels.disentangled_attention_triton import VARIANTS, attention, first_attention

    for batch in batches:
        lengths = [length for length in batch if variant not in VARIANTS or VARIANTS[variant].takes(length)]
        qkv, offsets, tables = attention_inputs(lengths, heads, device)
        expected, firsts, hidden = plain_attention(qkv, offsets, tables), offsets[:-1], heads * HEAD_SIZE
        if variant in VARIANTS:
            require_close(attention(qkv, offsets, max(lengths), tables, variant), expected, _TOLERANCE)
        else:
            result = first_attention(qkv[firsts, :hidden], qkv[:, hidden:].contiguous(), offsets, tables)
            require_close(result, expected[firsts], _TOLERANCE)


def try_add_norm(device: str, width: int) -> None:
    from holdwater.kernels.encoder_triton import add_norm

    norm = torch.nn.LayerNorm(width, 1e-7, device=device, dtype=torch.float16).requires_grad_(False)
    norm.weight[:], norm.bias[:], bias = _random(device, torch.float16, 3, width) / 2
    for count in AWKWARD:
        source, update = _random(device, torch.float16, 2, count, width) + 3
        rows = torch.arange(count, device=device).flip(0) // 2
        added = update.float() + bias.float()
        for arguments, summed in (
            ((rows.int(),), source[rows].float()),
            ((None, update, bias), source + added),
            ((rows, update, bias), source[rows] + added),
        ):
            expected = layer_norm(summed, [width], norm.weight.float(), norm.bias.float(), norm.eps)
            require_close(add_norm(norm, source, *arguments), expected, _TOLERANCE)


def try_linear(device: str, width: int) -> None:
    from holdwater.kernels import encoder_triton

    weight, bias = _random(device, torch.float16, 4 * width, width) / width**0.5, _random(device, torch.half, 4 * width)
    for count in AWKWARD:
        source, rows = _random(device, torch.float16, count, width), torch.arange(count, device=device).flip(0) // 2
        expected = linear(source.float(), weight.float(), bias.float())
        require_close(encoder_triton.linear(source, None, weight, bias, True), gelu(expected), _TOLERANCE)
        result = encoder_triton.linear(source, rows, weight[:width], bias[:width], False)
        require_close(result, expected[rows, :width], _TOLERANCE)


def _try_cpu_attention() -> None:
    qkv, offsets, tables = attention_inputs(AWKWARD, 2, "cpu", torch.float32)
    result = disentangled_attention(*(each.numpy() for each in (qkv, offsets, *tables)), False)
    require_close(result, plain_attention(qkv, offsets, tables).numpy(), 1e-4)


def _try_convolution() -> None:
    random, table = np.random.default_rng(0), new_table(20, 64)
    table[:-1], windows = random.standard_normal((20, 64)), random.integers(-1, 20, (601, 9), np.int32)
    weight, bias = random.standard_normal((128, 64, 3, 3)), random.standard_normal(128)
    expected = np.einsum("wkc,ock->wo", table[windows], weight.reshape(128, 64, 9)) + bias
    require_close(convolve(table, windows, pack_filters(weight, bias), relu=False)[:-1], expected, 1e-3)


def _random(device: str, dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator(device).manual_seed(sum(shape)), device=device, dtype=dtype)
