"""Classifiers and segmenters as the rest of holdwater calls them, be they networks or a user's objects."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image

from holdwater.engine.devices import exact_fp32
from holdwater.engine.onnx_session import OnnxSession
from holdwater.engine.vision.onnx_files import OnnxFile
from holdwater.engine.vision.preprocessing import Preprocessing
from holdwater.engine.vision.settings import Classifier, Segmenter
from holdwater.engine.vision.superpixels import PLACES, superpixel_places
from holdwater.errors import ModelError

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
        with torch.inference_mode(), exact_fp32():
            return self._module(pixels.contiguous(memory_format=self._layout))


class OnnxNetwork:
    """Takes a user's file, or our own export, whose output has the type of its input and a known shape."""

    def __init__(self, path: Path, device: str, dtype: torch.dtype, file: OnnxFile | None = None) -> None:
        self._session = OnnxSession(path, device)
        self.device, self.dtype = self._session.device, dtype
        self._shape = file.output_shape if file else self._session.outputs[0].shape[1:]
        self._output_type = getattr(torch, file.output_type) if file else dtype
        self._channels_last = file and file.channels_last

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        out = pixels.new_empty(len(pixels), *self._shape, dtype=self._output_type)
        self._session.run({self._session.inputs[0].name: pixels.movedim(1, 3) if self._channels_last else pixels}, out)
        return out.movedim(3, 1) if self._channels_last and out.ndim == 4 and out.is_floating_point() else out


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


_USER_BATCH = 32


@dataclass(frozen=True)
class LoadedModel:
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    network: Network
    runtime: str
    batch: int
    pads: bool = False
    """Whether the last batch is filled up too: the graph's size is fixed, or cuDNN would tune itself for a new one."""
    activation: str | None = None

    def probabilities(self, pixels: torch.Tensor) -> torch.Tensor:
        scores = self.network(pixels).flatten(1).float()
        if self.activation is None:
            return scores
        return scores.sigmoid() if self.activation == "sigmoid" else scores.softmax(dim=1)


@dataclass(frozen=True)
class LoadedSegmenter:
    labels: tuple[str, ...]
    runtime: str
    batch: int
    prepare: Callable[[Image.Image], Any]
    """Needs no model, so it runs beside decoding."""
    segment: Callable[[list[Any], tuple[int, int]], Sequence[np.ndarray]]
    """For up to `batch` prepared images, each pixel's label at this (height, width)."""
    first_place: int | None = None
    """For a detector, the first of the labels that stand for what is in no box."""


def superpixel_segmenter() -> LoadedSegmenter:
    def segment(maps: list[np.ndarray], size: tuple[int, int]) -> list[np.ndarray]:
        return [nearest(ids, size) for ids in maps]

    return LoadedSegmenter(PLACES, "scikit-image on cpu", 1, superpixel_places, segment)


def network_segmenter(model: LoadedModel) -> LoadedSegmenter:
    network = model.network
    scale, shift = torch.from_numpy(model.preprocessing.normalisation).to(network.device)

    def segment(images: list[np.ndarray], size: tuple[int, int]) -> list[np.ndarray]:
        padding = images[:1] * (model.batch - len(images)) if model.pads else []
        pixels = torch.from_numpy(np.stack(images + padding)).to(network.device) * scale + shift
        output = network(pixels.movedim(3, 1).to(network.dtype))[: len(images)]
        if not output.is_floating_point():
            maps = output.reshape(len(images), *output.shape[-2:]).cpu().numpy()
            return [nearest(_checked_ids(ids, model.labels, "the segmenter"), size) for ids in maps]
        if not output.isfinite().all():
            raise ModelError(f"the segmenter ({model.runtime}) returned a score that is not a number")
        # Scores are sampled right at the classifier's pixels, so no map of the image's full size is ever made.
        scores = torch.nn.functional.interpolate(output.float(), size, mode="bilinear")
        return list(scores.max(dim=1).indices.int().cpu().numpy())

    return LoadedSegmenter(model.labels, model.runtime, model.batch, model.preprocessing.resize, segment)


def user_segmenter(model: Segmenter) -> LoadedSegmenter:
    labels, name = _user_labels(model), f"the segmenter {model.name}"

    def segment(images: list[np.ndarray], size: tuple[int, int]) -> list[np.ndarray]:
        (image,) = images
        ids = np.asarray(model.segment(image))
        if ids.shape != image.shape[:2]:
            raise ModelError(f"{name} returned the shape {ids.shape} for an image of {image.shape[:2]}")
        return [nearest(_checked_ids(ids, labels, name), size)]

    return LoadedSegmenter(labels, "your own", 1, np.array, segment)


def _checked_ids(ids: np.ndarray, labels: tuple[str, ...], name: str) -> np.ndarray:
    if ids.dtype.kind not in "biu" or ids.min() < 0 or ids.max() >= len(labels):
        raise ModelError(
            f"{name} must return whole numbers from 0 to {len(labels) - 1}, as it has {len(labels)} labels"
        )
    return ids.astype(np.int32)


def nearest(ids: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(ids).resize(size[::-1], Image.Resampling.NEAREST))


def user_classifier(model: Classifier) -> LoadedModel:
    size: Any = getattr(model, "size", None)
    if np.shape(size) != (2,) or not all(isinstance(side, int) and side > 0 for side in size):
        raise ModelError(f"the classifier {model.name} needs a `size`, which is its (height, width), not {size!r}")
    return LoadedModel(_user_labels(model), Preprocessing(*size), _UserNetwork(model), "your own", _USER_BATCH)


def _user_labels(model: Classifier | Segmenter) -> tuple[str, ...]:
    labels = tuple(getattr(model, "labels", ()))
    if not labels or not all(isinstance(label, str) and label for label in labels):
        raise ModelError(f"the model {model.name} needs `labels`, a list of names")
    return labels


class _UserNetwork:
    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, model: Classifier) -> None:
        self._model = model

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        answer = self._model.classify(pixels.movedim(1, 3).byte().contiguous().numpy())
        name, wanted = f"the classifier {self._model.name}", (len(pixels), len(self._model.labels))
        try:
            values = np.asarray(answer, np.float32).copy()
        except (TypeError, ValueError) as error:
            raise ModelError(f"{name} must return numbers ({error})") from error
        if values.shape != wanted:
            raise ModelError(f"{name} returned the shape {values.shape}, not {wanted}: a row of labels for each image")
        return torch.from_numpy(values)
