"""What `--screen` saves and loses on real replies. Each test prints its figures."""

import json
import random
import time

import numpy as np
import pyarrow.parquet as pq
import pytest

import holdwater
from holdwater.runs.counts import findings
from holdwater.scoring.settings import ScoringSettings
from tests.acceptance.test_scoring import PROBINGS
from tests.stand_ins import HashedEntailment

pytestmark = pytest.mark.acceptance
FITTED_ON = 50  # the first of the shuffled questions


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def shuffled_questions(data):
    """Less those of the benchmark, whichever model answered them."""
    seen = {tuple(row["id"].split("/")[::2]) for row in read_lines(data / "bench" / "steps.jsonl")}
    rows = pq.read_table(data / "paper" / "replies.parquet").to_pylist()
    rows = [row for row in rows if row["kind"] == "cot" and tuple(row["id"].split("/")[::2]) not in seen]
    random.Random(0).shuffle(rows)
    return rows


def unseen_questions(data, source):
    if source == "paper":
        return shuffled_questions(data)[FITTED_ON : FITTED_ON + 100]
    ids = {f"temp_{number}" for number in range(1000, 1100)}
    return [row for row in read_lines(data / "replies" / "llama31_8b_x5_long.jsonl") if row["id"] in ids]


@pytest.mark.parametrize(("source", "mode"), [("paper", "mutual"), ("paper", "forward"), ("llama", "mutual")])
def test_questions_that_it_was_not_fitted_on(data, source, mode):
    rows = unseen_questions(data, source)
    exact, screened = (holdwater.score(rows, entailment=mode, screen=screen) for screen in (False, True))
    ours, theirs = (run.scores.to_pandas()[[f"{each}_agreement" for each in PROBINGS]] for run in (screened, exact))
    change, fewer = np.nanmean(np.abs(ours - theirs)), exact.stats["nli_tokens"] / screened.stats["nli_tokens"]
    print(f"{source}, {mode}: {fewer:.2f} times fewer tokens; mean change {change:.4f}", *findings(screened))
    assert fewer > 1
    if mode == "mutual":
        assert fewer >= 2
        assert change <= 0.015


@pytest.mark.parametrize("mode", ["mutual", "forward", "soft"])
def test_thinking_traces_take_few_pairs_for_each_step(data, mode):
    rows = read_lines(data / "replies" / "r1_distill_aime.jsonl")
    traces = [row["original"] for row in rows if "</think>" in row["original"]]
    rates = []
    for at, trace in enumerate(traces):
        row = {"original": trace, "samples": (traces * 2)[at + 1 : at + 5]}
        run = holdwater.score([row], nli=HashedEntailment(4), entailment=mode, screen=True, score_text="thinking")
        assert run.scores["status"].to_pylist() == ["ok"]
        rates.append(run.stats["nli_pairs"] / sum(map(len, run.explanations["steps"].to_pylist())))
    print(f"{mode}: at most {max(rates):.2f} pairs for each step")
    assert max(rates) <= 4


def test_ten_times_the_steps(data):
    rows, settings = read_lines(data / "replies" / "r1_distill_aime.jsonl"), ScoringSettings(score_text="thinking")
    steps = [step for row in rows for step in settings.read(row["original"], "cot", None).steps]
    seconds, pairs = {}, {}
    for count in (500, 5000) * 2:
        probes = [[f"Thus {step}" for step in steps[:count]], steps[count // 2 :][:count]]
        start = time.process_time()
        run = holdwater.score([{"original": steps[:count], "samples": probes}], nli=HashedEntailment(4), screen=True)
        seconds[count], pairs[count] = time.process_time() - start, run.stats["nli_pairs"]
    print(f"{seconds[5000] / seconds[500]:.1f} times the CPU time, {pairs[5000] / pairs[500]:.1f} times the pairs")
    assert pairs[5000] <= 15 * pairs[500]
