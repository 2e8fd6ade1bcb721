import json
import os
import signal
import subprocess

import pytest

import holdwater as library
from holdwater.cli.main import app
from tests.cli.command import MODEL_LIBRARIES, command, holdwater
from tests.dialogue.tables import CROSSWALK
from tests.runs.test_kill import wait_until

WORDS = {"kind": "tokens", "original": ["a", "b", "c"], "samples": [["a", "c", "b"]]}


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_help_loads_no_model_library():
    result = holdwater("--help", without=(*MODEL_LIBRARIES, "duckdb", "ray", "scipy", "sklearn", "matplotlib"))
    assert result.returncode == 0, result.stderr
    assert "score" in result.stdout


def test_every_command_has_a_python_twin():
    names = {each.name or each.callback.__name__ for each in app.registered_commands}
    assert {"score", "run", "bench", "fetch"} <= names <= set(library.__all__)
    assert all(callable(getattr(library, name)) for name in names)


def test_an_unknown_keyword_is_an_error():
    with pytest.raises(library.SettingsError, match="unknown option 'entailmnt'; did you mean 'entailment'"):
        library.score([WORDS], entailmnt="soft")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("score missing.jsonl", "missing.jsonl"),
        pytest.param("score " + "x" * 300, "name too long", id="a path that the system refuses"),
        ("score questions.jsonl", "original"),
        ("run chains.jsonl --model m", "question"),
        ("score chains.jsonl --nli not/a/model", "--nli not/a/model"),
        ("run questions.jsonl --model some/model --models .", "holdwater fetch --model some/model"),
        ("score chains.jsonl --backend onnx --precision int8", "--backend torch"),
        ("score chains.jsonl --entailment both", "mutual, forward, soft"),
        ("score chains.jsonl --part 2/2", "counts from 0"),
        ("score chains.jsonl --column text", "NAME=VALUE"),
        ("score chains.jsonl --limit many", "--limit"),
        ("run questions.jsonl --model m --engine transformers --quantization fp8", "--quantization"),
    ],
)
def test_a_mistake_is_one_line_before_any_model_library_loads(tmp_path, arguments, cause):
    write(tmp_path / "questions.jsonl", {"question": "Why?"})
    write(tmp_path / "chains.jsonl", {"original": "One.", "samples": ["Two."]})
    result = holdwater(*arguments.split(), "-o", "out", without=MODEL_LIBRARIES, cwd=tmp_path)
    assert result.returncode in (1, 2)
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_the_summary_shows_scores_rejects_and_the_profile(tmp_path):
    source = write(tmp_path / "words.jsonl", WORDS | {"question": "[red]\x1b[2J?"}, {"original": 5})
    result = holdwater("score", source, "-o", tmp_path / "out", "--profile", without=("torch", "transformers"))
    assert result.returncode == 0, result.stderr
    for expected in ("[red]\ufffd[2J?", "0.33", "1 question, 2 explanations, 0 NLI pairs", "line 2", "token_rank"):
        assert expected in result.stdout


@pytest.mark.parametrize("job", [["score"], ["grade", "--table", CROSSWALK]], ids=["score", "grade"])
def test_a_job_that_rejects_every_row_fails(tmp_path, job):
    write(tmp_path / "rows.jsonl", *[{"original": 5, "question": "Why?", "answer": {"not": "text"}}] * 2)
    result = holdwater(*job, "rows.jsonl", "-o", "out", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("error: every input row was rejected")
    assert len(library.open_run(tmp_path / "out").rejects) == 2


def test_the_summary_survives_a_log_that_is_not_utf8(tmp_path):
    source = write(tmp_path / "words.jsonl", WORDS | {"question": "Why 為?"})
    result = holdwater("score", source, "-o", tmp_path / "out", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0, result.stderr
    assert "Why ??" in result.stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_cleanly(tmp_path, stop):
    source = write(tmp_path / "words.jsonl", *[WORDS] * 500)
    job = subprocess.Popen(
        command("score", source, "-o", tmp_path / "out", "--shard-size", 1), stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: any(tmp_path.glob("out/shards/*")))
    job.send_signal(stop)
    assert job.communicate()[1].splitlines() == ["Stopped. Finished shards are kept, and the same command continues."]
    assert job.returncode == 128 + stop
    assert 0 < len(library.open_run(tmp_path / "out").scores) < 500


def test_a_damaged_table_is_one_line(tmp_path):
    source = write(tmp_path / "words.jsonl", {"kind": "tokens", "original": ["a"], "samples": [["a"]]})
    library.score(source, tmp_path / "run")
    next((tmp_path / "run/scores").iterdir()).write_bytes(b"not what was written")
    result = holdwater("score", source, "-o", tmp_path / "run")
    assert result.returncode == 0
    assert result.stderr.count("is missing or damaged") == 1
    assert len(library.open_run(tmp_path / "run").scores) == 1
