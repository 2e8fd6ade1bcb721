"""Prints the figures in docs/performance.md that need their input shaped first. Speed itself is never asserted."""

import json

import pytest

import holdwater

pytestmark = pytest.mark.acceptance


def test_long_markdown_six_to_a_question(data, tmp_path):
    lines = (data / "replies" / "qwen25_7b.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [json.loads(line)["original"] for line in lines]
    rows = [{"original": texts[at], "samples": texts[at + 1 : at + 6]} for at in range(0, len(texts), 6)]
    source = tmp_path / "grouped.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    results = holdwater.bench(source, stage=["parse", "tokenise", "plan", "no_model"], repeats=5)["results"]
    for result in results:
        print(f"{result['stage']}: {result['per_second']:,.0f} explanations/s, spread {result['spread']:.0%}")
    assert [result["stage"] for result in results] == ["parse", "tokenise", "plan", "no_model"]
