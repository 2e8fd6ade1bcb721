"""What --stop-early, select, the gate, the reward and compare are worth on real replies."""

import json
import time

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scipy import stats

import holdwater
from holdwater.analysis.calibration.fit import calibrate_kind
from holdwater.analysis.ranking import sweep
from holdwater.api.calibrate import _labelled
from holdwater.runs.comparing import Side, compare_sides, side_of
from holdwater.scoring.probing.question import Question
from tests.scoring.probing.scripted import Scripted

pytestmark = pytest.mark.acceptance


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


MEASURES = ["trust", "audit"]


@pytest.fixture(scope="module")
def llama(data):
    return holdwater.score(data / "replies/llama31_8b_x5_long.jsonl", measure=MEASURES)


def test_selections_are_more_accurate_than_the_vote(llama, tmp_path):
    vote = pc.mean(llama.scores["majority_correct"]).as_py()
    every, agreed, pairs = (
        holdwater.select(llama, tmp_path / f"{n}.jsonl", **options)
        for n, options in enumerate([{"threshold": 0, "keep": "best"}, {}, {"pairs": True}])
    )
    print(every, agreed, pairs, f"the vote: {vote}", sep="\n")
    assert agreed.accuracy > every.accuracy >= vote
    assert pairs.accuracy > 4 * pairs.rejected_accuracy


@pytest.mark.parametrize("replies", ["llama31_8b_x5_long.jsonl", "llama31_8b_logprobs.parquet"])
@pytest.mark.parametrize("error_rate", [0.1, 0.2])
def test_the_gate_seldom_errs_more_than_asked_on_new_questions(data, replies, error_rate):
    """Half of the questions are labelled, and the others are new."""
    labelled, evidence = _labelled(holdwater.score(data / "replies" / replies, measure=MEASURES))
    correct, questions = labelled["correct"].to_numpy(), labelled["question"].to_numpy()
    usable, outcomes = evidence.answered & ~np.isnan(evidence.found["answer_agreement"]), []
    for seed in range(500):
        is_new = (np.random.default_rng([seed, 1]).permutation(questions.max() + 1) % 2 == 1)[questions]
        known, new = usable & ~is_new, evidence.take(is_new)
        model, *_ = calibrate_kind(evidence.take(known), correct[known], questions[known], error_rate, seed)
        confidence = model.predict(evidence.found)
        # The baseline is the lowest threshold whose error on the labels is within the rate.
        thresholds = np.unique(confidence[known])
        kept, _, wrong = sweep(confidence[known], correct[known], thresholds)
        lowest = thresholds[wrong <= error_rate * kept].min(initial=np.inf)
        for accepted in (model.gate.accepts(confidence[is_new], new), (usable & (confidence >= lowest))[is_new]):
            outcomes.append([accepted.mean(), np.sum(~correct[is_new][accepted]) > error_rate * accepted.sum()])
    (share, exceeded), baseline = np.mean(np.reshape(outcomes, (-1, 2, 2)), axis=0)
    print(f"{replies} at {error_rate}: accepts {share:.1%}, over the rate in {exceeded:.1%}; the baseline: {baseline}")
    assert exceeded <= 0.05 and share > 0


def test_a_warm_reward_gives_what_a_new_one_does(data):
    """It prints the CPU time of each call, on 8 prompts of 16 replies that it has not seen."""
    rows = list(map(json.loads, (data / "replies/qwen25_7b.jsonl").read_text().splitlines()))
    warm, seconds = holdwater.Reward(), []
    for start in range(0, 1280, 128):
        prompts = [rows[start + at // 16 * 16]["question"] for at in range(128)]
        completions, before = [row["original"] for row in rows[start : start + 128]], time.process_time()
        rewards = warm(prompts, completions)
        seconds.append(time.process_time() - before)
    print("seconds:", np.round(seconds, 3))
    assert rewards == holdwater.Reward()(prompts, completions) and max(rewards) > 0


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


def test_halves_of_one_models_samples_seldom_differ_in_anything(data):
    """Each question's 40 replies make eight fives. A try draws two of them for each question."""
    rows, draw = pq.read_table(data / "replies/codex_dates_x40.parquet").to_pylist(), np.random.default_rng(0)
    fives = []
    for row in rows:
        replies = row["samples"]
        for at, five in enumerate(np.array_split(draw.permutation(len(replies)), 8)):
            about = {"id": f"{row['id']} {at}", "question": row["question"], "gold": row["gold"]}
            fives.append(about | {"samples": [replies[each] for each in five]})
    scores, labels = side_of(holdwater.score(fives, measure=[*MEASURES, "stated"]))
    differed = []
    for _ in range(1000):
        drawn = draw.permuted(np.arange(len(fives)).reshape(-1, 8), axis=1)
        table = compare_sides({name: Side(scores.take(drawn[:, at]), labels) for at, name in enumerate("ab")}).table
        verdicts = table["verdict"].to_pylist()
        differed.append(["higher" in verdicts or "lower" in verdicts, pc.min(table["p"]).as_py() < 0.05])
    print(len(table), "tests of", table["questions"][0], "questions; corrected and not:", np.mean(differed, axis=0))
    assert len(table) >= 5 and np.mean(differed, axis=0)[0] <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 1000)
