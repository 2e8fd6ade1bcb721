"""Finds and checks each vision model before a run starts, so that a wrong option fails at once."""

import hashlib
import math
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelFiles, ModelStore, file_digest, fingerprint_files, local_revision
from holdwater.engine.user_models import is_named
from holdwater.engine.vision import superpixels
from holdwater.engine.vision.onnx_files import OnnxFile, inspect_onnx
from holdwater.engine.vision.preprocessing import Preprocessing, pretrained_preprocessing, stated_preprocessing
from holdwater.engine.vision.settings import (
    CLASSIFIER,
    DEFAULT_SEGMENTER,
    PLACES365,
    SEGMENTER,
    SUPERPIXELS,
    VisionSettings,
    is_checkpoint,
    is_onnx_file,
)
from holdwater.errors import ModelError, first_line

PLACES_WEIGHTS, PLACES_LABELS = "resnet50_places365.pth.tar", "categories_places365.txt"
PLACES_URLS = {
    PLACES_WEIGHTS: f"http://places2.csail.mit.edu/models_places365/{PLACES_WEIGHTS}",
    PLACES_LABELS: f"https://raw.githubusercontent.com/CSAILVision/places365/master/{PLACES_LABELS}",
}
_PLACES_LABELS_DIGEST = "190ebbf51d94d41bd87f40e1c93aa5f3e519e65a851dc8b96f6382a046c76d13"  # of its words, at 0621862
_TIMEOUT_SECONDS = 60
_PLACES_LINE = re.compile(r"^/[a-z]/([^/\s]+)(?:/(\S+))? \d+$")  # /a/apartment_building/outdoor 8


@dataclass(frozen=True)
class UserPlan:
    identity: dict[str, str | None]
    build: Callable[[], Any]


@dataclass(frozen=True)
class NetworkPlan:
    """Picklable, so that every worker loads the same model."""

    option: str
    identity: dict[str, str | None]
    labels: tuple[str, ...]
    preprocessing: Preprocessing
    source: OnnxFile | Callable[[], Any]
    """A graph, or what loads a torch module that maps `pixels` to logits."""
    store: ModelStore
    activation: str | None = "softmax"
    """What turns a classifier's output into probabilities."""
    is_resnet: bool = False
    """Whether `SharedResNet` can run it."""


@dataclass(frozen=True)
class DetectorPlan:
    identity: dict[str, str | None]
    labels: tuple[str, ...]
    """The detector's own, then `superpixels.RESTS` and `superpixels.PLACES`."""
    files: ModelFiles
    trust_remote_code: bool


@dataclass(frozen=True)
class SuperpixelPlan:
    identity: dict[str, str | None]
    labels: tuple[str, ...] = superpixels.PLACES


Plan = UserPlan | NetworkPlan
SegmenterPlan = Plan | DetectorPlan | SuperpixelPlan


def plan_classifier(settings: VisionSettings, store: ModelStore) -> Plan:
    model, option, labels = settings.classifier, CLASSIFIER.option, settings.classifier_labels
    if not is_named(model):
        return UserPlan(CLASSIFIER.identify(model), partial(CLASSIFIER.build, model))
    if is_onnx_file(model):
        graph = inspect_onnx(Path(model), option, settings.classifier_preprocessing)
        return _from_graph(graph, option, labels, math.prod(graph.output_shape), store)
    if is_checkpoint(model):
        return _from_checkpoint(Path(model), labels, store)
    if isinstance(model, str) and model.partition("@")[0] == PLACES365:
        return _from_checkpoint(places365_weights(store, model.partition("@")[2].lower()), labels, store)
    return _from_pretrained(store.find(model, option), "AutoModelForImageClassification", settings.trust_remote_code)


def plan_segmenter(settings: VisionSettings, store: ModelStore) -> SegmenterPlan:
    model, option = DEFAULT_SEGMENTER if settings.segmenter is None else settings.segmenter, SEGMENTER.option
    if not is_named(model):
        return UserPlan(SEGMENTER.identify(model), partial(SEGMENTER.build, model))
    if model == SUPERPIXELS:
        return SuperpixelPlan({"name": SUPERPIXELS, "revision": superpixels.REVISION})
    if not is_onnx_file(model):
        files = store.find(model, option)
        if any(name.endswith("ForObjectDetection") for name in files.config().get("architectures") or ()):
            labels = _named_labels(files) + superpixels.RESTS + superpixels.PLACES
            return DetectorPlan(files.identity, labels, files, settings.trust_remote_code)
        return _from_pretrained(files, "AutoModelForSemanticSegmentation", settings.trust_remote_code)
    graph = inspect_onnx(Path(model), option, settings.segmenter_preprocessing)
    shape, gives_scores = graph.output_shape, graph.output_type.startswith("float")
    if not (len(shape) == 3 if gives_scores else len(shape) == 2 or shape[:-2] == (1,)):
        raise ModelError(
            f"{option} {model} returns {graph.output_type} {list(shape)} for an image; "
            "a segmenter returns scores as [label, height, width], or whole numbers as [height, width]"
        )
    outputs = shape[-1 if graph.channels_last else 0] if gives_scores else None
    return _from_graph(graph, option, settings.segmenter_labels, outputs, store)


def _from_graph(graph: OnnxFile, option: str, label_file: Any, outputs: int | None, store: ModelStore) -> NetworkPlan:
    labels = _labels(label_file, graph.path.with_suffix(".txt"), option)
    if outputs not in (None, len(labels)):
        raise ModelError(f"{option} {graph.path} has {outputs} outputs for {len(labels)} labels")
    weights = sorted(path for path in graph.path.parent.iterdir() if path.name.startswith(graph.path.name))
    identity = _identity(weights, labels, graph.preprocessing)
    activation = None if graph.gives_probabilities else "softmax"
    if len(labels) == 1 and option == CLASSIFIER.option:
        raise ModelError(f"{option} {graph.path} has one output, and a classifier needs one for each label")
    return NetworkPlan(option, identity, labels, graph.preprocessing, graph, store, activation)


def _from_checkpoint(path: Path, label_file: Any, store: ModelStore) -> NetworkPlan:
    if not path.is_file():
        raise ModelError(f"{CLASSIFIER.option} {path}: no such file")
    labels = _labels(label_file, path.with_name(PLACES_LABELS), CLASSIFIER.option)
    pixels = stated_preprocessing("imagenet", CLASSIFIER.option, (224, 224))
    load = partial(_load_resnet, path.resolve(), len(labels))
    return NetworkPlan(
        CLASSIFIER.option, _identity([path], labels, pixels), labels, pixels, load, store, is_resnet=True
    )


def places365_weights(store: ModelStore, digest: str) -> Path:
    """The authors' file, with its labels beside it. It comes over plain HTTP, so a download needs the user's digest."""
    advice = f"pass the path of a copy of {PLACES_WEIGHTS} with {PLACES_LABELS} beside it"

    def check(folder: Path) -> None:
        if digest and file_digest(folder / PLACES_WEIGHTS) != digest:
            raise ModelError(f"--classifier {PLACES365}: the weights have another SHA-256 than {digest}; {advice}")

    def download(folder: Path) -> None:
        import urllib.request

        for name, url in PLACES_URLS.items():
            try:
                with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as came, (folder / name).open("wb") as file:
                    shutil.copyfileobj(came, file)
            except (OSError, HTTPException) as error:
                raise ModelError(f"can't download {url} ({first_line(error)}); {advice}") from error
        check(folder)
        words = b" ".join((folder / PLACES_LABELS).read_bytes().split())
        if hashlib.sha256(words).hexdigest() != _PLACES_LABELS_DIGEST:
            raise ModelError(f"{PLACES_URLS[PLACES_LABELS]} is not the list of labels that it was; {advice}")

    # A store that may not download may also be read-only, so this is checked before anything is written.
    for kept in store.cache.glob(f"{PLACES365}-{'?' * 20}/{PLACES_WEIGHTS}"):
        check(kept.parent)
        return kept
    if not store.download:
        raise store.missing(f"{PLACES365}@{digest or 'SHA256'}", "--classifier", "no weights")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise ModelError(
            f"--classifier {PLACES365} comes over plain HTTP, and we know no checksum for it; "
            f"{advice}, or {PLACES365}@SHA256 with the digest of a copy that you trust"
        )
    return cached_folder(store, PLACES365, [PLACES_WEIGHTS], download) / PLACES_WEIGHTS


def _named_labels(files: ModelFiles) -> tuple[str, ...]:
    named = files.config().get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}  # transformers does not save its default
    if set(named) != set(map(str, range(len(named)))):
        raise ModelError(f"{files.option} {files.name}: `id2label` in its config.json must count from 0, with no gaps")
    return tuple(str(named[str(index)]) for index in range(len(named)))


def _from_pretrained(files: ModelFiles, auto_class: str, trust_remote_code: bool) -> NetworkPlan:
    config, labels = files.config(), _named_labels(files)
    independent = len(labels) == 1 or config.get("problem_type") == "multi_label_classification"
    pixels = pretrained_preprocessing(files, trust_remote_code)
    load = partial(_load_pretrained, auto_class, files, trust_remote_code)
    activation = "sigmoid" if independent else "softmax"
    return NetworkPlan(files.option, files.identity, labels, pixels, load, files.store, activation, _is_resnet(config))


def _is_resnet(config: dict[str, Any]) -> bool:
    """A stock ResNet whose widths are multiples of 64, as our convolution kernel needs. Every published one is."""
    stock = config.get("model_type") == "resnet" and config.get("hidden_act") == "relu" and "auto_map" not in config
    narrowing = 1 if config.get("layer_type") == "basic" else 4
    widths = [config.get("embedding_size", 64), *(width / narrowing for width in config.get("hidden_sizes", ()))]
    return stock and all(width % 64 == 0 for width in widths)


def _labels(given: str | os.PathLike[str] | None, beside: Path, option: str) -> tuple[str, ...]:
    if given is None and not beside.is_file():
        raise ModelError(f"{option} needs its labels, one on each line: pass {option}-labels FILE, or write {beside}")
    return read_labels(given or beside, f"{option}-labels")


def _identity(weights: list[Path], labels: tuple[str, ...], pixels: Preprocessing) -> dict[str, str | None]:
    digest = hashlib.sha256(repr([fingerprint_files(weights), labels, pixels]).encode())
    return {"name": weights[0].name, "revision": local_revision(weights, "sha256-" + digest.hexdigest()[:32])}


def _load_resnet(path: Path, labels: int) -> Any:
    from holdwater.engine.vision.resnet import load_resnet

    return load_resnet(path, labels)


def _load_pretrained(auto_class: str, files: ModelFiles, trust_remote_code: bool) -> Any:
    from holdwater.engine.pretrained import load_pretrained
    from holdwater.engine.vision.models import Logits

    return Logits(load_pretrained(auto_class, files, trust_remote_code)).eval()


def read_labels(path: str | os.PathLike[str], option: str) -> tuple[str, ...]:
    """A name on each line, in the order of the model's outputs."""
    try:
        lines = [line.strip() for line in Path(path).read_text("utf-8-sig").rstrip().split("\n")]
    except (OSError, ValueError) as error:
        raise ModelError(f"{option}: can't read {path} as text in UTF-8: {first_line(error)}") from error
    if "" in lines:
        raise ModelError(f"{option}: line {lines.index('') + 1} of {path} is empty, and each line must name a label")
    return tuple(_PLACES_LINE.sub(_readable, line) for line in lines)


def _readable(found: re.Match[str]) -> str:
    return (f"{found[1]} ({found[2]})" if found[2] else found[1]).replace("_", " ")
