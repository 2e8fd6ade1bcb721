"""An object detector as a segmenter: its boxes are painted on a background of three bands."""

from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image

from holdwater.engine.pretrained import load_pretrained
from holdwater.engine.vision.models import LoadedSegmenter
from holdwater.engine.vision.networks import Halving, TorchNetwork
from holdwater.engine.vision.plan import BACKGROUND, DetectorPlan
from holdwater.engine.vision.preprocessing import image_processor
from holdwater.engine.vision.timm_resnets import without_timm
from holdwater.errors import ModelError

_LOWEST_SCORE = 0.5
_SAME_OBJECT = 0.7  # the intersection of two boxes over their union
_MOST_ASPECT = 4  # a processor would scale a thinner strip to nothing
_BATCH = {"cpu": 1, "cuda": 4}


class _Detections(torch.nn.Module):
    """For each image and query, the logits and then the box's four numbers."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=pixels)
        return torch.cat([output.logits, output.pred_boxes], dim=2)


def load_detector_model(plan: DetectorPlan) -> Any:
    return load_pretrained("AutoModelForObjectDetection", without_timm(plan.files), plan.trust_remote_code)


def load_detector(plan: DetectorPlan, device: str) -> LoadedSegmenter:
    """In torch, as each image keeps its shape, and an exported graph has one size."""
    processor, kind = image_processor(plan.files, plan.trust_remote_code), device.partition(":")[0]
    if not hasattr(processor, "post_process_object_detection"):
        raise ModelError(f"{plan.files.option} {plan.files.name}: its image processor can't read boxes")
    network = Halving(TorchNetwork(_Detections(load_detector_model(plan)), device, torch.float32))
    runtime, classes = f"torch fp32 on {kind}", len(plan.labels) - len(BACKGROUND)

    def prepare(image: Image.Image) -> np.ndarray:
        width, height = (max(side, max(image.size) // _MOST_ASPECT) for side in image.size)
        channels_last = np.asarray(image.resize((width, height)))
        return processor(channels_last, input_data_format="channels_last", return_tensors="np")["pixel_values"][0]

    def segment(images: list[np.ndarray], size: tuple[int, int]) -> list[np.ndarray]:
        found = []
        for _, alike in groupby(images, np.shape):
            output = network(torch.from_numpy(np.stack(list(alike))).to(device, torch.float32)).cpu()
            if not output.isfinite().all():
                raise ModelError(f"the segmenter ({runtime}) returned a score that is not a number")
            raw = SimpleNamespace(logits=output[..., :-4], pred_boxes=output[..., -4:])
            found += processor.post_process_object_detection(raw, _LOWEST_SCORE, [size] * len(output))
        arrays = ([each[key].numpy() for key in ("boxes", "labels", "scores")] for each in found)
        return [paint(boxes, ids, scores, size, classes) for boxes, ids, scores in arrays]

    return LoadedSegmenter(plan.labels, runtime, _BATCH[kind], prepare, segment, first_background=classes)


def paint(boxes: np.ndarray, ids: np.ndarray, scores: np.ndarray, size: tuple[int, int], classes: int) -> np.ndarray:
    """Each pixel's id: that of the smallest box over it, or else its band's, which follow those of the `classes`.

    A box is (left, top, right, bottom) in pixels, and covers every pixel that it touches.
    """
    height, width = size
    bands = (np.arange(height) + 0.5) * len(BACKGROUND) // height
    painted = np.repeat(classes + bands.astype(np.int32)[:, None], width, axis=1)
    boxes = boxes.clip(0, (width, height) * 2)
    for box in sorted(_distinct(boxes, ids, scores), key=lambda box: (-_area(boxes[box]), scores[box])):
        (left, top), (right, bottom) = boxes[box, :2].astype(int), np.ceil(boxes[box, 2:]).astype(int)
        painted[top:bottom, left:right] = ids[box]
    return painted


def _distinct(boxes: np.ndarray, ids: np.ndarray, scores: np.ndarray) -> list[int]:
    """A van is often found as both a car and a truck. Only the surer stays, or the other would be left a thin rim."""
    kept: list[int] = []
    for box in np.argsort(-scores, kind="stable").tolist():
        own, others = boxes[box], boxes[kept][ids[kept] != ids[box]]
        shared = _area(np.hstack([np.maximum(others, own)[:, :2], np.minimum(others, own)[:, 2:]]))
        if _area(own) and not (shared > _SAME_OBJECT * (_area(own) + _area(others) - shared)).any():
            kept.append(box)
    return kept


def _area(boxes: np.ndarray) -> Any:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)
