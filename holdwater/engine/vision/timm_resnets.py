"""Moves a detector's ResNet from timm's layout to transformers' own, so that it needs neither timm nor torchvision."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelFiles
from holdwater.errors import ModelError, first_line

_BASIC = {"layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]}
_RESNETS: dict[str, dict[str, Any]] = {
    "resnet18": _BASIC | {"depths": [2, 2, 2, 2]},
    "resnet34": _BASIC | {"depths": [3, 4, 6, 3]},
    "resnet50": {"depths": [3, 4, 6, 3]},
    "resnet101": {"depths": [3, 4, 23, 3]},
}
_WEIGHT = re.compile(r"(.*backbone\.(?:\w+\.)?model)\.(?:layer(\d)\.(\d+)\.)?(conv|bn|downsample\.)(\d)(\.\w+)")


def without_timm(files: ModelFiles) -> ModelFiles:
    """A converted copy in the cache, or the same files where the backbone is no plain timm ResNet."""
    config = files.config()
    stated = config.get("backbone_config") or {}
    is_timm = stated.get("model_type") == "timm_backbone" if stated else config.get("use_timm_backbone", True)
    resnet = _RESNETS.get(stated.get("backbone") or config.get("backbone", ""))
    if not is_timm or not resnet or config.get("dilation"):  # transformers' ResNet can't dilate
        return files

    def convert(folder: Path) -> None:
        from safetensors.torch import save_file

        # A deformable DETR with several levels reads the last three stages. The others read only the last.
        stages = ["stage2", "stage3", "stage4"] if config.get("num_feature_levels", 1) > 1 else ["stage4"]
        backbone = {"model_type": "resnet", "out_features": stages} | resnet
        rest = {key: value for key, value in config.items() if "backbone" not in key}
        (folder / "config.json").write_text(json.dumps(rest | {"backbone_config": backbone}))
        weights = {_renamed(name): value.contiguous().clone() for name, value in _read_weights(files).items()}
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


def _renamed(name: str) -> str:
    if not (found := _WEIGHT.fullmatch(name)):
        return name
    prefix, stage, block, kind, number, ending = found.groups()
    part = "convolution" if kind == "conv" or (kind, number) == ("downsample.", "0") else "normalization"
    if not stage:
        return f"{prefix}.embedder.embedder.{part}{ending}"
    layer = "shortcut" if kind == "downsample." else f"layer.{int(number) - 1}"
    return f"{prefix}.encoder.stages.{int(stage) - 1}.layers.{block}.{layer}.{part}{ending}"
