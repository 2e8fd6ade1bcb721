"""A later release's new measure, column and wording leave the stored folders and calibrations as they were."""

import pyarrow as pa
import pytest

from holdwater import Column, Measure
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.probing import wording
from tests.released import test_folders
from tests.released.jobs import JOBS


class Later(Measure):
    name = "later"
    columns = (Column("later", pa.float64(), "later", "new in a later release"),)

    def __init__(self):
        self.prompts, self.settings = {"later": wording.Prompt("Again: {question}")}, {"version": 2}

    def compute(self, shard):
        return {"later": [0.5] * len(shard.rows)}


@pytest.fixture
def add_measure(monkeypatch):
    def add():
        MEASURES.append(Later())
        monkeypatch.setitem(wording.PROMPTS, "another", wording.Prompt("{question}?"))
        monkeypatch.setitem(wording.TASKS, "another", "Solve it.")

    yield add
    MEASURES.pop()


@pytest.mark.parametrize("job", ["run", "score_calibrated"])
def test_the_first_releases_folders_still_work(add_measure, job):
    add_measure()
    test_folders.test_a_folder_is_scored_again(job, "stopped")
    test_folders.test_a_folder_resumes_with_its_own_columns_and_leaves_finished_shards_alone(job, "stopped")
    test_folders.test_a_calibration_gives_the_same_confidences(job.partition("_")[0])
    assert "later" in JOBS[job](None).scores.column_names


def test_todays_folders_resume_with_their_own_columns(add_measure):
    before = JOBS["run"]("today", limit=2).scores.schema
    add_measure()
    run = JOBS["run"]("today")
    assert (run.scores.schema, run.stats["rows"], run.stats["complete"]) == (before, 6, True)
