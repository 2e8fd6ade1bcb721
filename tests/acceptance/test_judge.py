"""A real model judges annotated chains. It prints its figures."""

import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import holdwater

pytestmark = pytest.mark.acceptance


def test_a_small_model_gives_a_verdict_on_every_step(data, tmp_path):
    chains = pq.read_table(data / "judged/first_wrong_step_strong.parquet").drop_columns("samples").to_pylist()[::10]
    options = {"measure": ["judge", "audit"], "model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "shard_size": 4}
    rows = holdwater.score(chains, tmp_path, **options).scores.to_pylist()
    # The annotators stop at the first wrong step.
    steps = [
        (at != row["published_step"], judged)
        for row in rows
        for at, judged in enumerate(row["judged_steps"])
        if at <= row["published_step"] or row["published_step"] < 0
    ]
    assert None not in (judged for _, judged in steps)
    print(f"{len(steps)} steps: AUROC {roc_auc_score(*zip(*steps, strict=True)):.3f}")
    for name in ("judged", "soundness"):
        answers = [(row["published_correct"], row[name]) for row in rows if row[name] is not None]
        print(f"{len(answers)} answers by {name}: AUROC {roc_auc_score(*zip(*answers, strict=True)):.3f}")
