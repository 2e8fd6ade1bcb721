"""`ragged_max` in one launch on a GPU, where the values already are."""

import numpy as np
import torch
import triton
import triton.language as tl

from holdwater.kernels.lines import Lines

LINES_PER_PROGRAM = 128


@triton.jit(do_not_specialize=["line_count"])
def ragged_max_kernel(
    values: tl.tensor,
    cells: tl.tensor,
    starts: tl.tensor,
    strides: tl.tensor,
    lengths: tl.tensor,
    maxima: tl.tensor,
    places: tl.tensor,
    line_count: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    # Lines are about five cells long, so each lane walks one. No two lanes write to the same place.
    line = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    real = line < line_count
    start = tl.load(starts + line, mask=real, other=0)
    stride = tl.load(strides + line, mask=real, other=0)
    length = tl.load(lengths + line, mask=real, other=0)
    best = tl.zeros([BLOCK], tl.float32)
    best_place = tl.full([BLOCK], -1, tl.int32)
    longest = tl.max(length)
    place = 0
    while place < longest:
        inside = place < length
        cell = tl.load(cells + start + place * stride, mask=inside, other=0)
        value = tl.load(values + cell, mask=inside, other=0.0)
        best_place = tl.where(value > best, place, best_place)
        best = tl.maximum(best, value)
        place += 1
    tl.store(maxima + line, best, mask=real)
    tl.store(places + line, best_place, mask=real)


def ragged_max(values: torch.Tensor, cells: np.ndarray, lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    count, device = len(lines.starts), values.device
    maxima = torch.empty(count, dtype=torch.float32, device=device)
    places = torch.empty(count, dtype=torch.int32, device=device)
    if count:
        # For another type, Triton would compile a kernel that no trial has seen.
        arrays = cells, lines.starts, lines.strides, lines.lengths
        layout = [torch.tensor(array, dtype=torch.int64, device=device) for array in arrays]
        with torch.cuda.device_of(values):
            grid = (triton.cdiv(count, LINES_PER_PROGRAM),)
            ragged_max_kernel[grid](values, *layout, maxima, places, count, LINES_PER_PROGRAM, enable_fp_fusion=True)
    return maxima.cpu().numpy(), places.cpu().numpy()
