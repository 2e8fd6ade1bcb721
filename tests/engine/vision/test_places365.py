"""The loader, on the official file's architecture and format with other weights."""

import hashlib
import re
import threading
from fractions import Fraction
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
import transformers
from PIL import Image

import holdwater
from holdwater import ModelError
from holdwater.engine.model_files import ModelStore, file_digest
from holdwater.engine.vision import plan
from holdwater.engine.vision.resnet import load_resnet
from tests.perception.scenes import largest_difference, plain_loop, write_scene

TORCHVISION_NAMES = [
    (r"resnet.embedder.embedder.convolution", "conv1"),
    (r"resnet.embedder.embedder.normalization", "bn1"),
    (r"resnet.encoder.stages.(\d).layers", lambda found: f"layer{int(found[1]) + 1}"),
    (r"layer\.(\d).convolution", lambda found: f"conv{int(found[1]) + 1}"),
    (r"layer\.(\d).normalization", lambda found: f"bn{int(found[1]) + 1}"),
    (r"shortcut.convolution", "downsample.0"),
    (r"shortcut.normalization", "downsample.1"),
    (r"classifier.1", "fc"),
]


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    """A folder like the authors' download, and the same weights in transformers' own ResNet-50."""
    folder = tmp_path_factory.mktemp("places")
    torch.manual_seed(0)
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=365)).eval()
    weights = {}
    for name, value in model.state_dict().items():
        # Together these leave the softmax neither saturated nor flat.
        if name.endswith("layer.2.normalization.weight"):
            value.uniform_(0.1, 0.5)
        if name == "classifier.1.weight":
            value.mul_(20)
        for pattern, replacement in TORCHVISION_NAMES:
            name = re.sub(pattern, replacement, name)
        if "num_batches_tracked" not in name:  # the file is older than that buffer
            weights[f"module.{name}"] = value
    saved = {"epoch": 90, "arch": "resnet50", "state_dict": weights, "best_prec1": 55.0}
    torch.save(saved, folder / plan.PLACES_WEIGHTS, _use_new_zipfile_serialization=False)
    (folder / plan.PLACES_LABELS).write_text("".join(f"/s/scene_{number} {number}\n" for number in range(365)))
    return folder, model


@pytest.fixture
def served(official, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=official[0]))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in plan.PLACES_URLS:
        monkeypatch.setitem(plan.PLACES_URLS, name, f"http://127.0.0.1:{server.server_port}/{name}")
    words = b" ".join((official[0] / plan.PLACES_LABELS).read_bytes().split())
    monkeypatch.setattr(plan, "_PLACES_LABELS_DIGEST", hashlib.sha256(words).hexdigest())
    yield file_digest(official[0] / plan.PLACES_WEIGHTS)
    server.shutdown()
    server.server_close()


@pytest.mark.gpu
def test_it_is_downloaded_and_equals_another_implementation(official, served, own_cache, tmp_path):
    write_scene(tmp_path)
    run = holdwater.scene(
        tmp_path / "images", masks=tmp_path / "masks", classifier=f"places365@{served}", backend="torch"
    )
    imagenet = (224, 224), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), Image.Resampling.BILINEAR
    whole, without = plain_loop(
        lambda pixels: official[1](pixels).logits, tmp_path / "images/a.png", tmp_path / "masks/a.png", *imagenet
    )
    assert abs(without[0] - whole).max() > 1e-3
    assert largest_difference(run, "a", whole, without) < 1e-5
    assert run.scenes["label"].to_pylist() == [f"scene {whole.argmax()}"]


def test_an_offline_store_serves_what_was_fetched_and_nothing_else(served, tmp_path):
    with pytest.raises(ModelError, match="holdwater fetch --classifier places365@"):
        plan.places365_weights(ModelStore(tmp_path, download=False), "")
    fetched = plan.places365_weights(ModelStore(tmp_path), served)
    assert plan.places365_weights(ModelStore(tmp_path, download=False), "") == fetched
    with pytest.raises(ModelError, match="another SHA-256"):
        plan.places365_weights(ModelStore(tmp_path), "0" * 64)


@pytest.mark.parametrize("cause", ["no checksum", "another SHA-256", "404", "not the list of labels"])
def test_a_download_that_is_not_proven_is_not_kept(served, tmp_path, monkeypatch, cause):
    if cause == "404":
        monkeypatch.setitem(plan.PLACES_URLS, plan.PLACES_WEIGHTS, plan.PLACES_URLS[plan.PLACES_WEIGHTS] + ".gone")
    monkeypatch.setattr(plan, "_PLACES_LABELS_DIGEST", "0" * 64)
    digest = {"no checksum": "", "another SHA-256": "0" * 64}.get(cause, served)
    with pytest.raises(ModelError, match=f"{cause}.*pass the path of a copy"):
        plan.places365_weights(ModelStore(tmp_path), digest)
    with pytest.raises(ModelError, match="is not in"):
        plan.places365_weights(ModelStore(tmp_path, download=False), "")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"state_dict": Fraction(1, 2)}, "holds more than weights"),
        ({"fc.bias": torch.zeros(365)}, "not the state dict of a torchvision ResNet-50"),
        ({"fc.bias": torch.zeros(10)}, "10 outputs for 365 labels"),
    ],
)
def test_another_file_is_refused(tmp_path, saved, message):
    torch.save(saved, tmp_path / "other.pth")
    with pytest.raises(ModelError, match=message):
        load_resnet(tmp_path / "other.pth", 365)


def test_the_official_labels_read_as_plain_names(data):
    labels = plan.read_labels(data / "scene" / plan.PLACES_LABELS, "--classifier")
    words = b" ".join((data / "scene" / plan.PLACES_LABELS).read_bytes().split())
    assert hashlib.sha256(words).hexdigest() == plan._PLACES_LABELS_DIGEST
    assert (len(set(labels)), labels[1], labels[8]) == (365, "airplane cabin", "apartment building (outdoor)")
