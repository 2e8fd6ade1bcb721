import json
from pathlib import Path

import pytest

from holdwater.scoring.replies import read_reply


def cases(name):
    return [json.loads(line) for line in (Path(__file__).parent / "cases" / name).read_text().splitlines()]


@pytest.mark.parametrize("case", cases("answers.jsonl"), ids=lambda case: str(case["id"]))
def test_answer(case):
    assert read_reply(case["original"]).answer == case["expected"]


@pytest.mark.parametrize("case", cases("steps.jsonl"), ids=lambda case: str(case["id"]))
def test_steps(case):
    steps = read_reply(case["original"], case["kind"]).steps
    assert len(steps) == len(case["expected"])
    for step, expected in zip(steps, case["expected"], strict=True):
        assert expected == step if case["kind"] == "tokens" else expected in step
        assert not any(absent in step for absent in case["absent"])
