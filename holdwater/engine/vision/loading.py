"""Builds a planned model for a device. What `auto` means follows a fixed table, so that a run repeats."""

import logging
from pathlib import Path

import torch

from holdwater.engine.devices import check_cpu_precision, cpu_features, dtype_of, resolve_device
from holdwater.engine.export_cache import ONNX_FILE, cached_folder, export_onnx
from holdwater.engine.onnx_session import backend_on_cuda
from holdwater.engine.vision.detection import load_detector
from holdwater.engine.vision.models import (
    Halving,
    LoadedModel,
    LoadedSegmenter,
    Network,
    OnnxNetwork,
    TorchNetwork,
    network_segmenter,
    superpixel_segmenter,
    user_classifier,
    user_segmenter,
)
from holdwater.engine.vision.onnx_files import OnnxFile
from holdwater.engine.vision.plan import DetectorPlan, NetworkPlan, Plan, SegmenterPlan, SuperpixelPlan, UserPlan
from holdwater.engine.vision.settings import VisionSettings
from holdwater.engine.vision.shared_resnet import SharedResNet

log = logging.getLogger(__name__)

_CLASSIFIER_PIXELS = {"cpu": 8 * 224 * 224, "cuda": 128 * 224 * 224}  # in a batch
_SHARING_PIXELS = 32 * 224 * 224  # an image whose views are split between two batches shares less
_SEGMENTER_PIXELS = {"cpu": 1, "cuda": 8 * 512 * 512}
_LARGEST_BATCH = 256
_GRAPH_VERSION = 1  # raise it with any change to an exported module


def load_classifier(plan: Plan, settings: VisionSettings) -> LoadedModel:
    if isinstance(plan, UserPlan):
        return user_classifier(plan.build())
    if plan.is_resnet and _can_share(settings):
        assert callable(plan.source)
        network, batch = SharedResNet(plan.source()), _batch(plan, _SHARING_PIXELS)
        return LoadedModel(plan.labels, plan.preprocessing, network, "numba fp32 on cpu", batch, False, plan.activation)
    return _load(plan, settings, settings.classifier_precision, _CLASSIFIER_PIXELS)


def load_segmenter(plan: SegmenterPlan, settings: VisionSettings) -> LoadedSegmenter:
    if isinstance(plan, SuperpixelPlan):
        return superpixel_segmenter()
    if isinstance(plan, DetectorPlan):
        if settings.backend == "onnx":
            log.warning("A detector runs on torch, so --backend onnx applies to the classifier alone.")
        return load_detector(plan, resolve_device(settings.device))
    if isinstance(plan, UserPlan):
        return user_segmenter(plan.build())
    return network_segmenter(_load(plan, settings, "fp32", _SEGMENTER_PIXELS))


def _can_share(settings: VisionSettings) -> bool:
    wanted = settings.backend, settings.classifier_precision, resolve_device(settings.device)
    return wanted == ("auto", "fp32", "cpu") and "avx512f" in cpu_features()


def _batch(plan: NetworkPlan, pixels: int) -> int:
    return min(max(pixels // (plan.preprocessing.height * plan.preprocessing.width), 1), _LARGEST_BATCH)


def _load(plan: NetworkPlan, settings: VisionSettings, precision: str, pixels: dict[str, int]) -> LoadedModel:
    device, source = resolve_device(settings.device), plan.source
    kind = device.partition(":")[0]
    backend = choose_backend("onnx" if isinstance(source, OnnxFile) else settings.backend, precision, device)
    batch = _batch(plan, pixels[kind])
    fixed, network = None, _network(plan, backend, precision, device)
    if isinstance(source, OnnxFile):
        fixed, precision = source.batch, source.input_type.replace("float", "fp")
    runtime, pads = f"{backend} {precision} on {kind}", bool(fixed) or kind == "cuda"
    network = network if fixed else Halving(network)
    return LoadedModel(plan.labels, plan.preprocessing, network, runtime, fixed or batch, pads, plan.activation)


def _network(plan: NetworkPlan, backend: str, precision: str, device: str) -> Network:
    if isinstance(plan.source, OnnxFile):
        return OnnxNetwork(plan.source.path, device, getattr(torch, plan.source.input_type), plan.source)
    if backend == "onnx":
        return OnnxNetwork(export_graph(plan, precision), device, dtype_of(precision))
    return TorchNetwork(plan.source(), device, dtype_of(precision))


def choose_backend(backend: str, precision: str, device: str) -> str:
    if device == "cpu":
        check_cpu_precision(precision)
    if backend == "torch" or precision == "bf16":
        return "torch"
    return "onnx" if device == "cpu" else backend_on_cuda(backend, "the vision model", device)


def export_graph(plan: NetworkPlan, precision: str) -> Path:
    def build(folder: Path) -> None:
        assert callable(plan.source)
        example = torch.zeros(2, 3, plan.preprocessing.height, plan.preprocessing.width, dtype=dtype_of(precision))
        export_onnx(plan.source().to(dtype_of(precision)), {"pixels": example}, {0: "batch"}, folder)

    key: list[object] = [plan.identity["revision"], plan.option, _GRAPH_VERSION]
    return cached_folder(plan.store, f"vision-{precision}", key, build) / ONNX_FILE
