"""What trust, the vote, --stop-early, select and compare are worth on real replies."""

import random

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import holdwater
from holdwater.runs.comparing import Pairing, differences
from holdwater.scoring.probing.question import Question
from tests.scoring.probing.scripted import Scripted

pytestmark = pytest.mark.acceptance


def by_question(rows):
    questions = {}
    for row in rows:
        questions.setdefault(row["id"], []).append(row)
    return questions


@pytest.mark.parametrize(("probes", "lead"), [(2, 0.025), (4, 0)])
def test_trust_leads_answer_agreement(data, probes, lead):
    questions = by_question(pq.read_table(data / "replies/llama31_8b_logprobs.parquet").to_pylist())
    run = holdwater.score([row for rows in questions.values() for row in rows[: probes + 1]], measure="trust")
    known = run.scores["answer_agreement"].is_valid()
    scores, originals = run.scores.filter(known), run.explanations.filter(pc.field("role") == "original").filter(known)
    agreement, tokens = scores["answer_agreement"].to_numpy(), pc.list_value_length(originals["logprobs"]).to_numpy()
    ranked = {"agreement": agreement, "trust": scores["trust"].to_numpy(), "by length": agreement - tokens * 1e-6}
    found = {name: roc_auc_score(scores["correct"].to_numpy(), values) for name, values in ranked.items()}
    print(probes, "probes,", len(scores), "questions:", found)
    assert found["trust"] >= found["agreement"] + lead


def test_stopping_early_keeps_the_vote(data):
    rows = pq.read_table(data / "replies/codex_dates_x40.parquet").to_pylist()
    replies = {}
    for row in rows:
        question, texts = Question(str(row["id"]), "", None, None, None), [row.get("original"), *row["samples"]]
        first, *samples = filter(None, texts)
        replies[question.seed(0, "cot", "original", 0)] = first
        replies |= {question.seed(0, "cot", "sample", n): text for n, text in enumerate(samples)}
    questions = [{name: row[name] for name in ("id", "question", "gold")} for row in rows]
    model = Scripted(lambda request: "" if request.prefill else replies.get(request.seed, ""))
    found = {}
    for early in (False, True):
        run = holdwater.run(questions, model, samples=39, paraphrases=0, measure="answers", stop_early=early)
        (auroc,) = holdwater.statistics.auroc(run.scores, "answer_agreement")["auroc"].to_pylist()
        found[early] = run.stats["explanations"] / len(rows), pc.mean(run.scores["majority_correct"]).as_py(), auroc
    print("replies, the vote's accuracy, AUROC:", found)
    assert found[True][0] <= 7
    assert found[True][1] >= found[False][1] - 0.003


@pytest.fixture(scope="module")
def llama(data):
    return holdwater.score(data / "replies/llama31_8b_x5_long.jsonl", measure="trust")


def test_the_best_replies_are_as_accurate_as_the_vote(llama, tmp_path):
    kept, vote = holdwater.select(llama, tmp_path / "kept.jsonl"), pc.mean(llama.scores["majority_correct"]).as_py()
    print(kept, "the vote:", vote)
    assert kept.accuracy * kept.replies / kept.all_questions >= vote - 1e-9


def test_compare_agrees_with_scipy(data):
    runs = [holdwater.score(data / f"replies/{name}.jsonl", measure="stated") for name in ("qwen25_7b", "gpt_oss_120b")]
    found = holdwater.compare(*runs)
    a, b = (
        dict(zip(run.scores["question"].to_pylist(), run.scores["correct"].to_pylist(), strict=True)) for run in runs
    )
    gaps = [b[question] - a[question] for question in a.keys() & b.keys()]
    print(found.findings)
    row = found.table.to_pylist()[0]
    assert row["questions"] == len(gaps) > 1300
    assert row["p"] == pytest.approx(stats.binomtest(gaps.count(1), gaps.count(1) + gaps.count(-1)).pvalue)


def test_halves_of_one_models_samples_differ_one_time_in_twenty(llama):
    places = by_question({"id": id, "at": at} for at, id in enumerate(llama.explanations["id"].to_pylist()))
    marks, draw, differed = llama.explanations.select(["correct"]), random.Random(0), []
    for _ in range(400):
        drawn = np.array([[row["at"] for row in draw.sample(rows, 2)] for rows in places.values() if len(rows) > 1])
        (row,) = differences(marks, marks, Pairing(*drawn.T, "id"), ["correct"])
        differed.append(row["verdict"] in ("higher", "lower"))
    print("differences found:", np.mean(differed))
    assert 0.02 <= np.mean(differed) <= 0.08
