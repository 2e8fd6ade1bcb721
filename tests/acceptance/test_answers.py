"""The figures in docs/replies.md, on the half of each judged file that the rules were not written from."""

import hashlib

import pyarrow.parquet as pq
import pytest

import holdwater
from holdwater.replies import declines

pytestmark = pytest.mark.acceptance


def scored_half(data, name):
    rows = pq.read_table(data / "judged" / f"{name}.parquet").to_pylist()
    key = "question" if name == "triviaqa" else "id"  # Several replies answer each of its questions.
    rows = [row for row in rows if hashlib.sha256(str(row[key]).encode()).digest()[0] % 2]
    scores = holdwater.score(rows, measure="answers").scores.to_pylist()
    assert len(scores) == len(rows)
    return [score | {"declines": declines(row["original"])} for score, row in zip(scores, rows, strict=True)]


def auroc(scores):
    right, wrong = (
        [row["answer_agreement"] for row in scores if row["published_correct"] == label] for label in (True, False)
    )
    return sum((a > b) + (a == b) / 2 for a in right for b in wrong) / len(right) / len(wrong)


@pytest.mark.parametrize(("name", "least"), [("triviaqa", 0.91), ("math500", 0.99)])
def test_correct_agrees_with_the_publishers(data, name, least):
    scores = scored_half(data, name)
    share = sum(row["correct"] == row["published_correct"] for row in scores) / len(scores)
    print(f"{name}: {share:.1%} of {len(scores):,}")
    assert share >= least


def test_agreement_between_sentences_tells_right_from_wrong(data):
    scores = scored_half(data, "hotpotqa_x20")
    known = [row for row in scores if row["answer_agreement"] is not None]
    answered = [row for row in known if not row["declines"]]
    print(f"{len(scores) - len(known)} of {len(scores)} null; AUROC {auroc(known):.3f}")
    print(f"AUROC {auroc(answered):.3f} without the {len(known) - len(answered)} refusals")
    assert len(known) > 0.98 * len(scores)
    assert auroc(known) >= 0.82
