import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import holdwater
from holdwater import ModelError
from holdwater.engine.vision.detection import paint
from holdwater.engine.vision.superpixels import PLACES
from tests.perception.scenes import Colours


def painted(*found):
    """Boxes as (left, top, right, bottom, id, score) on 3 by 8 pixels. Each row is a place: g, h and i, or 7, 8
    and 9 for what a box leaves of it."""
    rows = np.array(found, np.float32).reshape(-1, 6)
    ids = paint(rows[:, :4], rows[:, 4].astype(int), rows[:, 5], np.indices((3, 8))[0], classes=7)
    return " ".join("".join(np.base_repr(id_, 36).lower() for id_ in row) for row in ids)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([], "gggggggg hhhhhhhh iiiiiiii"),
        ([(0, 0, 6, 3, 1, 0.9), (2, 1, 4, 2, 2, 0.6)], "11111177 11221188 11111199"),  # the smaller is on top
        ([(0, 0, 4, 1, 1, 0.9), (2, 0, 6, 1, 2, 0.6)], "11112277 hhhhhhhh iiiiiiii"),  # or else the surer
        ([(0, 0, 8, 2, 1, 0.9), (0, 0, 7, 2, 2, 0.6)], "11111111 11111111 iiiiiiii"),  # one object under two names
        ([(0, 0, 7, 1, 1, 0.9), (1, 0, 8, 1, 1, 0.6)], "11111111 hhhhhhhh iiiiiiii"),
        ([(-3, -1, 1, 1, 1, 0.9), (6.4, 2.2, 6.6, 2.4, 1, 0.9)], "17777777 hhhhhhhh 99999919"),
        ([(-5, 0, -1, 3, 1, 0.9), (2.5, 0, 2.5, 3, 1, 0.9)], "gggggggg hhhhhhhh iiiiiiii"),
    ],
)
def test_boxes_are_painted_by_one_rule_in_any_order(found, expected):
    assert painted(*found) == painted(*found[::-1]) == expected


def test_a_real_detector_names_what_a_photo_shows_without_timm(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    seen, model = [], transformers.DetrForObjectDetection
    forward = model.forward
    monkeypatch.setattr(model, "forward", lambda self, **given: seen.append(given) or forward(self, **given))
    photo = Path(__file__).parents[3] / "examples/coffee.jpg"
    classifier = Colours()
    classifier.size = (64, 64)
    run = holdwater.scene(photo, classifier=classifier, segmenter="facebook/detr-resnet-50", contrasts=0)
    shares = {row["feature"]: row["pixel_share"] for row in run.importance.to_pylist()}
    assert 0.15 < shares["cup"] < 0.4 and 0.03 < shares["spoon"] < 0.2
    processor = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50", backend="pil")
    torch.testing.assert_close(
        seen[0]["pixel_values"], processor(Image.open(photo), return_tensors="pt")["pixel_values"]
    )
    assert sum(shares.values()) == pytest.approx(1) and run.stats["images_no_detection"] == 0


@pytest.fixture
def blind_detector(tmp_path):
    """Its likeliest class is always "no object"."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.YolosConfig(image_size=(32, 32), num_detection_tokens=2, num_labels=2, **sizes)
    model = transformers.YolosForObjectDetection(config)
    model.class_labels_classifier.layers[-1].bias.data = torch.tensor([0.0, 0, 9])
    model.save_pretrained(tmp_path / "detector")
    processor = {"image_processor_type": "YolosImageProcessor", "size": {"shortest_edge": 64, "longest_edge": 128}}
    (tmp_path / "detector/preprocessor_config.json").write_text(json.dumps(processor))
    return tmp_path / "detector"


@pytest.mark.gpu
def test_an_image_of_any_shape_with_no_detection_is_divided_into_places(tmp_path, blind_detector):
    for width, height in ((1, 1), (3, 3), (3000, 1), (2, 900)):
        Image.new("RGB", (width, height), "red").save(tmp_path / f"{width}.png")
    _, identity = holdwater.fetch(tmp_path / "store", segmenter=blind_detector, backend="torch")
    options = {"segmenter": blind_detector, "models": tmp_path / "store", "ignore": "centre"}
    run = holdwater.scene(tmp_path / "*.png", classifier=Colours(), **options)
    assert run.scenes["features"].to_pylist() == [[place for place in PLACES if place != "centre"]] * 4
    assert (run.stats["images_no_detection"], run.manifest["models"]["segmenter"]) == (4, identity)


def test_damaged_weights_are_an_error(tmp_path, own_cache, blind_detector, made_up):
    config = {"architectures": ["DetrForObjectDetection"], "model_type": "detr", "backbone": "resnet50"}
    (blind_detector / "config.json").write_text(json.dumps(config))
    (blind_detector / "model.safetensors").write_text("cut off")
    with pytest.raises(ModelError, match=r"--segmenter .*detector can't be loaded"):
        holdwater.scene(made_up[0], classifier=Colours(), segmenter=blind_detector)
