import json

import pytest

import holdwater


def test_both_ways_are_timed_and_judged_by_the_inputs_labels(tmp_path):
    pytest.importorskip("sentence_transformers")
    row = {
        "id": 7,
        "original": ["Let me see.", "Two dogs run.", "The shop is open."],
        "samples": ["Two dogs are running. The shop is closed."],
        "published_steps": ["accurate", "accurate", "major_inaccurate"],
    }
    (path := tmp_path / "replies.jsonl").write_text(json.dumps(row))
    options = {"nli": "cross-encoder/nli-MiniLM2-L6-H768", "stage": "consistency", "peers": True, "repeats": 1}
    ours, peer = holdwater.bench(path, **options)["results"]
    assert ours["details"]["step_auroc"] == peer["details"]["step_auroc"] == 1
    assert peer["details"]["ours_is_faster_by"] == ours["per_second"] / peer["per_second"]
