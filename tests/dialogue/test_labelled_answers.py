"""The check's rates on model-labelled answers. docs/dialogue.md says how they were made."""

import json
from statistics import fmean

import pytest

import holdwater
from tests.dialogue.tables import CASES, check

ROWS = [json.loads(line) for line in (CASES / "labelled_answers.jsonl").read_text(encoding="utf-8").splitlines()]
# Each round from this one on must meet the rates by itself.
ALONE_FROM = 10


def flagged(origin, label, rounds=range(ALONE_FROM)):
    rows = [row for row in ROWS if (row["origin"], row["label"]) == (origin, label) and row["round"] in rounds]
    return fmean(not check(row["answer"], row["question"], row["table"]).grounded for row in rows)


@pytest.mark.parametrize("origin", ["model", "written"])
def test_planted_errors_are_caught_and_true_answers_pass(origin):
    assert flagged(origin, "planted") >= 0.9
    assert flagged(origin, "grounded") <= 0.05


@pytest.mark.parametrize("number", sorted({row["round"] for row in ROWS if row["round"] >= ALONE_FROM}))
def test_a_later_round_meets_the_rates_by_itself(number):
    assert flagged("written", "planted", [number]) >= 0.9
    assert flagged("written", "grounded", [number]) <= 0.05


def test_the_models_own_errors_are_caught():
    assert flagged("model", "own_error") >= 0.85


def test_the_street_answers_get_their_verdicts():
    street = CASES.parent / "street"
    rows = holdwater.grade(street / "street_answers.jsonl", street / "street_table.csv").grades.to_pylist()
    assert [row["grounded"] for row in rows] == [row["expected_grounded"] for row in rows]
    assert len(rows) == 10
