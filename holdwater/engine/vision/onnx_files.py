"""Learns how a user's ONNX file takes pixels and what it returns, by running it once."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.engine.vision.preprocessing import PRESETS, Preprocessing, stated_preprocessing
from holdwater.errors import ModelError, first_line

_INPUT_TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16"}
_OUTPUT_TYPES = ("float32", "float16", "uint8", "int32", "int64")


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    preprocessing: Preprocessing
    batch: int | None
    """Where the graph fixes it."""
    channels_last: bool
    input_type: str
    output_type: str
    output_shape: tuple[int, ...]
    """For one image."""
    gives_probabilities: bool


def inspect_onnx(path: Path, option: str, preprocessing: str | os.PathLike[str] | None) -> OnnxFile:
    if not path.is_file():
        raise ModelError(f"{option} {path}: no such file")
    if preprocessing is None:
        raise ModelError(
            f"{option} {path}: an ONNX file does not say what its pixels should be; "
            f"add {option}-preprocessing with {', '.join(PRESETS)} or a JSON file"
        )
    session = _open(path, option)
    node, *others = session.get_inputs()
    sides = [side if isinstance(side, int) and side > 0 else None for side in node.shape]
    if others or len(sides) != 4 or 3 not in (sides[1] or 3, sides[3]) or node.type not in _INPUT_TYPES:
        raise ModelError(f"{option} {path} must take one batch of float RGB images, not {node.type} {node.shape}")
    channels_last = sides[3] == 3 and sides[1] != 3
    height, width = sides[1:3] if channels_last else sides[2:]
    size = (height, width) if height and width else None
    pixels = stated_preprocessing(preprocessing, f"{option}-preprocessing", size)

    batch = sides[0] or 2
    noise = np.random.default_rng(0).integers(0, 256, (batch, pixels.height, pixels.width, 3))
    noise = (noise * pixels.scale + pixels.shift).astype(_INPUT_TYPES[node.type])
    try:
        output = np.asarray(session.run(None, {node.name: noise if channels_last else noise.transpose(0, 3, 1, 2)})[0])
    except Exception as error:  # ONNX Runtime's errors derive straight from Exception
        raise ModelError(f"{option} {path} fails on a batch of {batch} images: {first_line(error)}") from error
    if output.shape[:1] != (batch,) or output.ndim < 2 or output.dtype.name not in _OUTPUT_TYPES:
        raise ModelError(f"{option} {path} returns {output.dtype} {list(output.shape)} for a batch of {batch} images")
    sums = output.reshape(batch, -1).sum(axis=1, dtype=float)
    is_softmax = bool((output >= 0).all() and np.allclose(sums, 1, atol=0.01))
    layout = sides[0], channels_last, noise.dtype.name, output.dtype.name, output.shape[1:]
    return OnnxFile(path.resolve(), pixels, *layout, is_softmax)


def _open(path: Path, option: str) -> Any:
    import torch  # noqa: F401  # before ONNX Runtime, which needs the CUDA libraries that torch loads

    # isort: split
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise ModelError(f"{option} {path} can't be loaded: {first_line(error)}") from error
