"""Loads a ResNet that has torchvision's parameter names, as Places365's and timm's do, into transformers' own."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch

from holdwater.engine.vision.models import Logits
from holdwater.errors import ModelError, first_line

_BASIC = {"layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]}
RESNETS: dict[str, dict[str, Any]] = {
    "resnet18": _BASIC | {"depths": [2, 2, 2, 2]},
    "resnet34": _BASIC | {"depths": [3, 4, 6, 3]},
    "resnet50": {"depths": [3, 4, 6, 3]},
    "resnet101": {"depths": [3, 4, 23, 3]},
}
_WEIGHT = re.compile(r"(resnet|.*backbone\.(?:\w+\.)?model)\.(?:layer(\d)\.(\d+)\.)?(conv|bn|downsample\.)(\d)(\.\w+)")


def renamed(name: str) -> str:
    """The ResNet is a detector's backbone, or else a classifier's `resnet`. Other weights keep their names."""
    if not (found := _WEIGHT.fullmatch(name)):
        return name.replace("resnet.fc.", "classifier.1.")
    prefix, stage, block, kind, number, ending = found.groups()
    part = "convolution" if kind == "conv" or (kind, number) == ("downsample.", "0") else "normalization"
    if not stage:
        return f"{prefix}.embedder.embedder.{part}{ending}"
    layer = "shortcut" if kind == "downsample." else f"layer.{int(number) - 1}"
    return f"{prefix}.encoder.stages.{int(stage) - 1}.layers.{block}.{layer}.{part}{ending}"


def resnet50(labels: int) -> Any:
    """With random weights."""
    from transformers import ResNetConfig, ResNetForImageClassification

    return ResNetForImageClassification(ResNetConfig(num_labels=labels, **RESNETS["resnet50"]))


def load_resnet(path: Path, labels: int) -> Logits:
    """The file is a pickle, so nothing but tensors is taken from it."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(f"--classifier {path} is damaged or holds more than weights, so it is not loaded") from error
    except Exception as error:  # a damaged pickle can raise anything
        raise ModelError(f"--classifier {path} can't be read as a torch checkpoint: {first_line(error)}") from error
    try:
        weights = {name.removeprefix("module."): value for name, value in saved.get("state_dict", saved).items()}
        if len(weights["fc.bias"]) != labels:
            raise ModelError(f"--classifier {path} has {len(weights['fc.bias'])} outputs for {labels} labels")
        model = resnet50(labels)
        model.load_state_dict({renamed(f"resnet.{name}"): value for name, value in weights.items()})
    except (AttributeError, KeyError, RuntimeError) as error:
        raise ModelError(f"--classifier {path} is not the state dict of a torchvision ResNet-50") from error
    return Logits(model).eval().requires_grad_(False)
