"""Scene explanations on CamVid frames with real models."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

import holdwater
from holdwater.benchmarking.scenes import scene_stage
from holdwater.benchmarking.settings import BenchSettings
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision.loading import export_graph
from holdwater.engine.vision.plan import plan_segmenter
from holdwater.engine.vision.settings import VisionSettings
from holdwater.perception.legend import Legend
from tests.perception.scenes import Colours, largest_difference, plain_loop

pytestmark = pytest.mark.acceptance

RESNET, DETR, VOID = "microsoft/resnet-50", "facebook/detr-resnet-50", 11
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LINEAR_HEAD = """
import torch
from transformers import Dinov2Model, Dinov2PreTrainedModel
from transformers.modeling_outputs import SemanticSegmenterOutput


class LinearHead(Dinov2PreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.dinov2 = Dinov2Model(config)
        self.head = torch.nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()

    def forward(self, pixel_values):
        patches = self.dinov2(pixel_values).last_hidden_state[:, 1:]
        return SemanticSegmenterOutput(logits=self.head(patches).transpose(1, 2).unflatten(2, (16, 16)))
"""
PEAK_MEMORY = """
import json, pathlib, re, sys, holdwater
run = holdwater.scene(**json.loads(sys.argv[1]))
print(run.stats["images"], re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.fixture(scope="module")
def camvid(data):
    return data / "camvid"


@pytest.fixture(scope="module")
def names(camvid):
    return [row["name"] for row in csv.DictReader((camvid / "classes.csv").read_text().splitlines())]


def test_every_probability_equals_a_plain_loop(camvid, names):
    options = {"masks": camvid / "labels", "classes": camvid / "classes.csv", "ignore": VOID}
    run = holdwater.scene(camvid / "images", classifier=RESNET, **options)
    model = transformers.AutoModelForImageClassification.from_pretrained(RESNET)
    differences = []
    for photo in sorted((camvid / "images").iterdir()):
        how = (224, 224), MEAN, STD, Image.Resampling.BICUBIC
        whole, without = plain_loop(lambda pixels: model(pixels).logits, photo, camvid / "labels" / photo.name, *how)
        without.pop(VOID, None)
        differences.append(largest_difference(run, photo.stem, whole, without, names.index))
    print(f"largest difference: {max(differences):.1e}")
    assert len(differences) == 24 and max(differences) < 0.001


def test_every_probability_equals_captums(camvid):
    pytest.importorskip("captum")
    files = {"images": camvid / "images", "masks": camvid / "labels", "classes": camvid / "classes.csv"}
    results = scene_stage(BenchSettings(**files, classifier=RESNET, repeats=1, peers=True), NliSettings())
    print(*results, sep="\n")
    assert results[-1].details["largest_difference"] < 0.001


@pytest.mark.parametrize("segmenter", ["superpixels", DETR])
def test_frames_with_no_masks_have_captums_effects(camvid, segmenter, monkeypatch):
    attr = pytest.importorskip("captum.attr")
    masks, features_of = [], Legend.features
    monkeypatch.setattr(Legend, "features", lambda *given: masks.append(features_of(*given)) or masks[-1])
    photos = sorted((camvid / "images").iterdir())[1::8]
    run = holdwater.scene(photos, classifier=RESNET, segmenter=segmenter)
    model = transformers.AutoModelForImageClassification.from_pretrained(RESNET)
    mean, std = (torch.tensor(each)[:, None, None] for each in (MEAN, STD))
    ablation = attr.FeatureAblation(lambda pixels: model((pixels - mean) / std).logits.softmax(dim=1))
    differences = []
    for photo, features in zip(photos, masks, strict=True):
        pixels = np.array(Image.open(photo).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC))
        image, mask = torch.from_numpy(pixels).movedim(2, 0)[None] / 255, torch.from_numpy(features.numbers).long() - 1
        rows = [row for row in run.importance.to_pylist() if (row["image"], row["rank"]) == (photo.stem, 1)]
        target = next(index for index, label in model.config.id2label.items() if label == rows[0]["label"])
        effects = ablation.attribute(image, baselines=0, target=target, feature_mask=mask[None, None])[0, 0]
        assert tuple(row["feature"] for row in rows) == features.names and len(rows) > 3
        differences += [abs(row["effect"] - effects[mask == number][0].item()) for number, row in enumerate(rows)]
    print(f"{segmenter}: largest difference in {len(differences)} effects: {max(differences):.1e}")
    assert max(differences) < 0.001


def test_the_detectors_regions_hold_the_labelled_cars(camvid, names):
    photos = sorted((camvid / "images").iterdir())[3::4]
    classifier = Colours()
    classifier.size = (224, 224)
    run = holdwater.scene(photos, classifier=classifier, segmenter=DETR, rename={"truck": "car", "bus": "car"})
    both = labelled = found = 0
    for scene in run.scenes.to_pylist():
        regions = Image.open(io.BytesIO(scene["regions"]))
        truth = Image.open(camvid / "labels" / scene["file"]).resize(regions.size, Image.Resampling.NEAREST)
        ours, theirs = np.array(["", *scene["features"]])[regions] == "car", np.asarray(truth) == names.index("Car")
        both, labelled, found = both + np.sum(ours & theirs), labelled + theirs.sum(), found + ours.sum()
    print(f"labelled car pixels found: {both / labelled:.0%}; found pixels that are labelled car: {both / found:.0%}")
    assert both / labelled > 0.7 and both / found > 0.5


@pytest.mark.parametrize("copies", [1, 10])
def test_memory_does_not_grow_with_the_images(camvid, tmp_path, copies):
    for kind in ("images", "labels"):
        (tmp_path / kind).mkdir()
        for path in (camvid / kind).iterdir():
            for copy in range(copies):
                (tmp_path / kind / f"{copy}-{path.name}").symlink_to(path)
    options = {"images": "images", "masks": "labels", "output": "run", "classifier": RESNET, "device": "cpu"}
    command = [sys.executable, "-c", PEAK_MEMORY, json.dumps(options)]
    images, kilobytes = map(int, subprocess.check_output(command, cwd=tmp_path, text=True).split())
    print(f"{images} images: {kilobytes * 1024 / 1e9:.2f} GB")
    assert images == 24 * copies and kilobytes * 1024 < 2e9


def fit_linear_head(photos, maps, names, folder):
    """Saves DINOv2 with a ridge regression from each patch to its share of each class."""
    backbone = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    pixels = np.stack([np.asarray(Image.open(path).resize((224, 224), Image.Resampling.BICUBIC)) for path in photos])
    with torch.no_grad():
        states = backbone(torch.from_numpy((pixels / 255 - MEAN) / STD).float().movedim(3, 1)).last_hidden_state
    patches = torch.nn.functional.pad(states[:, 1:].flatten(0, 1), (0, 1), value=1).double()
    one_hot = torch.nn.functional.one_hot(torch.from_numpy(np.stack(maps)).long(), len(names)).movedim(3, 1)
    shares = torch.nn.functional.avg_pool2d(one_hot.double(), 14).movedim(1, 3).flatten(0, 2)
    head = torch.linalg.solve(patches.T @ patches + 100 * torch.eye(patches.shape[1]), patches.T @ shares).float()

    backbone.config.id2label = dict(enumerate(names))
    backbone.config.auto_map = {"AutoModelForSemanticSegmentation": "linear_head.LinearHead"}
    backbone.config.save_pretrained(folder)
    weights = {f"dinov2.{name}": value for name, value in backbone.state_dict().items()}
    torch.save(weights | {"head.weight": head[:-1].T.contiguous(), "head.bias": head[-1]}, folder / "pytorch_model.bin")
    (folder / "linear_head.py").write_text(LINEAR_HEAD)
    processor = {"image_processor_type": "ViTImageProcessor", "image_mean": MEAN, "image_std": STD, "resample": 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))


def test_a_segmenter_that_has_learnt_finds_the_labelled_features(camvid, names, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path / "cache"))
    photos = sorted((camvid / "images").iterdir())
    held_out = photos[::4]
    fitted = [path for path in photos if path not in held_out]
    maps = [Image.open(camvid / "labels" / path.name).resize((224, 224), Image.Resampling.NEAREST) for path in fitted]
    fit_linear_head(fitted, maps, names, tmp_path / "model")

    class Recording(Colours):
        """Keeps each view's black pixels, which show where the segmenter put each feature."""

        size = (224, 224)

        def __init__(self):
            self.black = []

        def classify(self, images):
            self.black += list(~images.any(axis=3))
            return super().classify(images)

    def pixel_accuracy(**options):
        classifier = Recording()
        run = holdwater.scene(held_out, classifier=classifier, **options)
        views, right, labelled = iter(classifier.black), 0, 0
        for scene in run.scenes.to_pylist():
            truth = Image.open(camvid / "labels" / scene["file"]).resize((224, 224), Image.Resampling.NEAREST)
            truth = np.where(next(views), VOID, truth)
            labelled += np.sum(truth != VOID)
            for feature in scene["features"]:
                right += np.sum(next(views) & (truth == names.index(feature)) & (truth != VOID))
        return right / labelled

    pretrained = {"segmenter": tmp_path / "model", "trust_remote_code": True}
    graph = export_graph(plan_segmenter(VisionSettings(**pretrained), ModelStore()), "fp32")
    (tmp_path / "labels.txt").write_text("\n".join(names))
    as_file = {"segmenter": graph, "segmenter_labels": tmp_path / "labels.txt", "segmenter_preprocessing": "imagenet"}
    accuracies = [pixel_accuracy(**each) for each in (pretrained, pretrained | {"backend": "torch"}, as_file)]
    print("pixel accuracy on held-out frames:", accuracies)
    assert min(accuracies) > 0.8 and np.ptp(accuracies) < 0.01


def test_real_weights_under_torchvisions_names_know_a_photo(tmp_path):
    torch.save(load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")), tmp_path / "model.pth")
    (tmp_path / "labels.txt").write_text("\n".join(transformers.AutoConfig.from_pretrained(RESNET).id2label.values()))
    files = {"classifier": tmp_path / "model.pth", "classifier_labels": tmp_path / "labels.txt"}
    run = holdwater.scene(Path(__file__).parents[2] / "examples/coffee.jpg", segmenter="superpixels", **files)
    assert run.scenes["label"].to_pylist() == ["espresso"]
