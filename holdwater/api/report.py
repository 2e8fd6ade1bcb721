"""`report`: runs in, a page out."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from holdwater.analysis.columns import listed
from holdwater.errors import RunFolderError, SettingsError, first_line
from holdwater.options import Seeded, option, public
from holdwater.paths import FilePath, full_path
from holdwater.reporting.parts import Report
from holdwater.runs.result import Run, open_run
from holdwater.runs.scores import named_runs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportSettings(Seeded):
    panel = "Report"
    by: Sequence[str] | None = option(None, "Group by these columns of scores.", "COLUMN...")


@public()
def report(
    runs: Run | FilePath | Sequence[Run | FilePath], output: FilePath | None = None, *, settings: ReportSettings
) -> Report:
    """Writes `report.html` about one run, or about several side by side.

    It goes into the folder `output`, or else into the first run's.
    """
    from holdwater.reporting.compose import compose
    from holdwater.reporting.files import write_report

    given = [runs] if isinstance(runs, Run | str | os.PathLike) else list(runs)
    if not given or not all(isinstance(run, Run | str | os.PathLike) for run in given):
        raise SettingsError("a report needs a run, a run folder, or a list of those")
    opened = [run if isinstance(run, Run) else open_run(run) for run in given]
    folder = opened[0].path if output is None else full_path(output)
    if folder is None:
        raise SettingsError("the run is in memory, so the report needs an `output` folder")
    if folder.suffix == ".html" or folder.is_file():
        raise SettingsError(f"--output is the folder that report.html goes into, not a file such as {folder.name}")
    try:
        page = compose(named_runs(opened), listed(settings.by), settings.seed)
    except (OSError, pa.ArrowInvalid) as error:
        raise RunFolderError(f"a file of the run can't be read: {first_line(error)}") from error
    for notice in page.notices:
        log.warning(notice)
    findings = {card.title: [f"{each.claim} {each.support}".strip() for each in card.findings] for card in page.cards}
    return Report(write_report(page, folder), findings, {table.name: table.rows for table in page.tables})
