"""`fetch`: fills a folder with all that a job needs on a machine with no network."""

from holdwater.api.options import Flag, public
from holdwater.engine.entailment.plan import plan_nli
from holdwater.engine.entailment.settings import BACKENDS, DEFAULT_NLI, NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.engine.user_models import is_named
from holdwater.engine.vision.settings import PLACES365, VisionSettings
from holdwater.errors import SettingsError, flag, require_choice, require_switch
from holdwater.paths import FilePath, full_path
from holdwater.runs.jobs.scene import fetch_scene_models

_FLAGS = {
    "Models": {
        "nli": Flag(str | None, "NAME", "The NLI model, if not the default one."),
        "model": Flag(str | None, "NAME", "A language model, for run, narrate and chat."),
        "classifier": Flag(str | None, "NAME", "A classifier for scene, such as places365, which --segmenter implies."),
        "segmenter": Flag(str | None, "NAME", "A segmenter or detector for scene. --masks and superpixels need none."),
        "backend": Flag(str, "NAME", "torch leaves out the ONNX exports."),
    }
}


@public(_FLAGS)
def fetch(
    to: FilePath,
    *,
    nli: FilePath | None = None,
    model: FilePath | None = None,
    classifier: FilePath | None = None,
    segmenter: FilePath | None = None,
    backend: str = "auto",
    trust_remote_code: bool = False,
) -> list[dict[str, str | None]]:
    """Downloads and exports models into the folder `to`, for `models=`. Returns the name and revision of each."""
    require_choice("backend", backend, BACKENDS)
    require_switch("trust_remote_code", trust_remote_code)
    for option, name in {"nli": nli, "model": model, "classifier": classifier, "segmenter": segmenter}.items():
        if name is not None and not is_named(name):
            raise SettingsError(f"{flag(option)} must be a model's name, not {name!r}")
    if full_path(to).exists() and not full_path(to).is_dir():
        raise SettingsError(f"--to {to} is a file, not a folder")
    store, fetched = ModelStore(full_path(to).resolve()), []
    files = store.find(model, "--model") if model else None
    for_scenes = classifier or segmenter
    if for_scenes:
        vision = VisionSettings(
            classifier or PLACES365, segmenter=segmenter, backend=backend, trust_remote_code=trust_remote_code
        )
        fetched += fetch_scene_models(vision, store, segmenter=segmenter is not None)
    if nli or model or not for_scenes:
        fetched.append(_fetch_nli(nli or DEFAULT_NLI, backend, trust_remote_code, store))
    if files:
        files.weights_folder()
        fetched.append(files.identity)
    return fetched


def _fetch_nli(name: FilePath, backend: str, trust_remote_code: bool, store: ModelStore) -> dict[str, str | None]:
    from holdwater.engine.entailment.loading import export_graph

    plan_nli(NliSettings(name, trust_remote_code=trust_remote_code), store)
    files = store.find(name, "--nli")
    files.weights_folder()
    if backend != "torch":
        for precision in ("fp32", "fp16"):  # the other machine may or may not have a GPU
            export_graph(files, precision, trust_remote_code)
    return files.identity
