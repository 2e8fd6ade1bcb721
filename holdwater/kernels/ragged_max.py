"""The maximum of every row and column of many matrices of different shapes."""

from typing import Any

import numba
import numpy as np

from holdwater.kernels.lines import Lines, lines_of
from holdwater.kernels.trial import passes, require_close


def ragged_max(values: Any, cells: np.ndarray, lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """Each line's largest `values[cell]`, and the first place that holds it. With none above 0: 0 and -1.

    `values` is an array, or a tensor, which is reduced on its own device.
    """
    if not isinstance(values, np.ndarray):
        if passes("ragged maximum", try_ragged_max, values.device):
            return _with_triton(values, cells, lines)
        values = values.cpu().numpy()
    maxima, places = np.empty(len(lines.starts), np.float32), np.empty(len(lines.starts), np.int32)
    _ragged_max(values, cells, lines.starts, lines.strides, lines.lengths, maxima, places)
    return maxima, places


def try_ragged_max(device: Any) -> None:
    import torch

    random = np.random.default_rng(0)
    heights, widths = np.hstack([random.integers(0, 8, (2, 100)), [[1, 150], [300, 1]]])
    values = random.choice(np.array([0, 0, 0, 0.25, 0.5, 1], np.float32), 500)
    layout = random.integers(0, len(values), heights @ widths), lines_of(heights, widths)
    result = _with_triton(torch.from_numpy(values).to(device), *layout)
    require_close(np.stack(result), np.stack(ragged_max(values, *layout)), 0)


def _with_triton(values: Any, cells: np.ndarray, lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    from holdwater.kernels import ragged_max_triton

    return ragged_max_triton.ragged_max(values, cells, lines)


@numba.njit(parallel=True, cache=True)
def _ragged_max(
    values: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    strides: np.ndarray,
    lengths: np.ndarray,
    maxima: np.ndarray,
    places: np.ndarray,
) -> None:
    for line in numba.prange(len(starts)):
        best, best_place = np.float32(0), -1
        for place in range(lengths[line]):
            value = values[cells[starts[line] + place * strides[line]]]
            if value > best:
                best, best_place = value, place
        maxima[line], places[line] = best, best_place
