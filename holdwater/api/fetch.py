"""`fetch`: fills a folder with all that a job needs on a machine with no network."""

from dataclasses import dataclass
from typing import Literal

from holdwater.engine.entailment.settings import DEFAULT_NLI, NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.plan import DetectorPlan, NetworkPlan, SegmenterPlan, plan_classifier, plan_segmenter
from holdwater.engine.vision.settings import DEFAULT_CLASSIFIER, DEFAULT_SEGMENTER, VisionSettings
from holdwater.errors import SettingsError
from holdwater.options import OnDevice, option, public
from holdwater.paths import FilePath, full_path
from holdwater.scoring.nli import plan_nli


@dataclass(frozen=True)
class FetchSettings(OnDevice):
    panel = "Models to fetch"
    nli: FilePath | None = option(None, "The NLI model, if not the default one.", "NAME")
    model: FilePath | None = option(None, "A language model, for run, narrate and chat.", "NAME")
    classifier: FilePath | None = option(None, "A classifier for scene, which --segmenter implies.", "NAME")
    segmenter: FilePath | None = option(None, f"A segmenter for scene, such as {DEFAULT_SEGMENTER}.", "NAME")
    backend: Literal["auto", "onnx", "torch"] = option("auto", "torch leaves out the ONNX exports.")
    progress: bool = option(False, "Show progress.")


@public(without=["device"])
def fetch(to: FilePath, *, wanted: FetchSettings) -> list[dict[str, str | None]]:
    """Downloads and exports models into the folder `to`, for `models=`. Returns the name and revision of each."""
    if full_path(to).exists() and not full_path(to).is_dir():
        raise SettingsError(f"--to {to} is a file, not a folder")
    store, fetched = ModelStore(full_path(to).resolve(), progress=wanted.progress), []
    files = store.find(wanted.model, "--model") if wanted.model else None
    if wanted.classifier or wanted.segmenter:
        classifier, trusts = wanted.classifier or DEFAULT_CLASSIFIER, wanted.trust_remote_code
        vision = VisionSettings(classifier, segmenter=wanted.segmenter, trust_remote_code=trusts)
        for plan in (plan_classifier, plan_segmenter) if wanted.segmenter else [plan_classifier]:
            fetched.append(_fetch_vision(plan(vision, store), wanted, store))
    if wanted.nli or wanted.model or not fetched:
        fetched.append(_fetch_nli(wanted.nli or DEFAULT_NLI, wanted, store))
    if files:
        files.weights_folder()
        fetched.append(files.identity)
    return fetched


def _fetch_vision(plan: SegmenterPlan, wanted: FetchSettings, store: ModelStore) -> dict[str, str | None]:
    from holdwater.engine.vision.detection import load_detector_model
    from holdwater.engine.vision.loading import export_graph

    if isinstance(plan, DetectorPlan):
        load_detector_model(plan)
    elif isinstance(plan, NetworkPlan) and callable(plan.source):
        plan.source()  # downloads the weights, which the torch backend reads, and proves them
        if wanted.backend != "torch":
            store.announce(f"Exporting {plan.identity['name']}.")
            export_graph(plan, "fp32")
    return plan.identity


def _fetch_nli(name: FilePath, wanted: FetchSettings, store: ModelStore) -> dict[str, str | None]:
    from holdwater.engine.entailment.loading import Checkpoint

    plan_nli(NliSettings(name, trust_remote_code=wanted.trust_remote_code), store)
    files = store.find(name, "--nli")
    files.weights_folder()
    if wanted.backend != "torch":
        for precision in ("fp32", "fp16"):  # the other machine may or may not have a GPU
            store.announce(f"Exporting {files.name} in {precision}.")
            Checkpoint(files, wanted.trust_remote_code).graph(precision)
    return files.identity
