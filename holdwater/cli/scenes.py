"""The `scene` command."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Flag, Output, with_options
from holdwater.cli.summary import show_ending
from holdwater.engine.vision.settings import DEFAULT_SEGMENTER
from holdwater.runs.jobs.scene import SCENE_SETTINGS

_ROWS_SHOWN = 12
_PREPROCESSING = "For an ONNX file: imagenet, caffe, unit, raw or a JSON file."
SCENE_FLAGS = {
    "Features": {
        "masks": Flag(str | None, "DIR", "Your label maps: a PNG with each image's stem. No segmenter runs."),
        "segmenter": Flag(
            str | None,
            "NAME",
            f"A transformers model, its folder or an ONNX file. Without --masks it is {DEFAULT_SEGMENTER}, "
            "whose licence allows no commercial use.",
        ),
        "segmenter_labels": Flag(str | None, "FILE", "For an ONNX file: a name on each line."),
        "segmenter_preprocessing": Flag(str | None, "NAME", _PREPROCESSING),
        "classes": Flag(str | None, "CSV", "id,name and optionally r,g,b. Rows that share a name are one feature."),
        "ignore": Flag(list[str] | None, "ID", "A class, by id or name, that is never removed. Repeatable."),
        "rename": Flag(dict, "OLD=NEW", "Rename a class. Those given one name are merged. Repeatable."),
    },
    "Classifier": {
        "classifier": Flag(str, "NAME", "places365 or its file, a transformers model, its folder or an ONNX file."),
        "classifier_labels": Flag(str | None, "FILE", "For a model in one file: a name on each line."),
        "classifier_preprocessing": Flag(str | None, "NAME", _PREPROCESSING),
        "fill": Flag(str, "black|mean|blur", "What stands in for a removed feature."),
        "contrasts": Flag(int, "N", "How many labels after the prediction are explained too."),
    },
    "Output": {
        "tables": Flag(bool, None, "Write each image's knowledge table as a CSV file."),
        "pictures": Flag(bool, None, "Draw each image with its features and their effects."),
    },
    "Hardware": {
        "backend": Flag(str, "auto|onnx|torch", "What runs the classifier and the segmenter."),
        "precision": Flag(str, "TYPE", "The classifier's: auto, which is fp32, or fp16 or bf16."),
    },
}


@with_options(*SCENE_SETTINGS, own=SCENE_FLAGS)
def scene(
    images: Annotated[list[str], typer.Argument(help="Image files, folders or globs.")], output: Output, **options: Any
) -> None:
    """Find which parts of each image drive a classifier."""
    result = holdwater.scene(images, output, **options)
    explained = result.stats.get("images", 0)
    if explained:
        columns = ["image", "label", "probability", "top_feature", "top_effect"]
        first = result.dataset("scenes").head(_ROWS_SHOWN, columns=columns).to_pylist()
        title = f"The first {_ROWS_SHOWN} images" if explained > _ROWS_SHOWN else None
        header = ["image", "prediction", "probability", "top feature", "effect"]
        show_table(header, [list(row.values()) for row in first], title)
        say("effect: how far the probability falls when that feature is removed\n")
    say(f"Explained {explained:,} images from {result.stats.get('views', 0):,} views.")
    show_ending(result)
