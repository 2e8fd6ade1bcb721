"""Finished runs as the input of `report`, `calibrate`, `select` and `compare`."""

import logging

from holdwater.analysis.columns import score_columns
from holdwater.errors import InputError, SettingsError
from holdwater.paths import FilePath
from holdwater.runs.result import Run, open_run
from holdwater.scoring.measure import Column

log = logging.getLogger(__name__)


def scored_run(run: Run | FilePath) -> Run:
    run = run if isinstance(run, Run) else open_run(run)
    where = run.path or "the run"
    if "explanations" not in run.manifest["tables"]:
        raise InputError(f"{where} is a `{run.manifest['job']}` run, and this takes one from `score` or `run`")
    if not run.stats["questions"]:
        raise InputError(f"{where} holds no scores yet")
    if run.stats["rows"] < run.manifest["rows"]:
        log.warning(f"{where} is unfinished: it has {run.stats['rows']:,} of its {run.manifest['rows']:,} rows.")
    return run


def named_runs(runs: list[Run]) -> dict[str, Run]:
    """By as much of the end of their paths as tells them apart."""
    paths = [run.path.resolve().parts if run.path else (f"run {number}",) for number, run in enumerate(runs, 1)]
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(path[-depth:]) for path in paths]
        if len(set(names)) == len(runs):
            return dict(zip(names, runs, strict=True))
    raise SettingsError("a run folder is given twice")


def scores_of(run: Run) -> dict[str, Column]:
    """A column of the input is none, even if a later release has a score of its name."""
    ours = run.manifest["columns"]["scores"]
    return {name: column for name, column in score_columns(run.dataset("scores").schema).items() if name in ours}
