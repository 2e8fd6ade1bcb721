"""What an encoder layer does around its attention, with as few trips through a GPU's memory as can be."""

from typing import Any

import torch
import triton
import triton.language as tl

NORM_ROWS = 4  # one for each warp
LINEAR_TILE, LINEAR_WARPS, LINEAR_STAGES = 128, 8, 3
_DEPTH = tl.constexpr(64)


@triton.jit(do_not_specialize=["count"])
def add_norm_kernel(
    source: tl.tensor,
    rows: tl.tensor,
    update: tl.tensor,
    bias: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    epsilon: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row, column = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None], tl.arange(0, BLOCK)[None, :]
    source_row = row
    if rows is not None:
        source_row = tl.load(rows + row, mask=row < count, other=0).to(tl.int64)
    real = (row < count) & (column < WIDTH)
    x = tl.load(source + source_row * WIDTH + column, mask=real, other=0.0).to(tl.float32)
    if update is not None:
        x += tl.load(update + row * WIDTH + column, mask=real, other=0.0).to(tl.float32)
        x += tl.load(bias + column, mask=column < WIDTH, other=0.0).to(tl.float32)
    x = tl.where(real, x - tl.sum(x, 1)[:, None] * (1 / WIDTH), 0.0)
    x *= tl.rsqrt(tl.sum(x * x, 1) * (1 / WIDTH) + epsilon)[:, None]
    x *= tl.load(scale + column, mask=column < WIDTH, other=0.0).to(tl.float32)
    x += tl.load(shift + column, mask=column < WIDTH, other=0.0).to(tl.float32)
    tl.store(out + row * WIDTH + column, x.to(out.dtype.element_ty), mask=real)


def add_norm(norm: Any, source: torch.Tensor, rows: torch.Tensor | None, update: Any = None, bias: Any = None) -> Any:
    """`norm(source[rows] + update + bias)` for a LayerNorm, summed in fp32. With no update, it is an embedding."""
    count, width = len(source if rows is None else rows), source.shape[1]
    out = source.new_empty(count, width)
    arguments = source, rows, update, bias, norm.weight, norm.bias, out, count, norm.eps
    grid = (triton.cdiv(count, NORM_ROWS),)
    add_norm_kernel[grid](*arguments, width, triton.next_power_of_2(width), NORM_ROWS, enable_fp_fusion=True)
    return out


@triton.jit(do_not_specialize=["count"])
def linear_kernel(
    source: tl.tensor,
    rows: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    GELU: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    # Columns vary fastest: all the weights fit in the L2 cache, and a row is then read from memory once.
    across = (OUTPUTS + TILE - 1) // TILE
    row = (tl.program_id(0) // across).to(tl.int64) * TILE + tl.arange(0, TILE)
    column, depth = tl.program_id(0) % across * TILE + tl.arange(0, TILE), tl.arange(0, _DEPTH)
    source_row = tl.minimum(row, count - 1)  # past the end, a row is computed again and not stored
    if rows is not None:
        source_row = tl.load(rows + source_row).to(tl.int64)
    left = source + source_row[:, None] * INPUTS + depth[None, :]
    right = weight + tl.minimum(column, OUTPUTS - 1)[None, :] * INPUTS + depth[:, None]
    y = tl.zeros([TILE, TILE], tl.float32)
    for first in range(0, INPUTS, _DEPTH):
        y = tl.dot(tl.load(left + first), tl.load(right + first), y)
    y += tl.load(bias + column, mask=column < OUTPUTS, other=0.0).to(tl.float32)[None, :]
    if GELU:
        y *= 0.5 + 0.5 * tl.erf(y * 0.5**0.5)
    real = (row < count)[:, None] & (column < OUTPUTS)[None, :]
    tl.store(out + row[:, None] * OUTPUTS + column[None, :], y.to(out.dtype.element_ty), mask=real)


def linear(source: torch.Tensor, rows: torch.Tensor | None, weight: Any, bias: Any, gelu: bool) -> torch.Tensor:
    """A linear layer over `source[rows]`, with the exact GELU. cuBLASLt's is by tanh, which changes decisions."""
    count, (outputs, inputs) = len(source if rows is None else rows), weight.shape
    out = source.new_empty(count, outputs)
    grid = (triton.cdiv(count, LINEAR_TILE) * triton.cdiv(outputs, LINEAR_TILE),)
    arguments = source, rows, weight, bias, out, count, inputs, outputs, gelu, LINEAR_TILE
    linear_kernel[grid](*arguments, num_warps=LINEAR_WARPS, num_stages=LINEAR_STAGES, enable_fp_fusion=True)
    return out
