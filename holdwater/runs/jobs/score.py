"""`score`: saved explanations in, scores out."""

from dataclasses import asdict
from functools import partial
from typing import Any

import pyarrow as pa

from holdwater.engine.entailment.plan import NliPlan, plan_nli
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter
from holdwater.runs.execute import execute
from holdwater.runs.inputs import open_replies
from holdwater.runs.job import Prepare, Work
from holdwater.runs.jobs.calibrate import open_calibration
from holdwater.runs.jobs.on_demand import OnDemand
from holdwater.runs.result import Run
from holdwater.runs.settings import FilePath, RunSettings, TableSettings, sort_options
from holdwater.runs.stored_replies import open_stored_replies, require_apart, run_folder_in
from holdwater.scoring.calibration.model import CalibrationFile, CalibrationSettings
from holdwater.scoring.settings import LIMITS, ScoringSettings
from holdwater.scoring.shard import finish, prepare
from holdwater.scoring.tabulate import output_schemas

SCORE_SETTINGS = (ScoringSettings, NliSettings, CalibrationSettings, TableSettings, RunSettings)


def score(source: Any, output: FilePath | None = None, **options: Any) -> Run:
    """Scores saved explanations.

    `source` is a file, folder or glob, a list of those, a run folder, a list of dicts, an Arrow table or a DataFrame.
    With no `output` folder the result stays in memory. The keywords are the flags of `holdwater score`.
    """
    scoring, nli, calibrated, tables, running = sort_options(options, *SCORE_SETTINGS)
    require_apart(source, output)
    if folder := run_folder_in(source):
        opened = open_stored_replies(folder, scoring, tables)
    else:
        opened = open_replies(source, column=tables.column, per_file=tables.per_file, output=output)
    with opened as rows:
        plan = plan_nli(nli, ModelStore.for_job(running.models)) if rows.compares_chains else None
        job = ScoreJob(rows.schema, scoring, nli, plan)
        if calibrated.calibration is not None:
            made_by = folder.manifest() if folder else None
            job.calibrate(open_calibration(calibrated.calibration, job.settings, job.models, made_by))
        return execute(job, rows, output, running, nli.device)


class ScoreJob:
    name = "score"

    def __init__(self, rows: pa.Schema, scoring: ScoringSettings, nli: NliSettings, plan: NliPlan | None) -> None:
        """With no `plan`, no chain may have a probe."""
        self.schemas = output_schemas(rows)
        self.settings: dict[str, Any] = asdict(scoring) | {"precision": nli.precision, "limits": LIMITS}
        self.models = {"nli": plan.identity} if plan else {}
        self.nli = OnDemand(plan.load if plan else _no_model)
        self.prepare: Prepare | None = partial(prepare, scoring, plan.encode if plan else list)
        self._scoring = scoring
        self._calibration: CalibrationFile | None = None

    def calibrate(self, calibration: CalibrationFile) -> None:
        self._calibration = calibration
        self.schemas["scores"] = self.schemas["scores"].append(pa.field("confidence", pa.float64()))
        self.settings["calibration"] = calibration.digest

    def process(self, work: Work) -> dict[str, pa.Table]:
        return self.score(work.rows, work.meter, work.prepared)

    def score(self, rows: pa.Table, meter: Meter, prepared: Any = None) -> dict[str, pa.Table]:
        assert self.prepare
        prepared = prepared or self.prepare(rows, meter)
        tables = finish(self._scoring, partial(self.nli.get, meter), rows, prepared, meter)
        if self._calibration:
            with meter.stage("calibrate"):
                tables["scores"] = self._calibration.with_confidence(tables["scores"], tables["explanations"], meter)
        return tables


def _no_model() -> Any:
    raise AssertionError("the reader said that no chain has a probe")
