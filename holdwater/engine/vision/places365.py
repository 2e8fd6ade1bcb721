"""Finds the official Places365 ResNet-50, which is on no model hub."""

import shutil
from http.client import HTTPException
from pathlib import Path

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.labels import read_labels
from holdwater.engine.vision.settings import OTHER_CLASSIFIER, PLACES365
from holdwater.errors import ModelError, first_line

WEIGHTS, LABELS = "resnet50_places365.pth.tar", "categories_places365.txt"
URLS = {
    WEIGHTS: f"http://places2.csail.mit.edu/models_places365/{WEIGHTS}",
    LABELS: f"https://raw.githubusercontent.com/CSAILVision/places365/master/{LABELS}",
}
_TIMEOUT_SECONDS = 60


def official_weights(store: ModelStore) -> Path:
    """The checkpoint, with its labels beside it. The first call downloads both."""

    def download(folder: Path) -> None:
        from holdwater.engine.vision.resnet import load_resnet

        for name, url in URLS.items():
            _download(url, folder / name)
        try:  # so that a cut-off file or a proxy's error page is not kept
            load_resnet(folder / WEIGHTS, len(read_labels(folder / LABELS, "--classifier")))
        except ModelError as error:
            raise _unavailable(URLS[WEIGHTS], "what came is not the model") from error

    # A store that may not download may also be read-only, so this is checked before anything is written.
    if not store.download and not any(store.cache.glob(f"{PLACES365}-{'?' * 20}/{WEIGHTS}")):
        missing = store.missing(PLACES365, "--classifier", "no weights")
        raise ModelError(f"{missing}, or fetch and pass another model, such as --classifier {OTHER_CLASSIFIER}")
    return cached_folder(store, PLACES365, [WEIGHTS], download) / WEIGHTS


def _download(url: str, path: Path) -> None:
    import urllib.request

    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, HTTPException) as error:
        raise _unavailable(url, first_line(error)) from error


def _unavailable(url: str, cause: str) -> ModelError:
    return ModelError(
        f"--classifier {PLACES365}: can't download {url} ({cause}); pass the path of a copy of {WEIGHTS} with "
        f"{LABELS} beside it, or another model, such as --classifier {OTHER_CLASSIFIER}"
    )
