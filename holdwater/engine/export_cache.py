"""Files derived from a model, made once and shared by every run and worker."""

import contextlib
import hashlib
import io
import logging
import os
import shutil
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from holdwater.engine.model_files import ModelStore
from holdwater.errors import ModelError, first_line

if TYPE_CHECKING:
    import torch

ONNX_FILE = "model.onnx"


def cached_folder(store: ModelStore, name: str, key: Sequence[object], build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills for this key. It appears whole or not at all."""
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:20]
    folder = store.place_of(f"{name}-{digest}")
    if folder.is_dir():
        return folder
    draft = folder.with_name(f"{folder.name}.draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not folder.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                build(draft)
                for path in draft.iterdir():
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
                draft.rename(folder)
    except OSError as error:
        raise ModelError(f"can't write the {name} export into {folder.parent}: {first_line(error)}") from error
    return folder


def export_onnx(
    module: "torch.nn.Module", example: "dict[str, torch.Tensor]", dynamic_axes: dict[int, str], folder: Path
) -> None:
    """The graph's inputs are named as in `example` and share the dynamic axes. Its output is `logits`."""
    import torch

    shapes: dict[str, Any] = {name: dict(dynamic_axes) for name in example}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()), torch.no_grad():
            torch.onnx.export(
                module.eval(),
                kwargs=example,
                f=folder / ONNX_FILE,
                input_names=list(example),
                output_names=["logits"],
                dynamic_shapes=shapes,
                dynamo=True,
                external_data=True,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = first_line(error.__cause__ or error)
        raise ModelError(f"the model can't be exported to ONNX ({cause}); use --backend torch") from error
