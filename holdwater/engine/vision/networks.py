"""A batch of normalised pixels in, the model's output out, both on its device."""

import logging
from pathlib import Path
from typing import Any, Protocol

import torch

from holdwater.engine.onnx_session import OnnxSession
from holdwater.engine.vision.onnx_files import OnnxFile

log = logging.getLogger(__name__)


class Network(Protocol):
    device: torch.device
    dtype: torch.dtype
    """Of its input."""

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """Takes [image, channel, height, width]."""


class Logits(torch.nn.Module):
    """A transformers model as a plain function."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=pixels).logits


class TorchNetwork:
    def __init__(self, module: Any, device: str, dtype: torch.dtype, layout: torch.memory_format | None = None) -> None:
        self.device, self.dtype = torch.device(device), dtype
        # Tensor cores and oneDNN want channels last, while cuDNN's plain fp32 is faster without.
        plain = self.device.type == "cuda" and dtype == torch.float32
        self._layout = layout or (torch.contiguous_format if plain else torch.channels_last)
        self._module = module.to(device, dtype, memory_format=self._layout)

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        # Left alone, cuDNN computes fp32 convolutions with the 10-bit mantissa of TF32.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self._module(pixels.contiguous(memory_format=self._layout))


class ExportedNetwork:
    """A graph of our own export, whose output has the type of its input and a known shape."""

    def __init__(self, path: Path, device: str, dtype: torch.dtype) -> None:
        self._session = OnnxSession(path, device)
        self.device, self.dtype = self._session.device, dtype

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._session.run({"pixels": pixels}, pixels.new_empty(len(pixels), *self._session.outputs[0].shape[1:]))


class FileNetwork:
    def __init__(self, graph: OnnxFile, device: str) -> None:
        self._graph, self._session = graph, OnnxSession(graph.path, device)
        self.device, self.dtype = self._session.device, getattr(torch, graph.input_type)

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        graph = self._graph
        out = pixels.new_empty(len(pixels), *graph.output_shape, dtype=getattr(torch, graph.output_type))
        self._session.run({self._session.inputs[0].name: pixels.movedim(1, 3) if graph.channels_last else pixels}, out)
        return out.movedim(3, 1) if graph.channels_last and out.ndim == 4 and out.is_floating_point() else out


class Halving:
    """Runs each batch in pieces, which it halves for good whenever the GPU runs out of memory."""

    def __init__(self, network: Network) -> None:
        self._network, self.device, self.dtype = network, network.device, network.dtype
        self._most: int | None = None

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        while True:
            size = self._most or len(pixels)
            try:
                pieces = [self._network(piece) for piece in pixels.split(size)]
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                self._most = size // 2
                log.warning(f"The GPU ran out of memory, so the vision model now takes {self._most} images at a time.")
            else:
                return pieces[0] if len(pieces) == 1 else torch.cat(pieces)
