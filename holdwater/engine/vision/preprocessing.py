"""What a model wants its pixels to be: their size, channel order and normalisation."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelFiles
from holdwater.engine.pretrained import quiet_transformers
from holdwater.errors import ModelError, first_line

PRESETS: dict[str, dict[str, Any]] = {
    "imagenet": {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]},
    "caffe": {"mean": [104, 117, 123], "channels": "bgr"},
    "unit": {"std": [255, 255, 255]},
    "raw": {},
}
_STATED = {"size": None, "mean": [0, 0, 0], "std": [1, 1, 1], "channels": "rgb", "resample": "bilinear"}
_PROBE_SIZE = (224, 224)


@dataclass(frozen=True)
class Preprocessing:
    """A channel's value, from 0 to 255, becomes `value * scale + shift`. Both are in the model's channel order."""

    height: int
    width: int
    scale: tuple[float, ...] = (1, 1, 1)
    shift: tuple[float, ...] = (0, 0, 0)
    bgr: bool = False
    resample: int = int(Image.Resampling.BILINEAR)

    @property
    def normalisation(self) -> np.ndarray:
        return np.array([self.scale, self.shift], np.float32)

    def resize(self, image: Image.Image) -> np.ndarray:
        """Squashes an RGB image, as a crop would hide features. Gives uint8 [height, width, channel]."""
        pixels = np.array(image.resize((self.width, self.height), self.resample))
        return pixels[..., ::-1].copy() if self.bgr else pixels


def stated_preprocessing(given: str | os.PathLike[str], option: str, size: tuple[int, int] | None) -> Preprocessing:
    """From a preset's name or a JSON file. `size` is the model's, where it has a fixed one."""
    try:
        stated = _STATED | (PRESETS[str(given)] if given in PRESETS else json.loads(Path(given).read_bytes()))
        return _from_stated(stated, size)
    except OSError as error:
        raise ModelError(f"{option} {given} is neither a JSON file nor one of {', '.join(PRESETS)}") from error
    except (ValueError, TypeError) as error:
        raise ModelError(f"{option} {given}: {first_line(error)}") from error


def _from_stated(stated: dict[str, Any], size: tuple[int, int] | None) -> Preprocessing:
    if unknown := stated.keys() - _STATED.keys():
        raise ValueError(f"{min(unknown)!r} is none of {', '.join(_STATED)}")
    if not (wanted := stated["size"] or size):
        raise ValueError('the model takes any size, so give a JSON file that has "size": [height, width]')
    if np.shape(wanted) != (2,) or not all(type(side) is int and side > 0 for side in wanted):
        raise ValueError(f"`size` must be [height, width], not {wanted!r}")
    if size and tuple(wanted) != size:
        raise ValueError(f"`size` is {wanted}, and the model takes {list(size)}")
    mean, std = np.array(stated["mean"], float), np.array(stated["std"], float)
    if mean.shape != (3,) or std.shape != (3,) or not (std > 0).all() or not np.isfinite(mean / std).all():
        raise ValueError("`mean` and `std` need three numbers each, and `std` must be above 0")
    filters = {each.name.lower(): int(each) for each in Image.Resampling}
    for key, choices in (("channels", ("rgb", "bgr")), ("resample", filters)):
        if stated[key] not in choices:
            raise ValueError(f"`{key}` must be one of {', '.join(choices)}, not {stated[key]!r}")
    scale, shift = tuple((1 / std).tolist()), tuple((-mean / std).tolist())
    return Preprocessing(wanted[0], wanted[1], scale, shift, stated["channels"] == "bgr", filters[stated["resample"]])


def pretrained_preprocessing(files: ModelFiles, trust_remote_code: bool) -> Preprocessing:
    """That of a transformers model. It is kept, so that a run on ONNX Runtime need not import transformers."""

    def build(folder: Path) -> None:
        processor = image_processor(files, trust_remote_code)
        with _using_processor(files):
            observed = _observe(processor)
        (folder / "preprocessing.json").write_text(json.dumps(asdict(observed)))

    folder = cached_folder(files.store, "image-preprocessing", [files.revision], build)
    kept = json.loads((folder / "preprocessing.json").read_bytes())
    return Preprocessing(**kept | {"scale": tuple(kept["scale"]), "shift": tuple(kept["shift"])})


def image_processor(files: ModelFiles, trust_remote_code: bool) -> Any:
    from transformers import AutoImageProcessor

    source = files.tokenizer_folder()
    with _using_processor(files):
        return AutoImageProcessor.from_pretrained(source, backend="pil", trust_remote_code=trust_remote_code)


@contextmanager
def _using_processor(files: ModelFiles) -> Iterator[None]:
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # transformers has no base for its errors
        raise ModelError(
            f"{files.option} {files.name} has no image processor that can be used: {first_line(error)}"
        ) from error


def _observe(processor: Any) -> Preprocessing:
    """Processors have dozens of settings and quirks between them, so we watch what one does to plain colours."""
    colours = [(0, 0, 0), (255, 255, 255), (200, 120, 40)]
    pixels = processor([Image.new("RGB", _PROBE_SIZE, colour) for colour in colours], return_tensors="np")
    _, _, height, width = pixels["pixel_values"].shape
    black, white, brown = pixels["pixel_values"][:, :, height // 2, width // 2].astype(float)
    scale = (white - black) / 255
    seen = tuple(np.rint((brown - black) / scale).tolist())
    if seen not in (colours[2], colours[2][::-1]):
        raise ValueError("it does more to a colour than scale and shift its channels")
    resample = int(getattr(processor, "resample", Image.Resampling.BILINEAR))
    return Preprocessing(height, width, tuple(scale.tolist()), tuple(black.tolist()), seen != colours[2], resample)
