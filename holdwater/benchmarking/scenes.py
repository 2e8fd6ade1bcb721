"""Times scene explanations: the masking kernel alone, the whole job, and Captum on the same views."""

import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.settings import BenchSettings
from holdwater.engine.devices import resolve_device
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.engine.pretrained import quiet_transformers
from holdwater.engine.vision.models import TorchNetwork
from holdwater.engine.vision.plan import NetworkPlan
from holdwater.engine.vision.resnet import resnet50
from holdwater.engine.vision.settings import VisionSettings
from holdwater.inputs.images import open_images
from holdwater.kernels.masking import mask_on_device
from holdwater.meter import Meter
from holdwater.perception.legend import Legend
from holdwater.perception.photos import read_label_map, read_photo
from holdwater.perception.settings import SceneSettings
from holdwater.runs.execute import execute
from holdwater.runs.jobs.scene import SceneJob
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings

STAGE = "scenes"
_MADE_UP_IMAGES = {"cpu": 4, "cuda": 256}
_MADE_UP_CLASSES, _SIDE = 11, 224
_CAPTUM_LAYOUTS = {"Captum, tuned": torch.contiguous_format, "Captum, tuned, channels last": torch.channels_last}

Probabilities = dict[tuple[str, int, str], float]
"""Without a feature, by image, rank and feature."""


def scene_stage(settings: BenchSettings, hardware: NliSettings) -> list[Result]:
    """With no `images` they are made up, and with no `classifier` it is a ResNet-50 with random weights."""
    images, masks, classifier = settings.images, settings.masks, settings.classifier
    limit, repeats, device = settings.limit, settings.repeats, resolve_device(hardware.device)
    with tempfile.TemporaryDirectory(prefix="holdwater-bench-") as folder:
        scratch, store = Path(folder), ModelStore.for_job(settings.models)
        if images is None:
            images, masks = write_made_up_scenes(scratch, limit or _MADE_UP_IMAGES[device.partition(":")[0]])
        if classifier is None:
            classifier, store = _write_random_resnet(scratch / "resnet"), ModelStore(scratch, download=False)
        backend = hardware.backend if find_spec("onnxruntime") else "torch"
        vision = VisionSettings(classifier, backend=backend, device=device)
        job = SceneJob(SceneSettings(masks, settings.classes), vision, store)

        def explain(count: int | None = limit) -> Run:
            return execute(job, open_images(images, masks), None, RunSettings(limit=count))

        ours, run = measure(
            STAGE, "end to end", "images", lambda run: run.stats.get("images", 0), explain, repeats, lambda: explain(1)
        )
        ours.details = {"runtime": run.stats["runtimes"]["classifier"][0], "views": run.stats.get("views", 0)}
        results = [_masking_alone(device, repeats), ours]
        if settings.peers:
            rows = [row for batch in open_images(images, masks).batches() for row in batch.to_pylist()]
            results += [_captum(name, job, rows, run, device, repeats).beside(ours) for name in _CAPTUM_LAYOUTS]
        return results


def _masking_alone(device: str, repeats: int) -> Result:
    slots, launches = (4, 4) if device == "cpu" else (64, 200)
    images = torch.randint(256, (slots, _SIDE * _SIDE, 3), dtype=torch.uint8)
    features = torch.arange(_SIDE * _SIDE).mul(_MADE_UP_CLASSES).div(_SIDE * _SIDE).short().repeat(slots, 1)
    views = torch.cartesian_prod(torch.arange(slots), torch.arange(-1, _MADE_UP_CLASSES)).int()
    out = torch.empty(len(views), 3, _SIDE * _SIDE)
    tensors = [each.to(device) for each in (images, images[:, :1].clone(), features, views, torch.ones(2, 3), out)]

    def work() -> None:
        for _ in range(launches):
            mask_on_device(*tensors)

    result, _ = measure(STAGE, "masking kernel", "views", launches * len(views), work, repeats)
    result.details["bytes_written_per_second"] = (result.per_second or 0) * out[0].nbytes
    return result


def _captum(name: str, job: SceneJob, rows: list[dict[str, Any]], run: Run, device: str, repeats: int) -> Result:
    plan = job.classifier
    if not find_spec("captum"):
        return Result(STAGE, name, skipped="Captum is not installed; install holdwater[bench]")
    if not isinstance(plan, NetworkPlan) or not callable(plan.source) or "segmenter" in job.models:
        return Result(STAGE, name, skipped="Captum needs a torch model and label maps")
    explained = set(run.scenes["image"].to_pylist())
    rows = [row for row in rows if row["id"] in explained and not row["cause"]]
    ablate = captum_ablation(plan, job.explainer.get(Meter()).legend, device, _CAPTUM_LAYOUTS[name])
    result, theirs = measure(STAGE, name, "images", len(rows), lambda: ablate(rows), repeats, lambda: ablate(rows[:1]))
    differences = (
        abs(theirs[row["image"], row["rank"], row["feature"]] - row["probability_without"])
        for row in run.importance.to_pylist()
    )
    result.details["largest_difference"] = max(differences, default=None)
    return result


def captum_ablation(
    plan: Any, legend: Legend, device: str, layout: torch.memory_format
) -> Callable[[list[dict[str, Any]]], Probabilities]:
    """`FeatureAblation` at its best: one call for all four labels, an image's views in one batch, in fp32."""
    from captum.attr import FeatureAblation

    network, wanted = TorchNetwork(plan.source(), device, torch.float32, layout), plan.preprocessing
    scale, black = torch.from_numpy(wanted.normalisation).to(device)[..., None, None]

    def ablate_one(row: dict[str, Any]) -> Probabilities:
        photo = read_photo(row["path"])
        features = legend.features(read_label_map(row["mask"], photo.size, (wanted.width, wanted.height), legend)[0])
        pixels = (torch.from_numpy(wanted.resize(photo)).to(device).movedim(2, 0) * scale + black)[None]
        whole: list[Any] = []

        def forward(views: torch.Tensor) -> torch.Tensor:
            scores = network(views)
            probabilities = scores.sigmoid() if plan.activation == "sigmoid" else scores.softmax(dim=1)
            if not whole:  # Captum starts with the whole image, so choosing the labels costs no pass of its own
                whole.extend(probabilities[0].topk(min(4, len(plan.labels))))
            return probabilities[:, whole[1]].clone()

        present, groups = np.unique(features.numbers, return_inverse=True)
        effects = FeatureAblation(forward).attribute(
            pixels,
            baselines=black.expand_as(pixels),
            feature_mask=torch.from_numpy(groups.reshape(1, 1, *features.numbers.shape)).to(device),
            perturbations_per_eval=max(len(present), 2),
        )
        first_pixels = [int(np.argmax(features.numbers == number + 1)) for number in range(len(features.names))]
        without = (whole[0][:, None] - effects.flatten(2)[:, 0, first_pixels]).tolist()
        return {
            (row["id"], rank, name): probability
            for rank, probabilities in enumerate(without, 1)
            for name, probability in zip(features.names, probabilities, strict=True)
        }

    return lambda rows: {key: value for row in rows for key, value in ablate_one(row).items()}


def write_made_up_scenes(folder: Path, count: int) -> tuple[Path, Path]:
    """Frames of a dashboard camera's size, with blocky label maps. Returns the folders of both."""
    random = np.random.default_rng(0)
    images, masks = folder / "images", folder / "masks"
    images.mkdir()
    masks.mkdir()
    for number in range(count):
        colours = Image.fromarray(random.integers(0, 256, (45, 60, 3), np.uint8))
        colours.resize((480, 360), Image.Resampling.BICUBIC).save(images / f"{number:06}.jpg", quality=90)
        ids = Image.fromarray(random.integers(0, _MADE_UP_CLASSES, (9, 12), np.uint8))
        ids.resize((480, 360), Image.Resampling.NEAREST).save(masks / f"{number:06}.png")
    return images, masks


def _write_random_resnet(folder: Path) -> Path:
    with torch.random.fork_rng(devices=[]), quiet_transformers():
        torch.default_generator.manual_seed(0)
        model = resnet50(365)
        model.classifier[1].weight.data /= 1000  # untrained features are huge, and would saturate the softmax
        model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_processor_type": "ViTImageProcessor"}')
    return folder
