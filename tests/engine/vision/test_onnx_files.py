import json

import numpy as np
import onnx
import pytest

import holdwater
from holdwater import ModelError
from holdwater.engine.onnx_session import onnx_has_cuda
from tests.perception.scenes import Colours, write_scene

MEANS = np.array([100, 25, 12.5]) / 255
LOGITS = "(float[N,3,8,16] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }"
CLASSIFIERS = {
    "logits": LOGITS,
    "probabilities, one at a time": "(float[1,3,8,16] x) => (float[1,3] y) "
    "{ m = ReduceMean<axes=[2,3], keepdims=0>(x) y = Softmax(m) }",
    "channels last, in threes": "(float[3,8,16,3] x) => (float[3,3] y) { y = ReduceMean<axes=[1,2], keepdims=0>(x) }",
}
SEGMENTERS = {
    "scores": "(float[N,3,8,16] x) => (float[N,3,8,16] y) { y = Identity(x) }",
    "channels last, in twos": "(float[2,8,16,3] x) => (float[2,8,16,3] y) { y = Identity(x) }",
    "ids": "(float[N,3,8,16] x) => (int64[N,1,8,16] y) { y = ArgMax<axis=1>(x) }",
}


@pytest.fixture
def explain(tmp_path, device):
    write_scene(tmp_path)
    (tmp_path / "model.txt").write_text("red\ngreen\nblue\n")

    def run(graph, role="classifier", **options):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {graph}')
        onnx.save(model, tmp_path / "model.onnx")
        other = {"masks": tmp_path / "masks"} if role == "classifier" else {"classifier": Colours()}
        options = {role: tmp_path / "model.onnx", f"{role}_preprocessing": "unit"} | other | options
        return holdwater.scene(tmp_path / "images", device=device if onnx_has_cuda() else "cpu", **options)

    return run


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_classifier_in_each_layout(explain, kind):
    rows = explain(CLASSIFIERS[kind], contrasts=0).importance
    assert rows["probability"][0].as_py() == pytest.approx(softmax(MEANS)[0])
    assert rows["probability_without"].to_pylist() == pytest.approx([softmax(MEANS * k)[0] for k in 1 - np.eye(3)])


@pytest.mark.gpu
@pytest.mark.parametrize("kind", SEGMENTERS)
def test_a_segmenter_in_each_layout(explain, kind):
    rows = explain(SEGMENTERS[kind], "segmenter", contrasts=0).importance
    assert rows["feature"].to_pylist() == ["red", "green", "blue"]
    assert rows["effect"].to_pylist() == pytest.approx([100 / 255, 0, 0])


def test_stated_preprocessing_sets_size_order_and_normalisation(explain, tmp_path):
    stated = {"size": [8, 16], "mean": [1, 2, 3], "std": [50, 60, 70], "channels": "bgr"}
    (tmp_path / "pixels.json").write_text(json.dumps(stated))
    run = explain(LOGITS.replace("8,16", "H,W"), classifier_preprocessing=tmp_path / "pixels.json")
    expected = softmax((255 * MEANS[::-1] - stated["mean"]) / stated["std"])
    assert run.scenes.select(["label", "probability"]).to_pylist() == [
        {"label": "blue", "probability": pytest.approx(expected[2])}
    ]


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (LOGITS, {"classifier_preprocessing": None}, "add --classifier-preprocessing"),
        (LOGITS, {"classifier_preprocessing": "cafe"}, "neither a JSON file nor one of"),
        (LOGITS, {"classifier_labels": "nowhere.txt"}, "can't read nowhere.txt"),
        (LOGITS.replace("8,16", "H,W"), {}, "takes any size"),
        (LOGITS.replace("N,3", "N,1"), {}, "must take one batch of float RGB images"),
        (SEGMENTERS["scores"], {}, "384 outputs for 3 labels"),
        (CLASSIFIERS["channels last, in threes"], {"role": "segmenter"}, "a segmenter returns scores as"),
    ],
)
def test_a_file_that_does_not_fit_is_an_error(explain, graph, options, message):
    with pytest.raises(ModelError, match=message):
        explain(graph, **options)
