"""The two published dialogues, and a whole run on real frames with real models."""

import pytest

import holdwater
from holdwater.dialogue.facts import percent
from holdwater.dialogue.tokens import spoken

pytestmark = pytest.mark.acceptance

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def graded(data, name):
    return holdwater.grade(data / f"scene/{name}_dialogue.jsonl", data / f"scene/{name}.csv").grades.to_pylist()


def test_the_industrial_area(data):
    first, *_, closing = grades = graded(data, "industrial_area")
    flagged = [(each["kind"], first["answer"][each["start"] : each["end"]]) for each in first["problems"]]
    assert flagged == [("wrong_importance", "poles")]
    assert first["number_of_causes"] == "partial"
    assert sum(row["over_limit"] for row in grades) == 3
    assert [row["turn"] for row in grades] == ["why", "why", "contrast", "out_of_scope", "closing"]
    assert closing["problems"] == []


def test_the_parking_lot(data):
    grades = graded(data, "parking_lot")
    assert [row["grounded"] for row in grades] == [row["expected_grounded"] for row in grades]
    assert len(grades) == 5


def test_scene_then_narrate_then_chat(data, tmp_path):
    camvid = data / "camvid"
    masks = {"masks": camvid / "labels", "classes": camvid / "classes.csv", "ignore": 11}
    scenes = holdwater.scene(camvid / "images", output=tmp_path / "scenes", classifier="microsoft/resnet-50", **masks)
    run = holdwater.narrate(scenes.path, MODEL, tmp_path / "talk", max_tokens=90)
    assert (run.stats["dialogues"], len(run.grades)) == (24, 216)
    assert all(run.grades["answer"].to_pylist())
    row = scenes.table("importance").slice(0, 1).to_pylist()[0]
    question = f"What if the {spoken(row['feature'])} were gone?"
    answer = holdwater.chat(scenes.path, MODEL, image=row["image"], ask=question)
    assert percent(row["probability_without"]).rstrip("%") in answer.text
