"""`scene`: images in; what each of their features does to a classifier, out."""

from collections.abc import Callable, Mapping, Sequence

from holdwater.api.options import Flag, gather, public
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.protocol import Classifier, Segmenter
from holdwater.engine.vision.settings import DEFAULT_SEGMENTER, PLACES365, VisionSettings
from holdwater.errors import SettingsError
from holdwater.inputs.images import open_images
from holdwater.paths import FilePath
from holdwater.perception.settings import SceneSettings
from holdwater.runs.execute import execute
from holdwater.runs.folder import RunFolder
from holdwater.runs.jobs.scene import SceneJob
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings

_PREPROCESSING = "For an ONNX file: imagenet, caffe, unit, raw or a JSON file."
_FLAGS = {
    "Features": {
        "masks": Flag(str | None, "DIR", "Your label maps: a PNG with each image's stem. No segmenter runs."),
        "segmenter": Flag(
            str | None,
            "NAME",
            "superpixels, an object detector such as facebook/detr-resnet-50, a transformers segmenter or an ONNX "
            f"file. Without --masks it is {DEFAULT_SEGMENTER}, whose licence allows no commercial use.",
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


@public(_FLAGS)
def scene(
    images: FilePath | Sequence[FilePath],
    output: FilePath | None = None,
    *,
    masks: FilePath | None = None,
    classes: FilePath | None = None,
    ignore: int | str | Sequence[int | str] | None = None,
    rename: Mapping[str, str] | None = None,
    fill: str = "black",
    contrasts: int = 3,
    tables: bool = False,
    pictures: bool = False,
    classifier: FilePath | Classifier | Callable[[], Classifier] = PLACES365,
    classifier_labels: FilePath | None = None,
    classifier_preprocessing: FilePath | None = None,
    segmenter: FilePath | Segmenter | Callable[[], Segmenter] | None = None,
    segmenter_labels: FilePath | None = None,
    segmenter_preprocessing: FilePath | None = None,
    backend: str = "auto",
    precision: str = "auto",
    device: str = "auto",
    trust_remote_code: bool = False,
    limit: int | None = None,
    shard_size: int = 256,
    seed: int = 0,
    workers: int | None = None,
    ray_address: str | None = None,
    part: str | None = None,
    overwrite: bool = False,
    models: FilePath | None = None,
    profile: bool = False,
    progress: bool = False,
) -> Run:
    """Finds which parts of each image drive a classifier, by removing one at a time.

    `images` is a file, folder or glob, or a list of those. `classifier` and `segmenter` take a name, a path, or your
    own `Classifier` or `Segmenter`. `segmenter` may also name an object detector, or be `"superpixels"`.
    """
    given = dict(locals())
    settings, vision, running = gather(SceneSettings, given), gather(VisionSettings, given), gather(RunSettings, given)
    if output is None and (tables or pictures):
        raise SettingsError("--tables and --pictures write files, so they need an output folder")
    if masks is not None and segmenter is not None:
        raise SettingsError("--masks contradicts --segmenter: the features come from one or the other")
    rows = open_images(images, masks, output)
    continued = None if output is None or overwrite else RunFolder(output)
    return execute(SceneJob(settings, vision, ModelStore.for_job(models), continued), rows, output, running, device)
