"""Run folders and calibration files that commit ce688ba wrote. Later versions may add columns to new runs only."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import holdwater
from tests.released.jobs import CALIBRATED, JOBS
from tests.released.stand_ins import Overlap

STATES = ("finished", "stopped")


def read_json(path):
    return json.loads(Path(path).read_text())


def stored_tables(folder):
    """Read without holdwater."""
    starts = sorted(path.stem for path in Path(folder, "shards").iterdir())
    return {
        name: pa.concat_tables(pq.ParquetFile(f"{folder}/{name}/{start}.parquet").read() for start in starts)
        for name in read_json(f"{folder}/manifest.json")["tables"]
    }


def without_messages(table):
    """A problem's message now gives the signed effect. Its kind and its place are as they were."""
    if "problems" not in table.column_names:
        return table
    problems = [[each | {"message": None} for each in row] for row in table["problems"].to_pylist()]
    at = table.column_names.index("problems")
    return table.set_column(at, "problems", pa.array(problems, table["problems"].type))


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
@pytest.mark.parametrize("job", JOBS)
def test_a_folder_opens_whole(job, state):
    folder = f"{state}/{job}"
    run = holdwater.open_run(folder)
    for name, stored in stored_tables(folder).items():
        assert_holds(run.table(name), stored)
    assert run.manifest.items() >= read_json(f"{folder}/manifest.json").items()
    assert run.stats.items() >= read_json(f"{folder}/stats.json").items()
    assert run.stats["rows"] > 0
    assert run.stats["complete"] == (state == "finished")


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("job", JOBS)
def test_a_folder_resumes_with_its_own_columns_and_leaves_finished_shards_alone(job, state):
    folder, expected = f"{state}/{job}", stored_tables(f"finished/{job}")
    before = shard_files(folder)
    run = JOBS[job](folder)
    assert run.stats["complete"]
    assert shard_files(folder).items() >= before.items()
    assert run.manifest["tables"] == list(expected)
    for name, stored in expected.items():
        assert_holds(without_messages(run.table(name)), without_messages(stored))
        for file in Path(folder, name).glob("*.parquet"):
            assert pq.read_schema(file) == stored.schema, file


def test_text_that_was_generated_before_the_stop_is_not_generated_again(monkeypatch):
    def refuse(self, requests):
        raise AssertionError("the model was asked")

    monkeypatch.setattr("tests.released.stand_ins.Adder.generate", refuse)
    assert JOBS["run"]("stopped/run", limit=4).stats["rows"] == 4


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("job", ["run", "score", "score_calibrated"])
def test_a_folder_is_scored_again(job, state):
    options = {"calibration": "calibrations/score.json"} if job == "score_calibrated" else {}
    again, stored = holdwater.score(f"{state}/{job}", nli=Overlap(), **options), stored_tables(f"finished/{job}")
    # The stopped `run` also holds a shard of generated text, which counts.
    rows = {"run": 8, "score": 3, "score_calibrated": 3}[job] if state == "stopped" else len(stored["scores"])
    assert_holds(again.scores, stored["scores"][:rows])
    explanations = stored["explanations"]
    assert_holds(again.explanations, explanations.filter(pc.is_in(explanations["id"], again.scores["id"])))


def test_every_folder_is_reported():
    folders = [f"{state}/{job}" for state in STATES for job in JOBS]
    report = holdwater.report(folders, "page")
    page = report.path.read_text()
    assert [folder for folder in folders if folder not in page] == []
    assert report.findings
    assert any(len(table) for table in report.tables.values())


@pytest.mark.parametrize("job", CALIBRATED)
def test_a_calibration_gives_the_same_confidences(job):
    run = CALIBRATED[job](None, limit=12, calibration=f"calibrations/{job}.json")
    assert run.scores["confidence"].to_pylist() == pytest.approx(read_json("confidences.json")[job], abs=1e-6)


def test_a_calibration_applies_to_a_stored_run():
    run = holdwater.score("finished/run", nli=Overlap(), calibration="calibrations/run.json")
    assert run.scores["confidence"].to_pylist() == pytest.approx(read_json("confidences.json")["run"][:12], abs=1e-6)
