"""How a user's own vision models plug in."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class Classifier(Protocol):
    """Your own image classifier. `name` goes into the manifest, and `size` is the (height, width) that it takes."""

    name: str
    labels: Sequence[str]
    size: tuple[int, int]

    def classify(self, images: np.ndarray) -> np.ndarray:
        """From uint8 RGB [image, height, width, 3] to probabilities [image, label]."""


@runtime_checkable
class Segmenter(Protocol):
    """Your own semantic segmenter. `name` goes into the manifest."""

    name: str
    labels: Sequence[str]

    def segment(self, image: np.ndarray) -> np.ndarray:
        """From uint8 RGB [height, width, 3] to each pixel's index into `labels`, as [height, width]."""
