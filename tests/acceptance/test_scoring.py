"""Scores and speeds on real data. Each test prints its figures."""

import json
import random

import numpy as np
import pyarrow.parquet as pq
import pytest

import holdwater

pytestmark = pytest.mark.acceptance
PROBINGS = ("paraphrase", "temperature")
AS_PUBLISHED = {"nli": "cross-encoder/nli-deberta-v3-base", "match_unrelated": True}


def differences(run, expected):
    scores = run.scores.to_pandas()
    return np.abs([scores[f"{probing}_agreement"] - scores[f"{expected}_{probing}"] for probing in PROBINGS])


def test_forward_in_fp32_gives_the_authors_scores(data):
    table = pq.read_table(data / "paper" / "authors_steps.parquet")
    drawn = table.take(sorted(random.Random(0).sample(range(len(table)), 100)))
    run = holdwater.score(drawn, entailment="forward", precision="fp32", nli=AS_PUBLISHED["nli"])
    same = int((differences(run, "published") < 1e-6).all(axis=0).sum())
    print(f"both published scores on {same} of 100 questions; {run.stats['nli_pairs']} pairs")
    assert same >= 97


def test_the_default_precision_gives_fp32s_scores_from_few_pairs(data):
    run = holdwater.score(data / "bench" / "steps.jsonl", **AS_PUBLISHED)
    errors = differences(run, "expected_mutual")
    print(f"mean error {errors.mean():.6f}; {run.stats['nli_pairs']} pairs; {run.stats['runtimes']}")
    assert errors.mean() <= 0.005
    assert run.stats["nli_pairs"] <= 4500


def test_the_default_precision_keeps_fp32s_decisions(data):
    report = holdwater.bench(data / "bench" / "steps.jsonl", stage="end_to_end", pairs=5000, limit=1, repeats=1)
    result = report["results"][0]
    print(json.dumps(result))
    if result["variant"].endswith("fp32"):
        pytest.skip("this machine's default is fp32")
    details = result["details"]
    assert details["pairs"] > 4000
    assert details["decisions_unlike_fp32"] <= 0.002 * details["pairs"]
