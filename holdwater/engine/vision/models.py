"""Classifiers and segmenters as the rest of holdwater calls them, be they networks or a user's objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from holdwater.engine.vision.networks import Network
from holdwater.engine.vision.preprocessing import Preprocessing
from holdwater.engine.vision.protocol import Classifier, Segmenter
from holdwater.engine.vision.superpixels import PLACES, superpixel_places
from holdwater.errors import ModelError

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
    first_background: int | None = None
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
