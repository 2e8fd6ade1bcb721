"""`scene`: images in; each one's predictions, and what each of its features does to them, out."""

import hashlib
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.plan import NetworkPlan, Plan, plan_classifier, plan_segmenter
from holdwater.engine.vision.settings import VisionSettings
from holdwater.errors import ModelError, SettingsError
from holdwater.perception.knowledge import IMPORTANCE, SCENES
from holdwater.perception.legend import Legend
from holdwater.perception.settings import SceneSettings
from holdwater.runs.execute import execute
from holdwater.runs.inputs.images import open_images, read_classes
from holdwater.runs.job import Prepare, Work
from holdwater.runs.jobs.on_demand import OnDemand
from holdwater.runs.result import Run
from holdwater.runs.settings import FilePath, RunSettings, sort_options
from holdwater.runs.source import REJECTS

if TYPE_CHECKING:
    from holdwater.perception.explain import Explainer

SCENE_SETTINGS = (SceneSettings, VisionSettings, RunSettings)


def scene(images: Any, output: FilePath | None = None, **options: Any) -> Run:
    """Finds which parts of each image drive a classifier, by removing one at a time.

    `images` is a file, folder or glob, or a list of those. `classifier` and `segmenter` take a name, a path, or your
    own `Classifier` or `Segmenter`. The keywords are the flags of `holdwater scene`.
    """
    settings, vision, running = sort_options(options, *SCENE_SETTINGS)
    if output is None and (settings.tables or settings.pictures):
        raise SettingsError("--tables and --pictures write files, so they need an output folder")
    if settings.masks is not None and vision.segmenter is not None:
        raise SettingsError("--masks contradicts --segmenter: the features come from one or the other")
    rows = open_images(images, settings.masks, output)
    return execute(SceneJob(settings, vision, ModelStore.for_job(running.models)), rows, output, running, vision.device)


def fetch_scene_models(
    settings: VisionSettings, store: ModelStore, segmenter: bool = True
) -> list[dict[str, str | None]]:
    """Downloads and exports what these models need on a CPU and on CUDA, and returns their names and revisions."""
    from holdwater.engine.vision.loading import export_graph

    wanted = [(plan_classifier(settings, store), {"fp32", "fp16"} & {"fp32", settings.precision})]
    if segmenter:
        wanted.append((plan_segmenter(settings, store), {"fp32"}))
    for plan, precisions in wanted:
        if isinstance(plan, NetworkPlan) and callable(plan.source):
            plan.source()  # downloads the weights, which the torch backend reads, and proves them
            for precision in precisions if settings.backend != "torch" else ():
                export_graph(plan, precision)
    return [plan.identity for plan, _ in wanted]


class SceneJob:
    name = "scene"
    prepare: Prepare | None = None

    def __init__(self, settings: SceneSettings, vision: VisionSettings, store: ModelStore) -> None:
        self._settings, self._vision = settings, vision
        self._classes = () if settings.classes is None else read_classes(settings.classes)
        self._segmenter: Plan | None = plan_segmenter(vision, store) if settings.masks is None else None
        if self._segmenter is None or isinstance(self._segmenter, NetworkPlan):
            self._legend(self._segmenter and self._segmenter.labels)  # so that a wrong --ignore shows at once
        self.classifier = plan_classifier(vision, store)
        self.explainer = OnDemand(self._load)
        self.schemas = {"scenes": SCENES, "importance": IMPORTANCE}
        self.models = {"classifier": self.classifier.identity}
        if self._segmenter:
            self.models["segmenter"] = self._segmenter.identity
        self.settings: dict[str, Any] = {
            "classes": hashlib.sha256(repr(self._classes).encode()).hexdigest()[:32] if self._classes else None,
            "ignore": settings.ignored,
            "rename": settings.renamed,
            "fill": settings.fill,
            "contrasts": settings.contrasts,
            "precision": vision.classifier_precision,
            # They change no number, but a finished shard would not gain its files.
            "tables": settings.tables,
            "pictures": settings.pictures,
        }

    def process(self, work: Work) -> dict[str, pa.Table]:
        import torch

        try:
            explainer = self.explainer.get(work.meter)
            explained = explainer.explain(work.rows.to_pylist(), work.meter)
        except torch.OutOfMemoryError as error:
            raise ModelError("the vision models do not fit in what is left of the GPU's memory") from error
        work.meter.runtimes["classifier"] = explainer.classifier.runtime
        if explainer.segmenter:
            work.meter.runtimes["segmenter"] = explainer.segmenter.runtime
        work.files |= explained.files
        with work.meter.stage("tabulate"):
            return {
                "scenes": pa.Table.from_pylist(explained.scenes, SCENES),
                "importance": pa.Table.from_pylist(explained.importance, IMPORTANCE),
                "rejects": pa.Table.from_pylist(explained.rejects, REJECTS),
            }

    def _legend(self, model_labels: Any) -> Legend:
        return Legend(self._classes, self._settings.ignored, self._settings.renamed, model_labels)

    def _load(self) -> "Explainer":
        from holdwater.engine.vision.loading import load_classifier, load_segmenter
        from holdwater.perception.explain import Explainer

        segmenter = load_segmenter(self._segmenter, self._vision) if self._segmenter else None
        legend = self._legend(segmenter and segmenter.labels)
        return Explainer(load_classifier(self.classifier, self._vision), segmenter, legend, self._settings)
