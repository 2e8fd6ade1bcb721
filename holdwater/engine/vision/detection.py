"""An object detector as a segmenter: its boxes are painted over superpixels."""

import json
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelFiles
from holdwater.engine.pretrained import load_pretrained
from holdwater.engine.vision.models import Halving, LoadedSegmenter, TorchNetwork, nearest
from holdwater.engine.vision.plan import DetectorPlan
from holdwater.engine.vision.preprocessing import image_processor, pretrained_preprocessing
from holdwater.engine.vision.resnet import RESNETS, renamed
from holdwater.engine.vision.superpixels import PLACES, RESTS, superpixel_places
from holdwater.errors import ModelError, first_line

_LOWEST_SCORE = 0.5
_SAME_OBJECT = 0.7  # the intersection of two boxes over their union
_MOST_ASPECT = 4  # a processor would scale a thinner strip to nothing
_BATCH = {"cpu": 1, "cuda": 4}


class _Detections(torch.nn.Module):
    """Takes bytes. Gives for each image and query the logits and then the box's four numbers."""

    def __init__(self, model: Any, normalisation: np.ndarray) -> None:
        super().__init__()
        self.model = model
        self.scale, self.shift = (torch.nn.Buffer(each[:, None, None]) for each in torch.from_numpy(normalisation))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=pixels * self.scale + self.shift)
        return torch.cat([output.logits, output.pred_boxes], dim=2)


def load_detector_model(plan: DetectorPlan) -> Any:
    return load_pretrained("AutoModelForObjectDetection", _without_timm(plan.files), plan.trust_remote_code)


def load_detector(plan: DetectorPlan, device: str) -> LoadedSegmenter:
    """In torch, as each image keeps its shape, and an exported graph has one size."""
    processor, kind = image_processor(plan.files, plan.trust_remote_code), device.partition(":")[0]
    if not hasattr(processor, "post_process_object_detection"):
        raise ModelError(f"{plan.files.option} {plan.files.name}: its image processor can't read boxes")
    normalisation = pretrained_preprocessing(plan.files, plan.trust_remote_code).normalisation
    network = Halving(TorchNetwork(_Detections(load_detector_model(plan), normalisation), device, torch.float32))
    runtime, classes = f"torch fp32 on {kind}", len(plan.labels) - len(RESTS + PLACES)

    def prepare(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        """The pixels stay bytes until they are on the device, which is a quarter of the memory to move."""
        width, height = (max(side, max(image.size) // _MOST_ASPECT) for side in image.size)
        only_resize = {"do_rescale": False, "do_normalize": False, "do_pad": False}
        resized = processor(np.asarray(image.resize((width, height))), input_data_format="channels_last", **only_resize)
        return np.ascontiguousarray(resized["pixel_values"][0], np.uint8), superpixel_places(image)

    def segment(prepared: list[tuple[np.ndarray, np.ndarray]], size: tuple[int, int]) -> list[np.ndarray]:
        found = []
        for _, alike in groupby((pixels for pixels, _ in prepared), np.shape):
            output = network(torch.stack([torch.from_numpy(each).to(device) for each in alike])).cpu()
            if not output.isfinite().all():
                raise ModelError(f"the segmenter ({runtime}) returned a score that is not a number")
            raw = SimpleNamespace(logits=output[..., :-4], pred_boxes=output[..., -4:])
            found += processor.post_process_object_detection(raw, _LOWEST_SCORE, [size] * len(output))
        return [
            paint(each["boxes"].numpy(), each["labels"].numpy(), each["scores"].numpy(), nearest(places, size), classes)
            for each, (_, places) in zip(found, prepared, strict=True)
        ]

    return LoadedSegmenter(plan.labels, runtime, _BATCH[kind], prepare, segment, first_place=classes)


def paint(boxes: np.ndarray, ids: np.ndarray, scores: np.ndarray, places: np.ndarray, classes: int) -> np.ndarray:
    """Each pixel's id: that of the smallest box over it, or else its place's, which follow those of the `classes`.

    A box is (left, top, right, bottom) in pixels, and covers every pixel that it touches. A place that a box takes
    part of is one of `RESTS`, and any other one of `PLACES`.
    """
    boxes = boxes.clip(0, places.shape[::-1] * 2)
    kept = _distinct(boxes, ids, scores)
    painted = np.full_like(places, -1)
    areas, corners = _area(boxes), np.hstack([boxes[:, :2], np.ceil(boxes[:, 2:])]).astype(int).tolist()
    for box in sorted(kept, key=lambda box: (-areas[box], scores[box])):
        left, top, right, bottom = corners[box]
        painted[top:bottom, left:right] = ids[box]
    is_whole = np.bincount(places[painted >= 0], minlength=len(PLACES)) == 0
    return np.where(painted >= 0, painted, classes + places + len(RESTS) * is_whole[places])


def _distinct(boxes: np.ndarray, ids: np.ndarray, scores: np.ndarray) -> list[int]:
    """A van is often found as both a car and a truck. Only the surer stays, or the other would be left a thin rim."""
    one, other, areas = boxes[:, None], boxes[None], _area(boxes)
    shared = _area(np.dstack([np.maximum(one, other)[..., :2], np.minimum(one, other)[..., 2:]]))
    is_same = ((shared > _SAME_OBJECT * (areas[:, None] + areas - shared)) & (ids[:, None] != ids)).tolist()
    kept: list[int] = []
    for box in np.argsort(-scores, kind="stable").tolist():
        if areas[box] and not any(is_same[box][surer] for surer in kept):
            kept.append(box)
    return kept


def _area(boxes: np.ndarray) -> Any:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def _without_timm(files: ModelFiles) -> ModelFiles:
    """A copy whose timm ResNet has transformers' layout, and so needs no timm. Other backbones stay as they are."""
    config = files.config()
    stated = config.get("backbone_config") or {}
    is_timm = stated.get("model_type") == "timm_backbone" if stated else config.get("use_timm_backbone", True)
    resnet = RESNETS.get(stated.get("backbone") or config.get("backbone", ""))
    if not is_timm or not resnet or config.get("dilation"):  # transformers' ResNet can't dilate
        return files

    def convert(folder: Path) -> None:
        from safetensors.torch import save_file

        # A deformable DETR with several levels reads the last three stages. The others read only the last.
        stages = ["stage2", "stage3", "stage4"] if config.get("num_feature_levels", 1) > 1 else ["stage4"]
        backbone = {"model_type": "resnet", "out_features": stages} | resnet
        rest = {key: value for key, value in config.items() if "backbone" not in key}
        (folder / "config.json").write_text(json.dumps(rest | {"backbone_config": backbone}))
        weights = {renamed(name): value.contiguous().clone() for name, value in _read_weights(files).items()}
        save_file(weights, folder / "model.safetensors", {"format": "pt"})

    return replace(files, local_folder=cached_folder(files.store, "detector", [files.revision], convert))


def _read_weights(files: ModelFiles) -> dict[str, Any]:
    from transformers.modeling_utils import load_state_dict

    folder = files.weights_folder()
    paths = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    try:
        return {name: value for path in paths for name, value in load_state_dict(str(path)).items()}
    except Exception as error:  # safetensors and pickle have no base for their errors
        raise ModelError(f"{files.option} {files.name} can't be loaded: {first_line(error)}") from error
