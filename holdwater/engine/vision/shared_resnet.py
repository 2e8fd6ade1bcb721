"""A ResNet for the CPU that computes nothing twice in a batch.

An image's views differ only around their masks, and the inside of a mask is the same everywhere. So a layer's output
is kept as a table of distinct rows, with a grid that says which row is at each position of each view. Windows that
list the same rows are convolved once. Nothing is approximated.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from holdwater.kernels.window_layers import Filters, convolve, distinct_windows, max_pool, new_table, pack_filters


class _Layer(NamedTuple):
    filters: Filters
    geometry: tuple[tuple[int, int], ...]
    """Size, stride and padding."""


class _Block(NamedTuple):
    layers: list[_Layer]
    projection: _Layer | None = None


_POINTWISE, _POOL = ((1, 1), (1, 1), (0, 0)), ((3, 3), (2, 2), (1, 1))


class SharedResNet:
    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, module: Any) -> None:
        """Takes the `Logits` of a transformers ResNet."""
        resnet, self._head = module.model.resnet, module.model.classifier
        (self._stem,) = _folded(resnet.embedder)
        blocks = (block for stage in resnet.encoder.stages for block in stage.layers)
        self._blocks = [_Block(_folded(block.layer), *_folded(block.shortcut)) for block in blocks]

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        table, grids = _distinct_pixels(pixels)
        windows, grids = distinct_windows(grids, *self._stem.geometry)
        table = convolve(table, windows, self._stem.filters, relu=True)
        windows, grids = distinct_windows(grids, *_POOL)
        table = max_pool(table, windows)
        for block in self._blocks:
            table, grids = _residual(block, table, grids)
        with torch.inference_mode():
            return self._head(torch.from_numpy(table[grids].mean(axis=(1, 2))))


def _distinct_pixels(pixels: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    channels = pixels.shape[1]
    bits = pixels.movedim(1, 3).flatten(2).numpy().view(np.int32)
    colours, grids = distinct_windows(bits, (1, channels), (1, channels), (0, 0))
    table = new_table(*colours.shape)
    table[:-1] = colours.view(np.float32)
    return table, grids


def _residual(block: _Block, inputs: np.ndarray, grids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table, centres = inputs, _every_row(inputs)  # for each row of the table, the input row that it lies over
    for layer in block.layers:
        if layer.geometry == _POINTWISE:
            windows = _every_row(table)[:, None]
        else:
            windows, grids = distinct_windows(grids, *layer.geometry)
            centres = centres[windows[:, windows.shape[1] // 2]]
        shortcut = None
        if layer is block.layers[-1]:
            shortcut = inputs, centres
            if block.projection:
                projected = convolve(inputs, centres[:, None], block.projection.filters, relu=False)
                shortcut = projected, _every_row(projected)
        table = convolve(table, windows, layer.filters, True, shortcut)
    return table, grids


def _every_row(table: np.ndarray) -> np.ndarray:
    return np.arange(len(table) - 1, dtype=np.int32)


def _folded(module: Any) -> list[_Layer]:
    """Each convolution in it, with the batch norm that follows it."""
    kinds = torch.nn.Conv2d, torch.nn.BatchNorm2d
    parts: list[Any] = [part for part in module.modules() if isinstance(part, kinds)]
    fused: list[Any] = [torch.nn.utils.fuse_conv_bn_eval(*pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    return [
        _Layer(
            pack_filters(each.weight.numpy(force=True), each.bias.numpy(force=True)),
            (each.kernel_size, each.stride, each.padding),
        )
        for each in fused
    ]
