"""`fetch`: fills a folder with all that a job needs on a machine with no network."""

from dataclasses import dataclass
from typing import Literal

from holdwater.engine.entailment.settings import DEFAULT_NLI, NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.settings import DEFAULT_CLASSIFIER, DEFAULT_SEGMENTER, VisionSettings
from holdwater.errors import SettingsError
from holdwater.options import OnDevice, option, public
from holdwater.paths import FilePath, full_path
from holdwater.runs.jobs.scene import fetch_scene_models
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
    nli, model, classifier, segmenter = wanted.nli, wanted.model, wanted.classifier, wanted.segmenter
    backend, trust_remote_code = wanted.backend, wanted.trust_remote_code
    if full_path(to).exists() and not full_path(to).is_dir():
        raise SettingsError(f"--to {to} is a file, not a folder")
    store, fetched = ModelStore(full_path(to).resolve(), progress=wanted.progress), []
    files = store.find(model, "--model") if model else None
    for_scenes = classifier or segmenter
    if for_scenes:
        vision = VisionSettings(
            classifier or DEFAULT_CLASSIFIER, segmenter=segmenter, backend=backend, trust_remote_code=trust_remote_code
        )
        fetched += fetch_scene_models(vision, store, segmenter=segmenter is not None)
    if nli or model or not for_scenes:
        fetched.append(_fetch_nli(nli or DEFAULT_NLI, backend, trust_remote_code, store))
    if files:
        files.weights_folder()
        fetched.append(files.identity)
    return fetched


def _fetch_nli(name: FilePath, backend: str, trust_remote_code: bool, store: ModelStore) -> dict[str, str | None]:
    from holdwater.engine.entailment.loading import Checkpoint

    plan_nli(NliSettings(name, trust_remote_code=trust_remote_code), store)
    files = store.find(name, "--nli")
    files.weights_folder()
    if backend != "torch":
        for precision in ("fp32", "fp16"):  # the other machine may or may not have a GPU
            store.announce(f"Exporting {files.name} in {precision}.")
            Checkpoint(files, trust_remote_code).graph(precision)
    return files.identity
