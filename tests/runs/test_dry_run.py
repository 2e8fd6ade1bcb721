import json

import pytest

import holdwater
from holdwater.scoring.settings import ScoringSettings
from tests.cli.command import MODEL_LIBRARIES
from tests.cli.command import holdwater as command
from tests.stand_ins import HashedEntailment, SeededGenerator, questions

LONG = [f"step {n}" for n in range(100)]


def test_score_counts_what_a_real_run_finds(tmp_path, capsys):
    words = {"kind": "tokens", "original": ["a", "b"], "samples": [["a"]]}
    rows = [*questions(5), words, {"original": 3}, {"original": LONG, "samples": [LONG] * 3}]
    dry = holdwater.score(rows, tmp_path / "out", nli="no/such-model", workers=2, dry_run=True, max_pairs=20_000)
    real = holdwater.score(rows, nli=HashedEntailment(), max_pairs=20_000)
    for name in ("questions", "explanations", "rejects", "questions_too_large"):
        assert dry.stats[name] == real.stats[name]
    assert dry.stats["steps"] == 5 * 5 + 3 + 400
    assert dry.stats["expected_pairs"] == 5 * ScoringSettings().expected_pairs(2, [1, 2])
    assert dry.rejects == real.rejects
    assert not list(tmp_path.iterdir())
    assert "7 questions, 21 explanations, 428 steps" in capsys.readouterr().out


def test_a_long_estimate_names_the_ways_out(capsys):
    def printed(count, **options):
        holdwater.score([{"original": LONG, "samples": [LONG]}] * count, dry_run=True, **options)
        return capsys.readouterr().out

    assert "--screen" not in printed(1)
    assert all(flag in printed(5) for flag in ("--screen", "--measure answers"))
    assert "No NLI pairs" in printed(5, measure="answers")


def test_limit_and_part_choose_the_rows(monkeypatch):
    monkeypatch.setattr("holdwater.runs.local.ROWS_PER_HELPER", 4)
    assert holdwater.score(questions(20), dry_run=True, limit=11, part="1/2", shard_size=3).stats["questions"] == 5
    assert holdwater.score(questions(2), dry_run=True, part="1/2").stats["questions"] == 0


@pytest.mark.parametrize(
    "options", [{"paraphrases": 0}, {"paraphrases": 2, "kind": ["cot", "tokens"], "weighted": True}]
)
def test_run_counts_the_requests_that_a_real_run_makes(options):
    rows = [{"question": "Why?", "paraphrases": ["How so?", "What for?", "Whence?"][:n]} for n in (1, 3)]
    model = SeededGenerator()
    dry = holdwater.run(rows, model, dry_run=True, **options)
    assert not model.requests
    real = holdwater.run(rows, model, nli=HashedEntailment(), **options)
    assert (dry.stats["requests"], dry.stats["explanations"]) == (len(model.requests), real.stats["explanations"])


def test_the_commands_need_no_folder_and_no_model_library(tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"question": "Why?", "original": "One.", "samples": ["Two."]}))
    options = {"without": MODEL_LIBRARIES, "cwd": tmp_path}
    asked = command("run", "in.jsonl", "--model", "no/such-model", "--faithfulness", "--dry-run", **options)
    assert "32 requests: 16 for explanations, 10 to write paraphrases and about 6 for faithfulness" in asked.stdout
    assert "writes up to about 8,960" in asked.stdout
    assert "2 explanations" in command("score", "in.jsonl", "--dry-run", **options).stdout
    refused = command("score", "in.jsonl", **options)
    assert (refused.returncode, "--output" in refused.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]
