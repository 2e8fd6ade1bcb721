"""The figures in docs/replies.md, which it prints."""

import ast
import json
import time
from contextlib import suppress

import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import holdwater
from holdwater.replies import declines

pytestmark = pytest.mark.acceptance


def scored(data, name):
    rows = pq.read_table(data / "judged" / f"{name}.parquet").to_pylist()
    return [
        row | score
        for row, score in zip(rows, holdwater.score(rows, measure="answers").scores.to_pylist(), strict=True)
    ]


def as_python(text):
    with suppress(ValueError, SyntaxError):
        return repr(ast.literal_eval(text))
    return repr(text)


def label(row):
    """The publisher's verdict. CRUX has none, so there the JSON's answer must be the gold's Python value."""
    if not row["id"].startswith("crux"):
        return row.get("exact_match", row.get("published_correct"))
    text = row["original"]
    with suppress(ValueError, KeyError):
        answer = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]["answer"]
        return as_python(str(answer)) == as_python(row["gold"])
    return False


@pytest.mark.parametrize(
    ("name", "least"), [("bbh", 0.995), ("crux", 0.97), ("worked_golds", 0.99), ("triviaqa", 0.93), ("math500", 0.99)]
)
def test_correct_agrees_with_the_publishers(data, name, least):
    verdicts = [(row["correct"], label(row)) for row in scored(data, name)]
    share = sum(ours == theirs for ours, theirs in verdicts) / len(verdicts)
    credited, missed = verdicts.count((True, False)), verdicts.count((False, True))
    print(f"{name}: {share:.1%} of {len(verdicts):,}; {credited} wrong answers credited, {missed} right ones missed")
    assert share >= least


def test_agreement_between_sentences_tells_right_from_wrong(data):
    def auroc(rows):
        return roc_auc_score([row["published_correct"] for row in rows], [row["answer_agreement"] for row in rows])

    scores = scored(data, "hotpotqa_x20")
    known = [row for row in scores if row["answer_agreement"] is not None]
    answered = [row for row in known if not declines(row["original"])]
    print(f"{len(scores) - len(known)} of {len(scores)} null; AUROC {auroc(known):.3f}")
    print(f"AUROC {auroc(answered):.3f} without the {len(known) - len(answered)} refusals")
    assert len(known) > 0.98 * len(scores)
    assert auroc(known) >= 0.90


@pytest.mark.parametrize(
    "form", [r"\boxed{{\frac{{x^2 + {}}}{{\sqrt{{x + 1}}}}}}", "Answer: the {}th house on the hill"]
)
def test_many_different_answers_stay_apart(form):
    for count in (102, 1024):
        replies, before = [form.format(n + count) for n in range(count)], time.process_time()
        [row] = holdwater.score([{"samples": replies}], measure="answers").scores.to_pylist()
        print(f"{count:,} answers: {time.process_time() - before:.2f} s")
        assert row["answer_agreement"] == 0
