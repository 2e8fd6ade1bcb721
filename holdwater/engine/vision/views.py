"""Classifies a stream of images, each whole and without each of its features, in batches of one size."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from holdwater.engine.vision.models import LoadedModel
from holdwater.errors import ModelError
from holdwater.kernels import masking
from holdwater.meter import Meter

Tag = TypeVar("Tag")


class Maskable(NamedTuple):
    """At the classifier's size."""

    pixels: np.ndarray
    """uint8 [height, width, channel]."""
    fill: np.ndarray
    """Like `pixels`, or one colour. All the images of a stream have the same kind."""
    features: np.ndarray
    """int16 [height, width]: from 1 up to `feature_count`, or 0 where a pixel is in no feature."""
    feature_count: int


def classify_views(
    model: LoadedModel, images: Iterable[tuple[Tag, Maskable]], meter: Meter
) -> Iterator[tuple[Tag, np.ndarray]]:
    """Yields, in order, probabilities [view, label]. View 0 is the whole image, and view n lacks feature n."""
    batcher: ViewBatcher | None = None
    waiting: deque[tuple[Tag, int]] = deque()
    rows: deque[np.ndarray] = deque()
    running: deque[_Download] = deque()

    def advance(batcher: ViewBatcher, is_last: bool) -> Iterator[tuple[Tag, np.ndarray]]:
        while batcher.pending >= (1 if is_last else model.batch) or (is_last and running):
            if count := min(batcher.pending, model.batch):
                with meter.stage("mask"):
                    pixels = batcher.next_batch()
                with meter.stage("classify"):
                    running.append(_Download(model.probabilities(pixels)[:count]))
                meter.count("views", count)
            # One batch stays queued on the GPU while we take in the one before it, and upload the next.
            if len(running) > 1 or not count:
                with meter.stage("classify"):
                    rows.extend(_checked(running.popleft().wait(), model))
            while waiting and len(rows) >= waiting[0][1]:
                tag, views = waiting.popleft()
                yield tag, np.stack([rows.popleft() for _ in range(views)])

    for tag, image in images:
        with meter.stage("mask"):
            batcher = batcher or ViewBatcher(model, image)
            batcher.add(image)
        waiting.append((tag, 1 + image.feature_count))
        yield from advance(batcher, is_last=False)
    if batcher:
        yield from advance(batcher, is_last=True)


class ViewBatcher:
    """Keeps images on the device until their last view is made.

    A batch is taken as soon as it is full, so fewer images than a batch has views are ever waiting. That many slots,
    used in turn, are enough however many features the images have.
    """

    def __init__(self, model: LoadedModel, like: Maskable) -> None:
        self._model, self._device = model, model.network.device
        self._slots = [
            torch.empty(model.batch, *part.shape, dtype=part.dtype, device=self._device) for part in _flat(like)
        ]
        self._normalisation = torch.from_numpy(model.preprocessing.normalisation).to(self._device)
        dtype = model.network.dtype if self._device.type == "cuda" else torch.float32
        self._out = torch.zeros(model.batch, 3, *like.features.shape, dtype=dtype, device=self._device)
        self._views: list[tuple[int, int]] = []
        self._added = 0

    @property
    def pending(self) -> int:
        return len(self._views)

    def add(self, image: Maskable) -> None:
        slot = self._added % self._model.batch
        self._added += 1
        for slots, part in zip(self._slots, _flat(image), strict=True):
            slots[slot].copy_(self._staged(part), non_blocking=True)
        self._views += [(slot, feature) for feature in (masking.WHOLE, *range(1, image.feature_count + 1))]

    def next_batch(self) -> torch.Tensor:
        """Overwrites the batch before it. Padding is whatever that one left."""
        views = torch.tensor(self._views[: self._model.batch], dtype=torch.int32)
        del self._views[: len(views)]
        images, fills, features = self._slots
        views = self._staged(views).to(self._device, non_blocking=True)
        masking.mask_on_device(images, fills, features, views, self._normalisation, self._out.flatten(2))
        return (self._out if self._model.pads else self._out[: len(views)]).to(self._model.network.dtype)

    def _staged(self, tensor: torch.Tensor) -> torch.Tensor:
        """An upload from ordinary memory would wait for the batch that is running."""
        return tensor.pin_memory() if self._device.type == "cuda" else tensor


def _flat(image: Maskable) -> list[torch.Tensor]:
    parts = image.pixels.reshape(-1, 3), image.fill.reshape(-1, 3), image.features.ravel()
    return [torch.from_numpy(part) for part in parts]


class _Download:
    def __init__(self, values: torch.Tensor) -> None:
        self._values = values.to("cpu", non_blocking=True)
        self._arrived = torch.cuda.current_stream(values.device).record_event() if values.is_cuda else None

    def wait(self) -> np.ndarray:
        if self._arrived is not None:
            self._arrived.synchronize()
        return self._values.numpy()


def _checked(probabilities: np.ndarray, model: LoadedModel) -> np.ndarray:
    if not np.all((probabilities >= 0) & (probabilities <= 1)):
        raise ModelError(f"the classifier ({model.runtime}) returned a probability that is not between 0 and 1")
    return probabilities
