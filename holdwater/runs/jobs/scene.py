"""`scene`: images in; each one's predictions, and what each of its features does to them, out."""

import hashlib
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from holdwater.engine.devices import usable_cores
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.plan import (
    UserPlan,
    plan_classifier,
    plan_segmenter,
)
from holdwater.engine.vision.settings import VisionSettings
from holdwater.errors import HoldwaterError, ModelError
from holdwater.inputs import REJECTS
from holdwater.inputs.images import read_classes
from holdwater.perception.knowledge import IMPORTANCE, REGIONS, SCENES
from holdwater.perception.legend import Legend
from holdwater.perception.settings import SceneSettings
from holdwater.perception.spreading import Spread
from holdwater.runs.job import Job, OnDemand, Work
from holdwater.runs.local import ROWS_PER_HELPER, helper_pool

if TYPE_CHECKING:
    from holdwater.perception.explain import Explainer

_FED_BY_HELPERS = ("cuda",)
_MOST_THREADS, _MOST_HELPERS = 8, 24


class SceneJob(Job):
    name = "scene"

    def __init__(self, settings: SceneSettings, vision: VisionSettings, store: ModelStore) -> None:
        self._settings, self._vision = settings, vision
        self._classes = () if settings.classes is None else read_classes(settings.classes)
        self._segmenter = plan_segmenter(vision, store) if settings.masks is None else None
        if not isinstance(self._segmenter, UserPlan):
            self._legend(self._segmenter and self._segmenter.labels)  # so that a wrong --ignore shows at once
        self.classifier = plan_classifier(vision, store)
        self.explainer, self._images, self._pools = OnDemand(self._load), 0, ExitStack()
        self._helpers: Spread | None = None
        self.schemas = {"scenes": SCENES.append(REGIONS), "importance": IMPORTANCE}
        self.models = {"classifier": self.classifier.identity}
        if self._segmenter:
            self.models["segmenter"] = self._segmenter.identity
        self.settings: dict[str, Any] = {
            "classes": hashlib.sha256(repr(self._classes).encode()).hexdigest()[:32] if self._classes else None,
            "ignore": settings.ignored,
            "rename": settings.renamed,
            "precision": vision.classifier_precision,
            **settings.binding(),
        }

    def process(self, work: Work) -> dict[str, pa.Table]:
        import torch

        try:
            explainer = self.explainer.get(work.meter)
            explained = explainer.explain(work.rows.to_pylist(), self._spread(explainer), work.meter, work.files)
        except torch.OutOfMemoryError as error:
            raise ModelError("the vision models do not fit in what is left of the GPU's memory") from error
        except BrokenExecutor as error:
            raise HoldwaterError("a helper process died, perhaps for lack of memory; run the command again") from error
        self._images += len(work.rows)
        work.meter.runtimes["classifier"] = explainer.classifier.runtime
        if explainer.segmenter:
            work.meter.runtimes["segmenter"] = explainer.segmenter.runtime
        with work.meter.stage("tabulate"):
            schemas = self.schemas | {"rejects": REJECTS}
            return {name: pa.Table.from_pylist(rows, schemas[name]) for name, rows in explained.items()}

    def close(self) -> None:
        self._pools.close()
        self._helpers = None

    def _spread(self, explainer: "Explainer") -> Spread:
        """Processes take seconds to start, and only a GPU outruns threads."""
        is_fast = explainer.classifier.network.device.type in _FED_BY_HELPERS
        if not self._helpers and is_fast and self._images >= ROWS_PER_HELPER and find_spec("loky"):
            import torch

            # The helpers take every core, so a team of threads would only wait for its slowest on each small copy.
            self._pools.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            count = min(usable_cores(), _MOST_HELPERS)
            self._helpers = Spread(count, self._pools.enter_context(helper_pool(count)))
        return self._helpers or Spread(min(usable_cores(), _MOST_THREADS))

    def _legend(self, model_labels: Any) -> Legend:
        return Legend(self._classes, self._settings.ignored, self._settings.renamed, model_labels)

    def _load(self) -> "Explainer":
        from holdwater.engine.vision.loading import load_classifier, load_segmenter
        from holdwater.perception.explain import Explainer

        segmenter = load_segmenter(self._segmenter, self._vision) if self._segmenter else None
        legend = self._legend(segmenter and segmenter.labels)
        classifier = load_classifier(self.classifier, self._vision)
        return Explainer(classifier, segmenter, legend, self._settings)
