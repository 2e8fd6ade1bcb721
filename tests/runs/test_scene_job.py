import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import holdwater
from holdwater import ModelError, RunFolderError, SettingsError
from holdwater.perception.knowledge import knowledge_csv, knowledge_tables
from tests.perception.scenes import COLOURS, Colours, stripes, write_scene


class Brightest:
    name, labels = "brightest", ("roof", "grass", "water")

    def segment(self, image):
        return image.argmax(axis=2)


@pytest.fixture
def explain(tmp_path):
    write_scene(tmp_path)
    defaults = {"masks": tmp_path / "masks", "classes": tmp_path / "classes.csv", "classifier": Colours()}
    return lambda **options: holdwater.scene(tmp_path / "images", **defaults | options)


def test_the_tables_hold_what_can_be_worked_out_by_hand(explain):
    run = explain(contrasts=1)
    red, green = 100 / 255, 25 / 255
    expected = [
        ("a", 1, "red", red, "roof", 0, red, 10, 0.5),
        ("a", 1, "red", red, "grass", red, 0, 0, 0.25),
        ("a", 1, "red", red, "water", red, 0, 0, 0.25),
        ("a", 2, "green", green, "roof", green, 0, 0, 0.5),
        ("a", 2, "green", green, "grass", 0, green, 10, 0.25),
        ("a", 2, "green", green, "water", green, 0, 0, 0.25),
    ]
    assert [tuple(row.values()) for row in run.importance.to_pylist()] == [pytest.approx(row) for row in expected]
    (scene,) = run.scenes.to_pylist()
    assert (scene["status"], scene["top_feature"], scene["contrast_labels"]) == ("ok", "roof", ["green"])
    assert Image.open(io.BytesIO(scene["thumbnail"])).size == (320, 160)
    assert (run.stats["images"], run.stats["views"]) == (1, 4)


def test_the_region_map_lies_over_the_thumbnail_and_counts_the_features(explain):
    (scene,) = explain(ignore="grass").scenes.to_pylist()
    regions = np.asarray(Image.open(io.BytesIO(scene["regions"])))
    assert (regions.dtype, regions.shape) == (np.uint8, (160, 320))
    assert (np.array([None, *scene["features"]])[regions] == np.repeat(["roof", "roof", None, "water"], 80)).all()


def test_the_region_map_holds_more_features_than_a_byte_does(explain, tmp_path):
    ids = np.arange(512, dtype=np.uint16).reshape(16, 32)
    write_scene(tmp_path, mask=Image.fromarray(ids))
    classifier = Colours()
    classifier.size = ids.shape
    (scene,) = explain(classes=None, classifier=classifier, contrasts=0).scenes.to_pylist()
    assert (np.asarray(Image.open(io.BytesIO(scene["regions"])))[5::10, 5::10] == ids + 1).all()


def test_the_mean_and_blur_fills(explain):
    blurred = np.asarray(Image.fromarray(COLOURS[stripes()]).filter(ImageFilter.GaussianBlur(0.8)))
    for fill, level in (("mean", 100), ("blur", blurred[:, :8, 0].mean())):
        assert explain(fill=fill).importance["probability_without"][0].as_py() == pytest.approx(level / 2 / 255)


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"ignore": [0, "Water"]}, {"grass": 0.25}),
        ({"rename": {"grass": "ground", "2": "ground"}}, {"roof": 0.5, "ground": 0.5}),
        ({"rename": {"roof": "grass", "grass": "roof"}}, {"grass": 0.5, "roof": 0.25, "water": 0.25}),
        ({"rename": {"grass": "ground", "water": "ground"}, "ignore": "ground"}, {"roof": 0.5}),
        ({"rename": {"water": "grass"}, "ignore": "grass"}, {"roof": 0.5}),
        ({"classes": None, "ignore": 0, "rename": {1: "grass"}}, {"grass": 0.25, "class 2": 0.25}),
        ({"classes": None, "masks": None, "segmenter": Brightest, "ignore": "roof"}, {"grass": 0.25, "water": 0.25}),
    ],
)
def test_classes_are_ignored_renamed_and_merged(explain, options, shares):
    rows = explain(contrasts=0, **options).importance.to_pylist()
    assert {row["feature"]: row["pixel_share"] for row in rows} == shares


def test_a_run_continues_and_writes_each_table(explain, tmp_path):
    write_scene(tmp_path, "b", mask=Image.new("L", (16, 8), 1))
    options = {"output": tmp_path / "run", "tables": True, "shard_size": 1}
    explain(limit=1, **options)
    run = explain(**options)
    assert run.importance == explain().importance and run.stats["views"] == 6
    assert run.scenes == explain().scenes and "regions" in run.scenes.column_names
    tables = knowledge_tables(run.scenes, run.importance)
    assert [(run.path / f"tables/{stem}.csv").read_bytes() for stem in "ab"] == list(map(knowledge_csv, tables))
    with pytest.raises(RunFolderError, match="fill was 'black', now 'mean'"):
        explain(fill="mean", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": "noise"}, "--fill must be one of"),
        ({"contrasts": 11}, "at most 10"),
        ({"tables": True}, "need an output folder"),
        ({"segmenter": Brightest()}, "--masks contradicts --segmenter"),
        ({"ignore": "sky"}, "--ignore sky is no class; they are 0 roof, 1 grass, 2 water"),
        ({"rename": {"9": "sky"}}, "--rename 9 is no class"),
        ({"rename": {"roof": " "}}, "a new name"),
        ({"precision": "bf16"}, "no effect"),
        ({"classifier_preprocessing": "raw"}, "is for an ONNX file"),
        ({"classifier": "a.onnx", "backend": "torch"}, "contradicts --backend torch"),
    ],
)
def test_a_wrong_option_is_an_error(explain, options, message):
    with pytest.raises(SettingsError, match=message):
        explain(**options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classify": lambda images: images.mean(axis=(1, 2))}, "not between 0 and 1"),
        ({"classify": lambda images: np.full((len(images), 3), np.nan)}, "not between 0 and 1"),
        ({"classify": lambda images: np.zeros(len(images))}, "returned the shape"),
        ({"size": 224}, "needs a `size`"),
        ({"labels": ()}, "needs `labels`"),
    ],
)
def test_a_classifier_that_breaks_the_protocol_is_an_error(explain, changes, message):
    classifier = Colours()
    vars(classifier).update(changes)
    with pytest.raises(ModelError, match=message):
        explain(classifier=classifier)


def test_a_segmenter_that_names_no_label_is_an_error(explain):
    segmenter = Brightest()
    segmenter.labels = ("roof", "grass")
    with pytest.raises(ModelError, match="whole numbers from 0 to 1"):
        explain(masks=None, classes=None, segmenter=segmenter)


def test_helper_processes_give_what_threads_give(explain, tmp_path, monkeypatch):
    write_scene(tmp_path, "b", mask=Image.new("L", (16, 8), 1))
    (tmp_path / "images/c.png").write_bytes(b"")
    options = {"masks": None, "classes": None, "segmenter": Brightest(), "shard_size": 2}
    in_threads = explain(**options)
    for name, value in {"_FED_BY_HELPERS": ("cpu",), "ROWS_PER_HELPER": 0, "_MOST_HELPERS": 1}.items():
        monkeypatch.setattr(f"holdwater.runs.jobs.scene.{name}", value)
    monkeypatch.setattr("holdwater.perception.photos.read_photo", None)  # so this process can't have read them
    in_helpers = explain(**options)
    for name, rows in {"scenes": 2, "importance": 18, "rejects": 1}.items():
        assert in_helpers.table(name) == in_threads.table(name) and len(in_helpers.table(name)) == rows


def test_a_glob_that_reaches_the_runs_own_pictures_still_resumes(tmp_path):
    write_scene(tmp_path)
    options = {"masks": tmp_path / "masks", "classifier": Colours(), "pictures": True}
    for _ in range(2):
        run = holdwater.scene(tmp_path / "images/**", tmp_path / "images/run", **options)
        assert (run.stats["rows"], run.stats["rejects"]) == (1, 0)


@pytest.mark.acceptance
def test_the_default_models_name_what_a_photo_shows_and_chat_needs_no_other(tmp_path):
    holdwater.scene(Path(__file__).parents[2] / "examples/coffee.jpg", tmp_path / "run")
    what, found, why = holdwater.chat(tmp_path / "run", ask=["What is it?", "What did it find?", "Why?"])
    assert what.text.startswith("The prediction is espresso")
    assert found.text == "The features are the cup, the spoon, the dining table and the places around those."
    assert "No effect stands out from noise" in why.text
