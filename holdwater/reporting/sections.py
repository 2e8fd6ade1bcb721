"""The sections about scores: the paper's four questions, and whether a score spots wrong answers."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import product
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import CONFIDENCE
from holdwater.reporting import figures
from holdwater.reporting.figures import Mark
from holdwater.reporting.parts import KINDS, Figure, FileOnly, PageTable, Row, Section
from holdwater.reporting.study import AGREEMENTS, ALL, MAIN, PROBES, STATED, Study, grouped, where
from holdwater.wording import sentence_case

_INTERVAL = itemgetter("auroc", "low", "high")
_MOST_LINES = 10
_MOST_ROWS = 30
_INTERVALS = "Bars are 95% bootstrap intervals; a dot without one has too few answers to judge. Dashes mark chance."
_QUARTILES = "Dots are means. Bars span the middle half of the questions."
_NO_LABELS = "No question has both a gold answer and a score. That takes a gold column in the input."


def spotting(study: Study) -> Section:
    section = Section("spotting", "Does a score spot wrong answers?", [_NO_LABELS])
    if not len(study.auroc):
        return section
    section.text = [
        "AUROC is the chance that a correct answer scores higher than a wrong one: 0.5 is a coin, and 1 is perfect. "
        "A wide interval around 0.5 means too few answers to tell. Agreement of explanations says how stable "
        "the reasoning is, which is not whether the answer is right, so plain answer agreement stands beside it.",
        "A score is judged on the questions that have it, so the counts differ. Answer agreement, trust and "
        "calibrated confidence leave out the replies with no answer.",
    ]
    if where(study.auroc, score=CONFIDENCE.name):
        section.text[-1] += " If the calibration was fitted on these very questions, its AUROC here flatters it."
    known = study.auroc.filter(pc.field("auroc").is_valid())
    for kind in study.kinds:
        if rows := where(known, kind=kind, group=ALL):
            marks = [Mark(study.labels[row["score"]], _run(study, row), *_INTERVAL(row)) for row in rows]
            png = figures.intervals(f"AUROC of each score, {KINDS[kind]}", marks, "AUROC", chance=True)
            section.figures.append(Figure(f"auroc-{kind}", _INTERVALS, png))
        for number, run in enumerate(study.runs, 1):
            if where(known, kind=kind, run=run.name):
                section.figures.append(_risk_coverage(study, run.name, kind, f"risk-coverage-{kind}-{number}"))
    for kind in study.kinds:
        if rows := _few(where(grouped(known), kind=kind, score=MAIN), study):
            marks = [Mark(_place(study, row), study.labels[row["score"]], *_INTERVAL(row)) for row in rows]
            png = figures.intervals(f"AUROC in each group, {KINDS[kind]}", marks, "AUROC", chance=True)
            caption = "A score can do better on the whole than in any group, by telling easy groups from hard ones."
            section.figures.append(Figure(f"auroc-by-group-{kind}", caption, png))
    section.tables = [
        _table("auroc", "AUROC", study.auroc, "correct wrong auroc low high verdict", 200),
        PageTable("risk-coverage", "Risk and coverage", study.risk_coverage),
    ]
    return section


def _risk_coverage(study: Study, run: str, kind: str, name: str) -> Figure:
    rows = where(study.risk_coverage, run=run, kind=kind, group=ALL)
    curves = _curves(rows, lambda row: study.labels[row["score"]], "coverage", "risk")
    title = f"Risk and coverage, {KINDS[kind]}" + (f", {run}" if len(study.runs) > 1 else "")
    expected = {score: _across_ties(points) for score, points in curves.items()}
    png = figures.lines(title, expected, "share of answers kept, highest scores first", "error rate of those kept")
    return Figure(name, "", FileOnly(png))  # the page draws a curve whose numbers can be read


def _across_ties(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The risk at each percent of coverage, where part of a tie is kept at random. A straight join would flatter."""
    grid = np.linspace(0.01, 1, 100)
    errors = np.interp(grid, [0, *(kept for kept, _ in points)], [0, *(kept * risk for kept, risk in points)])
    return list(zip(grid, errors / grid, strict=True))


def correct_and_wrong(study: Study) -> Section:
    section = Section("correct", "Are correct answers explained more stably?", [_NO_LABELS])
    if not len(study.t_test):
        return section
    section.text = [
        "Student's pooled two-sided t-test compares the mean score of correct answers with that of wrong ones. "
        "p is the chance of such a gap by luck alone. With many questions even a gap too small to use has a low p, "
        "so read it with the AUROC."
    ]
    for kind, score in product(study.kinds, AGREEMENTS):
        if rows := _few(where(study.by_label, kind=kind, score=score, correct=(True, False)), study):
            rows.sort(key=lambda row: not row["correct"])
            marks = [_quartiles(study, row, "correct" if row["correct"] else "wrong") for row in rows]
            png = figures.intervals(f"{sentence_case(study.labels[score])}, {KINDS[kind]}", marks, "agreement")
            name = f"correct-and-wrong-{kind}-{score.removesuffix('_agreement')}"
            section.figures.append(Figure(name, _QUARTILES, png))
    section.tables = [
        _table("t-test", "t-test, correct minus wrong", study.t_test, "correct wrong mean_correct mean_wrong t p", 200),
        PageTable("correct-and-wrong", "Spread by label", study.by_label),
    ]
    return section


def stated(study: Study) -> Section:
    missing = "No stated confidence was read. That takes --measure stated, and replies that state one."
    section = Section("stated", "Is the stated confidence of any use?", [missing])
    spread = study.spread.filter(pc.field("score").isin(STATED))
    if not len(spread):
        return section
    section.text = [
        "This is the confidence that the model itself states: for the whole answer, and as the product over its "
        "steps. One that is nearly always high can't tell good answers from bad ones."
    ]
    for kind in study.kinds:
        if rows := where(study.histogram, kind=kind, group=ALL, score=STATED):
            curves = _curves(rows, lambda row: _joined(_run(study, row), study.labels[row["score"]]), "low", "share")
            png = figures.histogram(f"Stated confidence, {KINDS[kind]}", curves, "confidence")
            section.figures.append(Figure(f"stated-{kind}", "The last tenth includes 100%.", png))
    section.tables = [
        _table("stated-confidence", "Stated confidence", spread, "questions mean std median share_high"),
        PageTable("histograms", "Every score by tenths", study.histogram),
    ]
    return section


def faithful(study: Study) -> Section:
    missing = "No question has both a faithfulness and an agreement. That takes run --faithfulness, with probes."
    section = Section("faithful", "Are stable explanations more faithful?", [missing])
    if not len(study.correlation):
        return section
    section.text = [
        "A chain is faithful as far as the answer changes when the chain is cut short. Ranked words are faithful as "
        "far as they follow when they are swapped for synonyms in the question."
    ]
    for kind in study.kinds:
        if rows := [row for row in where(study.faithfulness, kind=kind, group=ALL) if row["questions"]]:
            rows = [row | {"middle": (row["low"] + row["high"]) / 2} for row in rows]
            curves = _curves(rows, lambda row: _joined(_run(study, row), study.labels[row["score"]]), "middle", "mean")
            png = figures.lines(f"Faithfulness against agreement, {KINDS[kind]}", curves, "agreement", "faithfulness")
            section.figures.append(Figure(f"faithfulness-{kind}", "The mean in each tenth of agreement.", png))
        for score in AGREEMENTS:
            rows = where(grouped(study.correlation) if study.by else study.correlation, kind=kind, score=score)
            if 1 < len(rows) <= _MOST_LINES:
                curves = _curves(rows, lambda row: _place(study, row), "mean", "mean_against")
                png = figures.lines(f"Means of each group, {KINDS[kind]}", curves, study.labels[score], "faithfulness")
                section.figures.append(Figure(f"faithfulness-{kind}-{score.removesuffix('_agreement')}", "", png))
    shown = "questions mean mean_against pearson pearson_p spearman spearman_p"
    section.tables = [
        _table("faithfulness", "Correlation with faithfulness", study.correlation, shown),
        PageTable("faithfulness-by-agreement", "Faithfulness by tenths of agreement", study.faithfulness),
    ]
    return section


def probes(study: Study) -> Section:
    missing = "No explanation's steps or words were matched with a probe's. That takes probes and --measure agreement."
    section = Section("probes", "How many probes are enough?", [missing])
    if not len(study.by_probes):
        return section
    section.text = [
        "Agreement as it would be had each question stopped at its first few probes. Where a line is flat, more "
        "probes no longer move the mean. For single questions, see the table's gap: the mean distance of their "
        "scores from those with all probes."
    ]
    for kind, (score, noun) in product(study.kinds, PROBES.items()):
        rows = where(grouped(study.by_probes), kind=kind, score=score)
        if not 0 < len({_place(study, row) for row in rows}) <= _MOST_LINES:
            rows = where(study.by_probes, group=ALL, kind=kind, score=score)
        if rows:
            curves = _curves(rows, lambda row: _place(study, row), "probes", "mean")
            png = figures.lines(f"Agreement by number of {noun}, {KINDS[kind]}", curves, noun, "mean agreement", True)
            section.figures.append(Figure(f"probes-{kind}-{noun}", "", png))
    section.tables = [_table("probes", "Agreement by number of probes", study.by_probes, "probes questions mean gap")]
    return section


def across(study: Study) -> Section:
    hint = "To compare models or data sets, give several run folders, or group one with --by."
    section = Section("across", "How are the scores spread?", [hint])
    if study.by or len(study.runs) > 1:
        section.title, section.text = "How do the groups compare?", [_QUARTILES]
        for kind in study.kinds:
            if rows := _few(where(study.spread, kind=kind, score=MAIN), study):
                marks = [_quartiles(study, row, study.labels[row["score"]]) for row in rows]
                png = figures.intervals(f"Scores side by side, {KINDS[kind]}", marks, "score")
                section.figures.append(Figure(f"across-{kind}", "", png))
    accuracy = study.accuracy.select(["run", "group", "kind", "questions", "mean"])
    section.tables = [
        _table("scores", "Every score", study.spread, "questions mean std q1 median q3"),
        _table("accuracy", "Accuracy", accuracy, "questions mean"),
    ]
    return section


def sections(study: Study) -> list[Section]:
    """Those that lack their data are gathered into one."""
    made = [make(study) for make in (spotting, correct_and_wrong, stated, faithful, probes, across)]
    unknown = [f"{each.title} {each.text[0]}" for each in made if not each.tables]
    return [each for each in made if each.tables] + [Section("unknown", "What is left open", unknown)] * bool(unknown)


def _table(name: str, title: str, rows: pa.Table, shown: str, fold_over: int = 14) -> PageTable:
    keys = [key for key in ("run", "kind", "group") if len(pc.unique(rows[key])) > 1]
    scored = ["score"] if "score" in rows.column_names else []
    return PageTable(name, title, rows, (*keys, *scored, *shown.split()), folded=len(rows) > fold_over)


def _few(rows: list[Row], study: Study) -> list[Row]:
    """Only whole runs, where their groups would make a figure too tall to read."""
    too_many = len({_place(study, row) for row in rows}) > _MOST_ROWS
    return [row for row in rows if row["group"] == ALL] if too_many else rows


def _quartiles(study: Study, row: Row, series: str) -> Mark:
    return Mark(_place(study, row) or ALL, series, row["mean"], row["q1"], row["q3"])


def _curves(rows: Iterable[Row], name: Callable[[Row], str], x: str, y: str) -> dict[str, list[tuple[float, float]]]:
    curves = defaultdict(list)
    for row in rows:
        curves[name(row)].append((row[x], row[y]))
    return curves


def _run(study: Study, row: Row) -> str:
    return str(row["run"]) if len(study.runs) > 1 else ""


def _place(study: Study, row: Row) -> str:
    return _joined(_run(study, row), "" if row["group"] == ALL else row["group"])


def _joined(*names: str) -> str:
    return " · ".join(filter(None, names))
