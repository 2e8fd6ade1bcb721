"""Loads a transformers model from files that are already here."""

import contextlib
from collections.abc import Iterator
from typing import Any

from holdwater.engine.model_files import ModelFiles
from holdwater.errors import ModelError, first_line


def load_pretrained(auto_class: str, files: ModelFiles, trust_remote_code: bool, dtype: str = "float32") -> Any:
    """On the CPU. Weights that the checkpoint lacks would be random, so they are an error."""
    import transformers

    folder = files.weights_folder()
    try:
        with quiet_transformers():
            model, report = getattr(transformers, auto_class).from_pretrained(
                folder, dtype=dtype, trust_remote_code=trust_remote_code, output_loading_info=True
            )
    except Exception as error:  # transformers and safetensors have no base for their errors
        raise ModelError(f"{files.option} {files.name} can't be loaded: {first_line(error)}") from error
    if report["missing_keys"]:
        lacking = min(report["missing_keys"])
        raise ModelError(f"{files.option} {files.name} was not trained for this task: it has no {lacking}")
    return model.eval().requires_grad_(False)


@contextlib.contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
