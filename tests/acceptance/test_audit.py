"""The figures of docs/audit.md, which it prints.

Questions are halved by a hash of their text. The factors are fitted on one half, and the figures come from the other.
"""

import json
import math
from collections import Counter
from hashlib import sha256
from itertools import chain
from statistics import fmean

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import holdwater
from holdwater.scoring.measures.audit import FITTED
from holdwater.scoring.measures.audit.signs import find_signs

pytestmark = pytest.mark.acceptance
ARITHMETIC = ("gsm8k", "svamp", "asdiv")


@pytest.fixture(scope="module")
def sets(data):
    """Each has a row for each question, with its replies as `samples`, the original first."""

    def lines(name):
        return [json.loads(line) for line in (data / "replies" / name).read_text(encoding="utf-8").splitlines()]

    def grouped(replies):
        rows = {}
        for reply in replies:
            row = rows.setdefault(reply["id"], {"question": reply["question"], "gold": reply["gold"], "samples": []})
            row["samples"].append({"text": reply.get("text") or reply["original"], "logprobs": reply.get("logprobs")})
        return list(rows.values())

    chains = pq.read_table(data / "paper/replies.parquet", filters=[("kind", "=", "cot")]).to_pylist()

    def paper(datasets, model="", probes=("samples", "paraphrased")):
        rows = [row for row in chains if row["dataset"] in datasets and row["model"].startswith(model)]
        return grouped(
            row | {"text": text} for row in rows for text in chain([row["original"]], *(row[kind] for kind in probes))
        )

    return {
        "Llama": grouped(lines("llama31_8b_x5_long.jsonl")),
        "Qwen": grouped(lines("qwen25_7b.jsonl")),
        "GPT-3.5": paper(ARITHMETIC, "gpt"),
        "InstructGPT": paper(ARITHMETIC, "text"),
        "gpt-oss": grouped(lines("gpt_oss_120b.jsonl")),
        "SVAMP": grouped(pq.read_table(data / "replies/llama31_8b_logprobs.parquet").to_pylist()),
        "arithmetic, paraphrases": paper(ARITHMETIC, probes=["paraphrased"]),
        "arithmetic, samples": paper(ARITHMETIC, probes=["samples"]),
        "yes or no": paper(("strategyqa", "sports")),
    }


def scored(rows, held_out=True):
    half = [row for row in rows if sha256(row["question"].encode()).digest()[0] % 2 == held_out]
    return holdwater.score(half, measure=["audit", "trust"])


def audited(run):
    return run.explanations.filter(pc.field("soundness").is_valid() & pc.field("answer").is_valid()).to_pylist()


WRITERS = ("Llama", "Qwen", "GPT-3.5", "InstructGPT", "gpt-oss", "SVAMP")


def test_the_factors_are_those_that_the_fitting_half_gives(sets):
    """A logistic regression with a level for each set. A question's n replies weigh √n in all."""
    features, correct, weights = [], [], []
    for name in WRITERS:
        run = scored(sets[name], held_out=False)
        questions = dict(zip(run.scores["id"].to_pylist(), run.scores["question"].to_pylist(), strict=True))
        sizes = Counter(run.explanations["id"].to_pylist())
        for reply in audited(run):
            signs = Counter(sign.kind for sign in find_signs(questions[reply["id"]], reply["steps"], reply["answer"]))
            counts = [sum(1 / n for n in range(1, signs[kind] + 1)) for kind in FITTED]
            features.append(counts + [10 * (name == other) for other in WRITERS])
            correct.append(reply["correct"])
            weights.append(sizes[reply["id"]] ** -0.5)
    found = LogisticRegression(max_iter=1000, tol=1e-7).fit(features, correct, weights).coef_[0]
    factors = {kind: round(math.exp(each), 2) for kind, each in zip(FITTED, found, strict=False)}
    print(factors)
    assert factors == pytest.approx(FITTED, rel=0.2)


def test_soundness_tells_right_replies_from_wrong(sets):
    found = {}
    for name in WRITERS:
        replies = audited(scored(sets[name]))
        correct = np.array([each["correct"] for each in replies])
        found[name] = roc_auc_score(correct, [each["soundness"] for each in replies])
        brevity = roc_auc_score(correct, [-sum(map(len, each["steps"])) for each in replies])
        noted = np.array([bool(each["audit_notes"]) for each in replies])
        print(
            f"{name}: AUROC {found[name]:.3f}, brevity {brevity:.3f}, of {len(replies):,} with {sum(~correct)} wrong;",
            f"a note on {noted[correct].mean():.0%} of the right and {noted[~correct].mean():.0%} of the wrong",
        )
    assert fmean(found[name] for name in WRITERS[:3]) >= 0.70


@pytest.mark.parametrize(
    ("name", "lead"),
    [("Llama", 0.05), ("arithmetic, paraphrases", 0.05), ("arithmetic, samples", 0), ("SVAMP", 0), ("yes or no", 0)],
)
def test_trust_leads_agreement_with_one_probe(sets, name, lead):
    """Each probe takes its turn. Where replies have log-probabilities, they break agreement's ties."""
    scores = scored(
        row | {"samples": [row["samples"][0], each]} for row in sets[name] for each in row["samples"][1:]
    ).scores
    rows = scores.filter(pc.field("answer").is_valid() & pc.field("answer_agreement").is_valid()).to_pylist()
    correct = [row["correct"] for row in rows]
    trust = roc_auc_score(correct, [row["trust"] for row in rows])
    agreement = roc_auc_score(correct, [row["answer_agreement"] + (row["logprob"] or 0) / 1e6 for row in rows])
    print(f"{name}: trust {trust:.3f}, agreement {agreement:.3f}, of {len(rows)}")
    assert trust >= agreement + lead


def test_the_best_of_five_beats_the_vote(sets, tmp_path):
    run = scored(sets["Llama"])
    best = holdwater.select(run, tmp_path / "best.parquet", threshold=0, keep="best")
    right = pc.sum(pq.read_table(best.path)["correct"]).as_py() / len(run.scores)
    vote = pc.mean(run.scores["majority_correct"]).as_py()
    print(f"of {len(run.scores)}: the best {right:.1%}, the vote {vote:.1%}")
    assert right >= vote + 0.02
