"""`scene`: images in; what each of their features does to a classifier, out."""

from collections.abc import Sequence

from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.settings import VisionSettings
from holdwater.errors import SettingsError
from holdwater.inputs.images import open_images
from holdwater.options import public
from holdwater.paths import FilePath
from holdwater.perception.settings import SceneSettings
from holdwater.runs.execute import execute
from holdwater.runs.jobs.scene import SceneJob
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings


@public(without=["dry_run"])
def scene(
    images: FilePath | Sequence[FilePath],
    output: FilePath | None = None,
    *,
    settings: SceneSettings,
    vision: VisionSettings,
    running: RunSettings,
) -> Run:
    """Finds which parts of each image drive a classifier, by removing one at a time.

    `images` is a file, folder or glob, or a list of those. `classifier` and `segmenter` take a name, a path, or your
    own `Classifier` or `Segmenter`.
    """
    if output is None and (settings.tables or settings.pictures):
        raise SettingsError("--tables and --pictures write files, so they need an output folder")
    if settings.masks is not None and vision.segmenter is not None:
        raise SettingsError("--masks contradicts --segmenter: the features come from one or the other")
    rows = open_images(images, settings.masks, output)
    job = SceneJob(settings, vision, ModelStore.for_job(running.models))
    return execute(job, rows, output, running, vision.device)
