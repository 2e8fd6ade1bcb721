"""Decides what a report holds, from the tables that its runs have."""

from holdwater.errors import InputError, SettingsError
from holdwater.report.dialogue import dialogue
from holdwater.report.findings import cards
from holdwater.report.gallery import gallery
from holdwater.report.parts import Page
from holdwater.report.provenance import provenance
from holdwater.report.scenes import drivers
from holdwater.report.sections import sections
from holdwater.report.study import Study
from holdwater.report.unstable import unstable
from holdwater.runs.result import Run

# For the searchable lists. With the figures and tables, a page then stays under 10 MB.
_LIST_BYTES = 4_500_000


def compose(runs: dict[str, Run], by: list[str], seed: int) -> Page:
    page = Page(", ".join(runs))
    for name, run in runs.items():
        if not run.stats["rows"]:
            raise InputError(f"the run {name} has not finished a shard yet, so there is nothing to report")
        if not run.stats["complete"]:
            page.notices.append(
                f"{name} is unfinished: this covers {run.stats['rows']:,} of {run.manifest['rows']:,} rows."
            )
        if run.stats["rejects"]:
            page.notices.append(f"{name} rejected {run.stats['rejects']:,} of its {run.stats['rows']:,} input rows.")
    scored, seen, graded = (_having(table, runs) for table in ("scores", "scenes", "grades"))
    if by and not scored:
        raise SettingsError("--by groups the scores of `score` and `run`, and these runs have none")
    budget = _LIST_BYTES // (2 if scored and (seen or graded) else 1)
    if scored:
        study = Study(scored, by, seed)
        page.notices += study.notices
        page.cards += cards(study)
        page.sections += [unstable(study, budget), *sections(study)]
    if seen or graded:
        page.sections.append(gallery(seen, graded, budget))
    for tell, own in ((drivers, seen), (dialogue, graded)):
        if own:
            found, told = tell(own)
            page.cards += found
            page.sections += told
    page.sections.append(provenance(runs))
    return page


def _having(table: str, runs: dict[str, Run]) -> dict[str, Run]:
    return {
        name: run
        for name, run in runs.items()
        if table in run.manifest["tables"] and run.stats["rows"] > run.stats["rejects"]
    }
