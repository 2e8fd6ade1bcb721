"""The figures of docs/grounding.md, which it prints. Rows are halved by a hash of their id."""

from hashlib import sha256
from statistics import correlation, fmean

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import holdwater
from holdwater.engine.devices import cpu_features
from holdwater.engine.entailment.settings import DEFAULT_NLI
from holdwater.replies.terms import terms
from tests.acceptance.test_fused_margins import emulated

pytestmark = pytest.mark.acceptance
SETS = {"consistency": "biographies", "grounding": "summaries"}


def unseen_half(data, measure):
    rows = pq.read_table(data / "judged" / f"{SETS[measure]}.parquet").to_pylist()
    return [row | {"samples": row.get("samples", [])[:5]} for row in rows if sha256(row["id"].encode()).digest()[0] % 2]


def word_overlap(row, measure):
    """The baseline: the share of each step's words that the source has, averaged over the samples."""
    sources = row["samples"] if measure == "consistency" else [row["context"]]
    known = [set(terms(source if isinstance(source, str) else " ".join(source))) for source in sources]
    steps = [set(terms(step)) for step in row["original"]]
    return [fmean(len(step & source) / max(len(step), 1) for source in known) for step in steps]


def quality(rows, scores):
    """The steps' AUROC, and how a reply's mean follows its share of sound steps. A null step counts as 0.5."""
    sound = [[label in (True, "accurate") for label in row["published_steps"]] for row in rows]
    filled = [[0.5 if each is None else each for each in steps] for steps in scores]
    auroc = roc_auc_score(np.concatenate(sound), np.concatenate(filled))
    return auroc, correlation(list(map(fmean, sound)), list(map(fmean, filled)))


def step_scores(rows, measure, **options):
    given = [{name: row[name] for name in ("id", "original", "samples", "context") if row.get(name)} for row in rows]
    return holdwater.score(given, measure=measure, **options).scores[f"step_{measure}"].to_pylist()


@pytest.mark.parametrize(("measure", "least_auroc", "least_r"), [("consistency", 0.80, 0.74), ("grounding", 0.84, 0)])
def test_unsound_steps_score_lower(data, measure, least_auroc, least_r):
    rows = unseen_half(data, measure)
    scores = step_scores(rows, measure)
    (auroc, r), baseline = quality(rows, scores), quality(rows, [word_overlap(row, measure) for row in rows])
    nulls = sum(steps.count(None) for steps in scores)
    print(f"{measure}: {len(rows)} replies, {sum(map(len, scores))} steps, {nulls} null")
    print(f"AUROC {auroc:.3f}, r {r:.3f}; shared words: AUROC {baseline[0]:.3f}, r {baseline[1]:.3f}")
    assert auroc >= least_auroc and r >= least_r and auroc > baseline[0]


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_coarse_precision_hardly_moves_the_scores(data, monkeypatch, precision):
    """fp16 is emulated."""
    if precision == "int8" and "avx512vnni" not in cpu_features():
        pytest.skip("this CPU has no int8")
    rows = unseen_half(data, "grounding")
    exact = step_scores(rows, "grounding", device="cpu", precision="fp32")
    model, _ = emulated(DEFAULT_NLI, "cuda" if precision == "fp16" else "cpu", precision)
    monkeypatch.setattr("holdwater.engine.entailment.loading.load_nli", lambda *_: model)
    coarse = step_scores(rows, "grounding")
    moved = np.abs(np.concatenate(exact, dtype=float) - np.concatenate(coarse, dtype=float))
    aurocs = quality(rows, exact)[0], quality(rows, coarse)[0]
    print(f"{precision}: a step moves by {np.nanmean(moved):.4f}, at most {np.nanmax(moved):.4f}; AUROCs {aurocs}")
    assert 0 < np.nanmean(moved) < 0.02 and aurocs[1] == pytest.approx(aurocs[0], abs=0.01)


def test_what_consistency_adds_to_agreement_on_yes_or_no_chains(data):
    """It breaks agreement's ties, so nothing is fitted."""
    closed = [("kind", "=", "cot"), ("dataset", "in", ["strategyqa", "sports"])]
    rows = pq.read_table(data / "paper/replies.parquet", filters=closed).drop_columns("paraphrased")
    scores = holdwater.score(rows, measure=["answers", "consistency"]).scores.to_pylist()
    sets = {}
    for row in scores:
        if None not in (row["answer"], row["answer_agreement"], row["consistency"]):
            both = row["answer_agreement"] + row["consistency"] / 1000
            values = row["correct"], row["answer_agreement"], row["consistency"], both
            sets.setdefault((row["dataset"], row["model"]), []).append(values)
    found = []
    for name, values in sets.items():
        correct, *columns = zip(*values, strict=True)
        found.append([roc_auc_score(correct, each) for each in columns])
        print(name, len(correct), "agreement, consistency, both:", np.round(found[-1], 3))
    agreement, consistency, both = np.mean(found, axis=0)
    print(f"means: agreement {agreement:.3f}, consistency {consistency:.3f}, both {both:.3f}")
    assert len(sets) == 4 and both > 0.5
