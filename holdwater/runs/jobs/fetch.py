"""`fetch`: fills a folder with all that a job needs on a machine with no network."""

from dataclasses import dataclass
from typing import Any

from holdwater.engine.entailment.plan import plan_nli
from holdwater.engine.entailment.settings import BACKENDS, DEFAULT_NLI, NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.engine.user_models import is_named
from holdwater.engine.vision.settings import PLACES365, VisionSettings
from holdwater.errors import SettingsError, flag, require_choice, require_switch
from holdwater.runs.jobs.scene import fetch_scene_models
from holdwater.runs.settings import FilePath, full_path, sort_options


@dataclass(frozen=True)
class FetchSettings:
    nli: FilePath | None = None
    model: FilePath | None = None
    classifier: FilePath | None = None
    segmenter: FilePath | None = None
    backend: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        require_choice("backend", self.backend, BACKENDS)
        require_switch("trust_remote_code", self.trust_remote_code)
        for name in ("nli", "model", "classifier", "segmenter"):
            if getattr(self, name) is not None and not is_named(getattr(self, name)):
                raise SettingsError(f"{flag(name)} must be a model's name, not {getattr(self, name)!r}")


def fetch(to: FilePath, **options: Any) -> list[dict[str, str | None]]:
    """Downloads and exports models into the folder `to`, for `models=`. Returns the name and revision of each.

    The keywords are the flags of `holdwater fetch`.
    """
    (settings,) = sort_options(options, FetchSettings)
    if full_path(to).exists() and not full_path(to).is_dir():
        raise SettingsError(f"--to {to} is a file, not a folder")
    store, fetched = ModelStore(full_path(to).resolve()), []
    model = store.find(settings.model, "--model") if settings.model else None
    for_scenes = settings.classifier or settings.segmenter
    if for_scenes:
        vision = VisionSettings(
            settings.classifier or PLACES365,
            segmenter=settings.segmenter,
            backend=settings.backend,
            trust_remote_code=settings.trust_remote_code,
        )
        fetched += fetch_scene_models(vision, store, segmenter=settings.segmenter is not None)
    if settings.nli or model or not for_scenes:
        fetched.append(_fetch_nli(settings, store))
    if model:
        model.weights_folder()
        fetched.append(model.identity)
    return fetched


def _fetch_nli(settings: FetchSettings, store: ModelStore) -> dict[str, str | None]:
    from holdwater.engine.entailment.loading import export_graph

    name = settings.nli or DEFAULT_NLI
    plan_nli(NliSettings(name, trust_remote_code=settings.trust_remote_code), store)
    files = store.find(name, "--nli")
    files.weights_folder()
    if settings.backend != "torch":
        for precision in ("fp32", "fp16"):  # the other machine may or may not have a GPU
            export_graph(files, precision, settings.trust_remote_code)
    return files.identity
