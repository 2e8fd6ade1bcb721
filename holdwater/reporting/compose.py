"""Decides what a report holds, from the tables that its runs have."""

from holdwater.errors import InputError, SettingsError
from holdwater.reporting.dialogue import dialogue
from holdwater.reporting.differences import differences
from holdwater.reporting.findings import cards
from holdwater.reporting.gallery import gallery
from holdwater.reporting.parts import Page
from holdwater.reporting.provenance import provenance
from holdwater.reporting.questions import questions
from holdwater.reporting.scenes import drivers
from holdwater.reporting.sections import sections
from holdwater.reporting.study import Study
from holdwater.reporting.thresholds import curves, thresholds
from holdwater.reporting.wording import TERMS
from holdwater.runs.result import Run

# For the searchable lists. With the figures and tables, a page then stays under 10 MB.
_LIST_BYTES = 6_000_000


def compose(runs: dict[str, Run], by: list[str], seed: int) -> Page:
    page = Page(", ".join(runs))
    for name, run in runs.items():
        if not run.stats["rows"]:
            raise InputError(f"the run {name} has not finished a shard yet, so there is nothing to report")
        if run.stats["rows"] < run.manifest["rows"]:
            done, rows = run.stats["rows"], run.manifest["rows"]
            page.notices.append(f"{name} is unfinished: this covers {done:,} of {rows:,} rows.")
        if run.stats["rejects"]:
            page.notices.append(f"{name} rejected {run.stats['rejects']:,} of its {run.stats['rows']:,} input rows.")
    scored, seen, graded = (_having(table, runs) for table in ("scores", "scenes", "grades"))
    if by and not scored:
        raise SettingsError("--by groups the scores of `score` and `run`, and these runs have none")
    budget = _LIST_BYTES // (2 if scored and (seen or graded) else 1)
    if scored:
        study = Study(scored, by, seed)
        cuts = curves(study)
        page.labels, page.terms = study.labels, study.terms | TERMS
        page.cards += cards(study, cuts)
        page.sections += [questions(study, budget), *([thresholds(cuts, len(scored) > 1)] if cuts else [])]
        compared, detail = differences(study)
        page.notices += study.notices
        page.cards += compared
        page.sections += [*detail, *sections(study)]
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
    with_rows = (name for name, run in runs.items() if run.stats["rows"] > run.stats["rejects"])
    return {name: runs[name] for name in with_rows if table in runs[name].manifest["tables"]}
