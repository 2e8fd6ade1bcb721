"""The check's rates on model-labelled answers. docs/dialogue.md says how they were made."""

import json
from statistics import fmean

import pytest

from tests.perception.dialogue.tables import CASES, check

ROWS = [json.loads(line) for line in (CASES / "labelled_answers.jsonl").read_text(encoding="utf-8").splitlines()]


def flagged(origin, label):
    rows = [row for row in ROWS if (row["origin"], row["label"]) == (origin, label)]
    return fmean(not check(row["answer"], row["question"], row["table"]).grounded for row in rows)


@pytest.mark.parametrize("origin", ["model", "written"])
def test_planted_errors_are_caught_and_true_answers_pass(origin):
    assert flagged(origin, "planted") >= 0.9
    assert flagged(origin, "grounded") <= 0.05


def test_the_models_own_errors_are_caught():
    assert flagged("model", "own_error") >= 0.85
