"""Which classifier and segmenter to run and how, and how a user's own plug in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from holdwater.engine.user_models import ModelSlot, is_named
from holdwater.errors import SettingsError
from holdwater.options import OnDevice, option
from holdwater.paths import FilePath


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


PLACES365 = "places365"
SUPERPIXELS = "superpixels"
DEFAULT_CLASSIFIER, DEFAULT_SEGMENTER = "microsoft/resnet-50", "facebook/detr-resnet-50"
CLASSIFIER = ModelSlot("--classifier", "Classifier", "classify")
SEGMENTER = ModelSlot("--segmenter", "Segmenter", "segment")

_PREPROCESSING = "For an ONNX file: imagenet, caffe, unit, raw or a JSON file."


@dataclass(frozen=True)
class VisionSettings(OnDevice):
    panel = "Vision models"
    classifier: FilePath | Classifier | Callable[[], Classifier] = option(
        DEFAULT_CLASSIFIER,
        "A transformers model, an ONNX file, or places365 or its file.",
        "NAME",
        check=CLASSIFIER.check,
    )
    classifier_labels: FilePath | None = option(None, "For a model in one file: a name on each line.")
    classifier_preprocessing: FilePath | None = option(None, _PREPROCESSING, "NAME")
    segmenter: FilePath | Segmenter | Callable[[], Segmenter] | None = option(
        None,
        f"A detector, a segmenter, an ONNX file or superpixels. Without --masks it is {DEFAULT_SEGMENTER}.",
        "NAME",
        check=SEGMENTER.check,
    )
    segmenter_labels: FilePath | None = option(None, "For an ONNX file: a name on each line.")
    segmenter_preprocessing: FilePath | None = option(None, _PREPROCESSING, "NAME")
    backend: Literal["auto", "onnx", "torch"] = option("auto", "What runs the classifier and the segmenter.")
    precision: Literal["auto", "fp32", "fp16", "bf16"] = option("auto", "The classifier's arithmetic. auto is fp32.")

    def check(self) -> None:
        for role in ("classifier", "segmenter"):
            self._check_file_options(role)
        if self.precision != "auto" and (not is_named(self.classifier) or is_onnx_file(self.classifier)):
            raise SettingsError("--precision has no effect on an ONNX file or your own Classifier")
        if self.backend == "onnx" and self.precision == "bf16":
            raise SettingsError("--precision bf16 runs on --backend torch, not onnx")

    @property
    def classifier_precision(self) -> str:
        """`auto` is fp32 on every device, since a lower precision's error is larger than many features' effects."""
        return "fp32" if self.precision == "auto" else self.precision

    def _check_file_options(self, role: str) -> None:
        model, labels, preprocessing = (getattr(self, role + end) for end in ("", "_labels", "_preprocessing"))
        if not is_onnx_file(model):
            if preprocessing is not None:
                raise SettingsError(f"--{role}-preprocessing is for an ONNX file; other models bring their own")
            if labels is not None and not (role == "classifier" and is_checkpoint(model)):
                raise SettingsError(f"--{role}-labels is for a model in one file; others bring their own labels")
        elif self.backend == "torch":
            raise SettingsError(f"--{role} {model} is an ONNX file, and contradicts --backend torch")


def is_onnx_file(model: Any) -> bool:
    return is_named(model) and os.fspath(model).lower().endswith(".onnx")


def is_checkpoint(model: Any) -> bool:
    return is_named(model) and os.fspath(model).lower().endswith((".pth.tar", ".pth", ".pt"))
