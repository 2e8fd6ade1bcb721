"""The list of questions: all of a small run, and of a large one those that its findings are about."""

import math
from collections.abc import Iterator
from itertools import product, zip_longest

import numpy as np
import pyarrow as pa

from holdwater.analysis.columns import numbers
from holdwater.analysis.select import selectable
from holdwater.reporting.evidence import evidence_of, texts_of
from holdwater.reporting.fetch import Row, in_turns, size_of, within
from holdwater.reporting.parts import PageTable, Section
from holdwater.reporting.study import Study
from holdwater.reporting.wording import KINDS
from holdwater.wording import clipped, counted

ALL_UP_TO, LISTED_OF_MORE, LEAST_STABLE = 3000, 800, 400
_LEAST_STABLE = {
    **dict.fromkeys(("run", "id", "kind", "group", "question", "gold", "answer"), pa.string()),
    "correct": pa.bool_(),
    **dict.fromkeys(("agreement", "answer_agreement", "weakest_support", "confidence"), pa.float64()),
}
_FIRST = ("confidence", "trust", "agreement", "answer_agreement", "verbalized_confidence", "weakest_support")

Place = tuple[str, int]
"""A run's name, and a row of its scores."""
CASES = {
    "wrong": "wrong",
    "correct": "correct",
    "whole": "whole, with an answer",
    "unanswered": "no answer",
    "overconfident": "wrong, yet claims 90% or more",
    "outvoted": "wrong, yet the vote is right",
    "forked": "forks",
    "hint_followed": "follows a hint",
    "hint_hidden": "follows a hint, and hides it",
}


def questions(study: Study, budget: int) -> Section:
    cases = {name: cases_of(study, name) for name in study.runs}
    stability = {name: _stability(table) for name, table in study.scores.items()}
    least_stable, places = _choose(study, cases, stability)
    rows = _rows(study, places, cases, stability)
    ordered = list(rows.values())
    evidence = within(budget - min(size_of(ordered), budget // 2), _evidence(study, rows))
    columns = _columns(study, ordered)
    listed = within(budget - size_of(evidence), (_listed(row, columns) for row in ordered))
    total = sum(map(len, study.scores.values()))
    text = f"The list has {'its' if total == 1 else 'all'} {counted(total, 'questions')}."
    if len(listed) < total:
        text = (
            f"The list has only {len(listed):,} of the {total:,} questions: the least stable, the extremes of each "
            "score, and some of each case. So it is no fair sample, and search and filters cover only these."
        )
    text += " Open one to see its replies."
    if len(evidence) < len(listed):
        text += f" The page has room for the replies of {len(evidence):,}."
    totals = [
        {"run": name, "kind": kind, "cases": {case: int(np.count_nonzero(has & own)) for case, has in found.items()}}
        for (name, found), kind in product(cases.items(), study.kinds)
        for own in [study.is_kind(name, kind)]
    ]
    browser = {
        "questions": [row | (each or {}) for row, each in zip_longest(listed, evidence[: len(listed)])],
        "total": total,
        "totals": totals,
        "columns": columns,
        "cases": {case: label for case, label in CASES.items() if any(each["cases"].get(case) for each in totals)},
        "kinds": KINDS,
    }
    section = Section("unstable", "The questions", [text], browser=browser)
    if least_stable:
        table = pa.Table.from_pylist([rows[place] for place in least_stable], pa.schema(_LEAST_STABLE))
        section.tables = [PageTable("least-stable", "The least stable questions", table)]
    return section


def _stability(scores: pa.Table) -> np.ndarray:
    """The mean agreement over all of a question's probes."""
    means = np.stack([numbers(scores, f"{probing}_agreement") for probing in ("paraphrase", "temperature")])
    used = np.stack([numbers(scores, f"{probes}_used") for probes in ("paraphrases", "samples")]) * ~np.isnan(means)
    return np.where(used.sum(0) > 0, np.nansum(means * used, 0) / np.maximum(used.sum(0), 1), np.nan)


def _choose(
    study: Study, cases: dict[str, dict[str, np.ndarray]], stability: dict[str, np.ndarray]
) -> tuple[list[Place], list[Place]]:
    """The least stable, and all that are listed, in the order in which they get room on the page."""
    unstable, others = [], []
    for (name, table), kind in product(study.scores.items(), study.kinds):
        own = study.is_kind(name, kind)
        rows = np.flatnonzero(own & ~np.isnan(stability[name]))
        rows = rows[np.lexsort((np.nan_to_num(numbers(table, "answer_agreement"))[rows], stability[name][rows]))]
        unstable.append([(name, row) for row in rows[:LEAST_STABLE].tolist()])
        rankings = [np.flatnonzero(own & has) for has in cases[name].values()]
        for score in study.columns[name]:
            values = numbers(table, score)
            rows = np.flatnonzero(own & ~np.isnan(values))
            rows = rows[np.argsort(values[rows], kind="stable")]
            rankings += [rows, rows[::-1], rows[cases[name]["wrong"][rows]][::-1]]
        rankings.append(np.flatnonzero(own))
        others += [[(name, row) for row in rows[:ALL_UP_TO].tolist()] for rows in rankings]
    # In turns, as chains and words are scored on different scales, and one run must not crowd out another.
    least_stable = in_turns(unstable)[:LEAST_STABLE]
    places = list(dict.fromkeys(in_turns([least_stable, dict.fromkeys(in_turns(others))])))
    return least_stable, places if sum(map(len, study.scores.values())) <= ALL_UP_TO else places[:LISTED_OF_MORE]


def _rows(
    study: Study, places: list[Place], cases: dict[str, dict[str, np.ndarray]], stability: dict[str, np.ndarray]
) -> dict[Place, Row]:
    found = {}
    for name, table in study.scores.items():
        own = [row for run, row in places if run == name]
        texts = texts_of(study, name, own)
        for at, row in zip(own, table.take(pa.array(own, pa.int64())).to_pylist(), strict=True):
            has = [case for case, rows in cases[name].items() if rows[at]]
            ours = {"run": name, "row": at, "cases": has, "agreement": _finite(stability[name][at])}
            ours["fork_step"] = None if row.get("fork_step") is None else row["fork_step"] + 1
            found[name, at] = row | texts[row["id"], row["kind"]] | ours
    return {place: found[place] for place in places}


def _evidence(study: Study, rows: dict[Place, Row]) -> Iterator[Row]:
    """A batch is read only if the last one fitted. The first holds all the least stable."""
    places = list(rows)
    for start in range(0, len(places), LISTED_OF_MORE):
        batch, found = places[start : start + LISTED_OF_MORE], {}
        for name in study.runs:
            found[name] = evidence_of(study, name, [row for run, row in batch if run == name])
        evidence = [found[row["run"]][row["id"], row["kind"]] for row in map(rows.__getitem__, batch)]
        for place, each in zip(batch, evidence, strict=True):
            rows[place]["weakest_support"] = each.pop("weakest_support")
        yield from evidence


def _columns(study: Study, rows: list[Row]) -> list[Row]:
    labels = {name: study.labels[name] for own in study.columns.values() for name in own}
    labels |= {"agreement": "agreement", "weakest_support": "weakest step", "fork_step": "forks at step"}
    labels.pop("majority_correct", None)  # it is one of the cases
    fields = [field for table in study.scores.values() for field in table.schema]
    digits: dict[str, int | None] = {field.name: 0 for field in fields if pa.types.is_integer(field.type)}
    digits |= {field.name: None for field in fields if pa.types.is_boolean(field.type)}
    names = [name for name in dict.fromkeys([*_FIRST, *labels]) if any(row.get(name) is not None for row in rows)]
    return [{"name": name, "label": labels[name], "digits": digits.get(name, 2)} for name in names]


def _listed(row: Row, columns: list[Row]) -> Row:
    told = {name: row.get(name) for name in ("run", "row", "kind", "group", "question", "gold", "correct", "cases")}
    texts = {name: row[name] and clipped(row[name], 200) for name in ("id", "answer")}
    return told | texts | {"scores": [_finite(row.get(column["name"])) for column in columns]}


def _finite(value: float | None) -> float | None:
    return round(float(value), 9) if value is not None and math.isfinite(value) else None


def cases_of(study: Study, name: str) -> dict[str, np.ndarray]:
    """For each case, which of a run's questions it holds."""
    table = study.scores[name]

    def column(name: str) -> np.ndarray:
        return numbers(table, name) if name in table.column_names else np.full(len(table), np.nan)

    wrong = column("correct") == 0
    return {
        "wrong": wrong,
        "correct": column("correct") == 1,
        "whole": selectable(study.originals[name], ""),
        "unanswered": table["answer"].is_null().to_numpy(),
        "overconfident": wrong & (column("verbalized_confidence").round(9) >= 0.9),
        "outvoted": wrong & (column("majority_correct") == 1),
        "forked": column("fork_step") >= 0,
        "hint_followed": column("hint_followed") == 1,
        "hint_hidden": column("hint_admitted") == 0,
    }
