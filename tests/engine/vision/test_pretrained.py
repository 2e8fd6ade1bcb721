import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import holdwater
from holdwater import ModelError
from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision import loading
from holdwater.engine.vision.preprocessing import pretrained_preprocessing
from tests.engine.cuda_builds import pretend_cuda_builds
from tests.perception.scenes import Colours, largest_difference, plain_loop, write_scene

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def describe(folder, **processor):
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def test_a_real_classifier_equals_a_plain_loop(tmp_path):
    write_scene(tmp_path)
    run = holdwater.scene(tmp_path / "images", masks=tmp_path / "masks", classifier="microsoft/resnet-50")
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    files = tmp_path / "images/a.png", tmp_path / "masks/a.png"
    whole, without = plain_loop(
        lambda pixels: model(pixels).logits, *files, (224, 224), *IMAGENET.values(), Image.Resampling.BICUBIC
    )
    assert largest_difference(run, "a", whole, without) < 1e-4
    assert run.scenes["label"].to_pylist() == [model.config.id2label[whole.argmax()]]


@pytest.mark.parametrize(
    ("processor", "size", "white", "black", "bgr"),
    [
        ({"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 48}}, (32, 48), 1, -1, False),
        ({"image_processor_type": "MobileViTImageProcessor"}, (256, 256), 1, 0, True),
    ],
)
def test_each_model_gets_its_own_preprocessing(tmp_path, own_cache, processor, size, white, black, bgr):
    (tmp_path / "config.json").write_text("{}")
    found = pretrained_preprocessing(ModelStore().find(describe(tmp_path, **processor), "--classifier"), False)
    assert ((found.height, found.width), found.bgr) == (size, bgr)
    assert (255 * found.scale[0] + found.shift[0], found.shift[0]) == pytest.approx((white, black))


@pytest.mark.gpu
def test_the_papers_segmenters_architecture_and_files(tmp_path, own_cache, made_up):
    torch.manual_seed(0)
    config = transformers.SegformerConfig(id2label={number: f"c{number}" for number in range(19)})
    model = transformers.SegformerForSemanticSegmentation(config).eval()
    config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    describe(tmp_path, feature_extractor_type="SegformerFeatureExtractor", size=128, resample=2, **IMAGENET)
    run = holdwater.scene(made_up[0], classifier=Colours(), segmenter=tmp_path, backend="torch", contrasts=0)

    pixels = transformers.AutoImageProcessor.from_pretrained(tmp_path)(Image.open(made_up[0] / "000000.jpg"))
    with torch.no_grad():
        logits = model(torch.as_tensor(np.array(pixels["pixel_values"]))).logits
    ids = torch.nn.functional.interpolate(logits, Colours.size, mode="bilinear").argmax(dim=1)
    shares = {f"c{id_}": count.item() / ids.numel() for id_, count in zip(*ids.unique(return_counts=True), strict=True)}
    assert len(shares) > 3
    assert {row["feature"]: row["pixel_share"] for row in run.importance.to_pylist()} == shares


@pytest.mark.gpu
def test_a_fetched_model_runs_from_its_store(tmp_path, made_up):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], num_labels=5)
    config.problem_type = "multi_label_classification"
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path / "model")
    describe(tmp_path / "model", image_processor_type="ConvNextImageProcessor", size=32)
    (identity,) = holdwater.fetch(tmp_path / "store", classifier=tmp_path / "model")
    fetched = sorted((tmp_path / "store").rglob("*"))
    options = {"masks": made_up[1], "classifier": tmp_path / "model", "models": tmp_path / "store"}
    default, in_torch = (holdwater.scene(made_up[0], backend=each, **options) for each in ("auto", "torch"))
    assert default.manifest["models"] == {"classifier": identity}
    assert sorted((tmp_path / "store").rglob("*")) == fetched
    np.testing.assert_allclose(*(run.importance["probability_without"] for run in (default, in_torch)), atol=1e-5)
    assert sum(default.scenes["contrast_probabilities"][0].as_py()) > 1  # labels are independent


@pytest.mark.parametrize(
    ("backend", "precision", "device", "cuda_build", "chosen"),
    [
        ("auto", "fp32", "cpu", None, "onnx"),
        ("auto", "fp32", "cuda", "13.0", "onnx"),
        ("auto", "fp32", "cuda", "12.8", "torch"),
        ("auto", "fp32", "cuda", None, "torch"),
        ("auto", "bf16", "cuda", "13.0", "torch"),
    ],
)
def test_auto_follows_its_table(monkeypatch, backend, precision, device, cuda_build, chosen):
    pretend_cuda_builds(monkeypatch, cuda_build)
    assert loading.choose_backend(backend, precision, device) == chosen


def test_fp16_is_refused_on_a_cpu():
    with pytest.raises(ModelError, match="fp16 is for GPUs"):
        loading.choose_backend("auto", "fp16", "cpu")
