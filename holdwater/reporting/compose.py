"""Decides what a report holds, from the tables that its runs have."""

from holdwater.errors import InputError, SettingsError
from holdwater.reporting.dialogue import dialogue
from holdwater.reporting.findings import card, said_by_measures
from holdwater.reporting.parts import KINDS, Card, Finding, Page, PageTable, Section, address
from holdwater.reporting.provenance import provenance
from holdwater.reporting.questions import questions
from holdwater.reporting.scenes import drivers, gallery
from holdwater.reporting.sections import sections
from holdwater.reporting.study import SAME_ANSWER, ScoredRun, Study
from holdwater.reporting.thresholds import curves, thresholds
from holdwater.runs.comparing import MOST_SIDES, compare_sides, groups_of, side_of
from holdwater.runs.result import Run

# For the searchable lists. With the figures and tables, a page then stays under 10 MB.
_LIST_BYTES = 6_000_000
_MOST_CARDS = 3
_SHOWN = ("a", "b", "kind", "score", "questions", "mean_a", "mean_b", "difference", "low", "high", "p_adjusted")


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
    remarks = _add_scores(page, Study(scored, by, seed), budget) if scored else []
    if seen or graded:
        page.sections.append(gallery(seen, graded, budget))
    for tell, own in ((drivers, seen), (dialogue, graded)):
        if own:
            found, told = tell(own)
            page.cards += found
            page.sections += told
    page.sections.append(provenance(runs, remarks))
    return page


def _having(table: str, runs: dict[str, Run]) -> dict[str, Run]:
    with_rows = (name for name, run in runs.items() if run.stats["rows"] > run.stats["rejects"])
    return {name: runs[name] for name in with_rows if table in runs[name].manifest["tables"]}


def _add_scores(page: Page, study: Study, budget: int) -> list[str]:
    """Returns what the measures say of how the runs were made."""
    page.labels, remarks, cuts = study.labels, [], []
    page.terms = {"gold answer": "the right answer, as the input gives it"}
    for run in study.runs:
        page.terms |= {run.described[key].label: run.described[key].meaning for key in run.columns}
        page.notices += run.notices
        for sentences, columns in said_by_measures(run):
            said = [f"{run.name}: " * (len(study.runs) > 1) + sentence for sentence in sentences]
            if SAME_ANSWER in columns:  # what is wrong with the golds bears on every finding
                page.notices += said
            elif run.cases.keys().isdisjoint(columns):
                remarks += said
    for it in study.subjects:
        cuts += (own := list(curves(it)))
        page.cards.append(card(study, it, own))
    page.sections += [questions(study, budget), *([thresholds(cuts, len(study.runs) > 1)] if cuts else [])]
    _add_differences(page, study.runs, study.by)
    page.sections += sections(study)
    return remarks


def _add_differences(page: Page, runs: list[ScoredRun], by: list[str]) -> None:
    if 2 <= len(runs) <= MOST_SIDES:
        sides = {run.name: side_of(run.stored) for run in runs}
    elif len(runs) == 1 and 2 <= runs[0].group_count <= MOST_SIDES:
        sides = groups_of(runs[0].stored, by)
    else:
        return
    found = compare_sides(sides)
    if not len(found.table):
        if len(runs) > 1:
            page.notices.append("The runs share no scored question, so no difference between them is tested.")
        return
    for side in sides.values():
        page.labels |= side.labels
    cards = []
    for a, b, kind in dict.fromkeys((row["a"], row["b"], row["kind"]) for row in found.table.to_pylist()):
        shared, *sentences = found.findings[f"{b} against {a}, {kind}"]
        cards.append(Card(f"{b} against {a}: {KINDS[kind]}", shared, [_finding(each, kind) for each in sentences]))
    text = (
        "Each score is compared on the questions that both sides have, pair by pair. The difference is b minus a. "
        "The verdicts allow for the number of tests."
    )
    table = PageTable("differences", "Differences", found.table, (*_SHOWN, "verdict"), folded=len(found.table) > 60)
    page.sections.append(Section("differences", "What differs, question by question?", [text], tables=[table]))
    page.cards += cards if len(cards) <= _MOST_CARDS else []


def _finding(sentence: str, kind: str) -> Finding:
    claim, colon, support = sentence.partition(": ")
    is_split = claim.startswith("Accuracy is")
    listing = address("unstable", kind=kind, sort="question", show="split" * is_split)
    return Finding(claim + colon.strip(), support, "differences", listing)
