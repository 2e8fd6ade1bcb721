"""Finds and checks each vision model before a run starts, so that a wrong option fails at once."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from holdwater.engine.model_files import ModelFiles, ModelStore, fingerprint_files, local_revision
from holdwater.engine.user_models import is_named
from holdwater.engine.vision import places365, superpixels
from holdwater.engine.vision.labels import read_labels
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
from holdwater.errors import ModelError

BACKGROUND = ("upper background", "middle background", "lower background")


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
    """The detector's own, then `BACKGROUND`."""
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
    if model == PLACES365 or is_checkpoint(model):
        return _from_checkpoint(places365.official_weights(store) if model == PLACES365 else Path(model), labels, store)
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
            return DetectorPlan(files.identity, _named_labels(files) + BACKGROUND, files, settings.trust_remote_code)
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
    labels = _labels(label_file, path.with_name(places365.LABELS), CLASSIFIER.option)
    pixels = stated_preprocessing("imagenet", CLASSIFIER.option, (224, 224))
    load = partial(_load_resnet, path.resolve(), len(labels))
    return NetworkPlan(
        CLASSIFIER.option, _identity([path], labels, pixels), labels, pixels, load, store, is_resnet=True
    )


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
    from holdwater.engine.vision.networks import Logits

    return Logits(load_pretrained(auto_class, files, trust_remote_code)).eval()
