"""Which classifier and segmenter to run, and how."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from holdwater.engine.devices import check_device
from holdwater.engine.user_models import ModelSlot, is_named
from holdwater.engine.vision.protocol import Classifier, Segmenter
from holdwater.errors import SettingsError, flag, require_choice, require_switch

PLACES365 = "places365"
OTHER_CLASSIFIER = "microsoft/resnet-50"  # what errors offer where Places365 can't be had
SUPERPIXELS = "superpixels"
DEFAULT_SEGMENTER = "nvidia/segformer-b0-finetuned-cityscapes-1024-1024"
CLASSIFIER = ModelSlot("--classifier", "Classifier", "classify")
SEGMENTER = ModelSlot("--segmenter", "Segmenter", "segment")

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class VisionSettings:
    classifier: _Path | Classifier | Callable[[], Classifier] = PLACES365
    classifier_labels: _Path | None = None
    classifier_preprocessing: _Path | None = None
    segmenter: _Path | Segmenter | Callable[[], Segmenter] | None = None
    segmenter_labels: _Path | None = None
    segmenter_preprocessing: _Path | None = None
    backend: str = "auto"
    precision: str = "auto"
    device: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        CLASSIFIER.check(self.classifier)
        if self.segmenter is not None:
            SEGMENTER.check(self.segmenter)
        require_choice("backend", self.backend, ("auto", "onnx", "torch"))
        require_choice("precision", self.precision, ("auto", "fp32", "fp16", "bf16"))
        check_device(self.device)
        require_switch("trust_remote_code", self.trust_remote_code)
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
        for keyword, value in ((f"{role}_labels", labels), (f"{role}_preprocessing", preprocessing)):
            if value is not None and not is_named(value):
                raise SettingsError(f"{flag(keyword)} must be a name or a path, not {value!r}")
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
