"""`report`: runs in, a page out. This module stays light; the rest of the package is imported on use."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from holdwater.errors import RunFolderError, SettingsError, first_line, require_count
from holdwater.runs.result import Run, open_run
from holdwater.runs.settings import FilePath, full_path, sort_options
from holdwater.scoring.statistics.groups import listed


@dataclass(frozen=True)
class ReportSettings:
    by: str | Sequence[str] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("seed", self.seed, minimum=0)
        names = [self.by] if isinstance(self.by, str) else self.by or ()
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise SettingsError(f"--by takes names of columns, not {self.by!r}")


@dataclass(frozen=True)
class Report:
    path: Path
    """The page. Its figures and tables are in the folder `report` beside it."""
    findings: dict[str, list[str]]
    """The page's opening sentences, by what they are about."""
    tables: dict[str, pa.Table]
    """By the names of their CSV files."""


def report(runs: Run | FilePath | Sequence[Run | FilePath], output: FilePath | None = None, **options: Any) -> Report:
    """Writes `report.html` about one run, or about several side by side.

    It goes into the folder `output`, or else into the first run's. The keywords are the flags of `holdwater report`.
    """
    from holdwater.report.compose import compose
    from holdwater.report.files import write_report

    (settings,) = sort_options(options, ReportSettings)
    given = [runs] if isinstance(runs, Run | str | os.PathLike) else list(runs)
    if not given or not all(isinstance(run, Run | str | os.PathLike) for run in given):
        raise SettingsError("a report needs a run, a run folder, or a list of those")
    opened = [run if isinstance(run, Run) else open_run(run) for run in given]
    folder = opened[0].path if output is None else full_path(output)
    if folder is None:
        raise SettingsError("the run is in memory, so the report needs an `output` folder")
    if folder.suffix == ".html" or folder.is_file():
        raise SettingsError(f"--output is the folder that report.html goes into, not a file such as {folder.name}")
    with _naming_damage():
        page = compose(_named(opened), listed(settings.by), settings.seed)
    findings = {card.title: [f"{each.claim} {each.support}".strip() for each in card.findings] for card in page.cards}
    return Report(write_report(page, folder), findings, {table.name: table.rows for table in page.tables})


def _named(runs: list[Run]) -> dict[str, Run]:
    """By as much of the end of their paths as tells them apart."""
    paths = [run.path.resolve().parts if run.path else (f"run {number}",) for number, run in enumerate(runs, 1)]
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(path[-depth:]) for path in paths]
        if len(set(names)) == len(runs):
            return dict(zip(names, runs, strict=True))
    raise SettingsError("a run folder is given twice")


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise RunFolderError(f"a file of the run can't be read: {first_line(error)}") from error
