"""Run folders and calibration files that earlier releases wrote."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import holdwater
from tests.released.jobs import CALIBRATED, FOLDERS, JOBS
from tests.released.stand_ins import Overlap

STATES = ("finished", "stopped")
stored_folders = pytest.mark.parametrize(
    ("release", "job"), [(release, job) for release, jobs in FOLDERS.items() for job in jobs], indirect=["release"]
)
# What a model wrote, and what no release reads differently in these inputs.
LASTING = {
    "scores": ["id", "kind", "question", "gold", "status", "answer", "correct", "answer_agreement", "confidence"],
    "explanations": ["id", "kind", "role", "position", "paraphrase", "text", "steps", "answer", "answer_forced"],
    "grades": ["dialogue", "position", "question", "answer"],
    "stability": ["image", "samples", "token_rank"],
    "importance": ["image", "label", "feature", "importance"],
    "rejects": ["place", "id"],
}
LASTING["scores"] += ["temperature_agreement", "faithfulness", "early_answers", "hinted_reply", "mistakes", "topic"]


def read_json(path):
    return json.loads(Path(path).read_text())


def stored_tables(folder):
    """Read without holdwater."""
    starts = sorted(path.stem for path in Path(folder, "shards").iterdir())
    return {
        name: pa.concat_tables(pq.ParquetFile(f"{folder}/{name}/{start}.parquet").read() for start in starts)
        for name in read_json(f"{folder}/manifest.json")["tables"]
    }


def lasting(name, stored):
    """Less the columns that a release stored with no value at all."""
    names = [each for each in LASTING.get(name, ()) if each in stored.column_names]
    return stored.select([each for each in names if stored[each].null_count < len(stored)])


def assert_holds(table, stored):
    for field in stored.schema:
        expected = stored[field.name].to_pylist()
        if pa.types.is_floating(field.type):
            expected = pytest.approx(expected, abs=1e-6)
        assert table[field.name].type == field.type, field.name
        assert table[field.name].to_pylist() == expected, field.name


def shard_files(folder):
    paths = [path for path in Path(folder).glob("*/*") if path.parent.name not in ("generated", ".work")]
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


@pytest.mark.parametrize("state", STATES)
@stored_folders
def test_a_folder_opens_whole(job, state):
    folder = f"{state}/{job}"
    run = holdwater.open_run(folder)
    for name, stored in stored_tables(folder).items():
        assert_holds(run.table(name), stored)
    assert run.manifest.items() >= read_json(f"{folder}/manifest.json").items()
    assert run.stats.items() >= read_json(f"{folder}/stats.json").items()
    assert run.stats["rows"] > 0
    assert run.stats["complete"] == (state == "finished")


@stored_folders
def test_a_finished_folder_stays_as_it_is(job, caplog):
    folder = f"finished/{job}"
    before = shard_files(folder), read_json(f"{folder}/manifest.json"), read_json(f"{folder}/stats.json")
    assert JOBS[job](folder).stats["complete"]
    assert (shard_files(folder), read_json(f"{folder}/manifest.json"), read_json(f"{folder}/stats.json")) == before
    assert "stays as it is" in caplog.text


@stored_folders
def test_an_unfinished_folder_ends_as_a_new_run_would(job, caplog):
    folder = f"stopped/{job}"
    run, fresh = JOBS[job](folder), JOBS[job]("fresh")
    assert run.stats["complete"] and "scores are made again" in caplog.text
    assert run.manifest["versions"]["holdwater"] == fresh.manifest["versions"]["holdwater"] != "0.1.0"
    for name, stored in stored_tables(f"finished/{job}").items():
        assert all(pq.read_schema(file) == fresh.table(name).schema for file in Path(folder, name).glob("*.parquet"))
        assert_holds(run.table(name), lasting(name, stored))
        if job.startswith("sc"):
            assert run.table(name) == fresh.table(name)
    caplog.clear()
    assert JOBS[job](folder).stats == run.stats and not caplog.text


def refuse(self, requests):
    raise AssertionError("the model was asked")


def test_generated_replies_are_not_generated_again(monkeypatch):
    monkeypatch.setattr("tests.released.stand_ins.Adder.generate", refuse)
    assert JOBS["run"]("stopped/run", limit=4).stats["rows"] == 4


def test_a_finished_folder_that_must_grow_keeps_its_replies():
    before = stored_tables("finished/run")["explanations"]
    after = JOBS["run"]("finished/run", limit=8).explanations
    assert len(after) > len(before) and after["text"][: len(before)].to_pylist() == before["text"].to_pylist()


def test_dialogues_are_graded_again_and_not_held_again(monkeypatch):
    monkeypatch.setattr("tests.released.stand_ins.Narrator.generate", refuse)
    assert JOBS["narrate"]("stopped/narrate").stats["complete"]


def test_another_command_is_refused_and_changes_nothing():
    before = shard_files("stopped/score")
    with pytest.raises(holdwater.RunFolderError, match="entailment was"):
        JOBS["score"]("stopped/score", entailment="soft")
    assert shard_files("stopped/score") == before


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("job", ["run", "score", "score_calibrated"])
def test_a_folder_is_scored_again(job, state):
    options = {"calibration": "calibrations/score.json"} if job == "score_calibrated" else {}
    again, stored = holdwater.score(f"{state}/{job}", nli=Overlap(), **options), stored_tables(f"finished/{job}")
    # The stopped `run` also holds a shard of generated text, which counts.
    rows = {"run": 8, "score": 3, "score_calibrated": 3}[job] if state == "stopped" else len(stored["scores"])
    assert_holds(again.scores, lasting("scores", stored["scores"][:rows]))
    explanations = stored["explanations"].filter(pc.is_in(stored["explanations"]["id"], again.scores["id"]))
    assert_holds(again.explanations, lasting("explanations", explanations))


def test_every_folder_is_reported(release):
    folders = [f"{state}/{job}" for state in STATES for job in FOLDERS[release]]
    report = holdwater.report(folders, "page")
    page = report.path.read_text()
    assert [folder for folder in folders if folder not in page] == []
    assert report.findings
    assert any(len(table) for table in report.tables.values())


@pytest.mark.parametrize(
    ("release", "job"), [(release, job) for release, jobs in CALIBRATED.items() for job in jobs], indirect=["release"]
)
def test_a_calibration_gives_the_same_confidences(job):
    run = JOBS[job](None, limit=12, calibration=f"calibrations/{job}.json")
    assert run.scores["confidence"].to_pylist() == pytest.approx(read_json("confidences.json")[job], abs=1e-6)


def test_a_calibration_applies_to_a_stored_run():
    run = holdwater.score("finished/run", nli=Overlap(), calibration="calibrations/run.json")
    assert run.scores["confidence"].to_pylist() == pytest.approx(read_json("confidences.json")["run"][:12], abs=1e-6)
