"""A run that takes a while, for other tests to kill: `python -m tests.runs.slow_job FOLDER [JSON options]`."""

import json
import os
import sys
import time
from pathlib import Path

import pyarrow as pa

import holdwater
from tests.stand_ins import HashedEntailment, questions

ROWS = questions(240)


class Slow(HashedEntailment):
    """Leaves its process id in a folder, as a sign that it is at work."""

    def __init__(self, signs):
        super().__init__()
        self.signs = signs

    def entail(self, premises, hypotheses):
        (Path(self.signs) / f"{os.getpid()}.pid").touch()
        time.sleep(0.004)
        return super().entail(premises, hypotheses)


class Steps(holdwater.Measure):
    name = "steps"
    columns = (holdwater.Column("step_count", pa.int32(), "steps", "of the original"),)

    def compute(self, shard):
        return {"step_count": [len(question.original.steps) for question in shard.questions]}


MEASURES = ["answers", "agreement", Steps()]


def unbroken():
    return holdwater.score(ROWS, nli=HashedEntailment(), shard_size=len(ROWS), measure=MEASURES)


if __name__ == "__main__":
    from holdwater.runs import local
    from tests.runs import slow_job

    local.ROWS_PER_HELPER = len(ROWS) // 4  # so that helpers are killed with their run
    folder, options = Path(sys.argv[1]), json.loads(sys.argv[2]) if sys.argv[2:] else {}
    holdwater.score(ROWS, folder, nli=slow_job.Slow(folder.parent), shard_size=2, measure=slow_job.MEASURES, **options)
