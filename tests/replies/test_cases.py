import json
from pathlib import Path

import pytest

import holdwater
from holdwater.replies import is_right, read_reply
from holdwater.scoring.vote import without_idle_units


def cases(name):
    return [json.loads(line) for line in (Path(__file__).parent / "cases" / name).read_text().splitlines()]


@pytest.mark.parametrize("case", cases("answers.jsonl"), ids=lambda case: str(case["id"]))
def test_answer(case):
    assert (
        holdwater.score([{"original": case["original"]}], measure="answers").scores["answer"][0].as_py()
        == case["expected"]
    )


@pytest.mark.parametrize("case", cases("steps.jsonl"), ids=lambda case: str(case["id"]))
def test_steps(case):
    steps = read_reply(case["original"], case["kind"]).steps
    assert len(steps) == len(case["expected"])
    for step, expected in zip(steps, case["expected"], strict=True):
        assert expected == step if case["kind"] == "tokens" else expected in step
        assert not any(absent in step for absent in case["absent"])


@pytest.mark.parametrize("case", cases("answer_forms.jsonl"), ids=lambda case: case["form"])
def test_form(case):
    reading = read_reply(case["reply"], question=case.get("question"))
    gold = case["gold"] if isinstance(case["gold"], str) else json.dumps(case["gold"])
    correct = is_right(reading.answer, gold, case.get("question"), reading.phrase)
    found = {
        "answer": without_idle_units([reading.answer], case.get("question")).get(reading.answer, reading.answer),
        "correct": correct,
        "verbalized_confidence": reading.verbalized_confidence,
    }
    assert {name: found[name] for name in case["expect"]} == case["expect"], reading


def test_agreement():
    rows = cases("agreement.jsonl")
    scores = holdwater.score(rows, measure=["answers"]).scores
    assert scores["answer_agreement"].to_pylist() == [row["expected_answer_agreement"] for row in rows]
