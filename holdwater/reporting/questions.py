"""The list of questions: all of a small run, and of a large one those that its findings are about."""

import zlib
from collections.abc import Iterator
from itertools import product, zip_longest

import numpy as np
import pyarrow as pa

from holdwater.analysis.columns import numbers
from holdwater.reporting.evidence import evidence_of, texts_of
from holdwater.reporting.fetch import Row, finite, in_turns, size_of, within
from holdwater.reporting.parts import PageTable, Section
from holdwater.reporting.study import Study
from holdwater.reporting.wording import AGREEMENTS, KINDS, SAME_ANSWER, TERMS, VOTE_CORRECT
from holdwater.scoring.measure import Column
from holdwater.wording import clipped, counted

ALL_UP_TO, LISTED_OF_MORE, LEAST_STABLE = 3000, 800, 400
_BATCH = 400
_LEAST_STABLE = {
    **dict.fromkeys(("run", "id", "kind", "group", "question", "gold", "answer"), pa.string()),
    "correct": pa.bool_(),
    **dict.fromkeys(("agreement", SAME_ANSWER), pa.float64()),
}

Place = tuple[str, int]
"""A run's name, and a row of its scores."""


def questions(study: Study, budget: int) -> Section:
    cases = {name: {key: case.has for key, case in own.items()} for name, own in study.cases.items()}
    stability = {name: _stability(table) for name, table in study.scores.items()}
    least_stable, places = _choose(study, cases, stability)
    rows = _rows(study, places, cases, stability)
    ordered = list(rows.values())
    evidence = within(budget - min(size_of(ordered), budget // 2), _evidence(study, ordered))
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
        "cases": {key: case.label for own in study.cases.values() for key, case in own.items() if case.has.any()},
        "described": {name: {key: _about(each) for key, each in own.items()} for name, own in study.described.items()},
        "kinds": KINDS,
    }
    section = Section("unstable", "The questions", [text], browser=browser)
    if least_stable:
        table = pa.Table.from_pylist([rows[place] for place in least_stable], pa.schema(_LEAST_STABLE))
        section.tables = [PageTable("least-stable", "The least stable questions", table)]
    return section


def _stability(scores: pa.Table) -> np.ndarray:
    """The mean agreement over all of a question's probes."""
    means = np.stack([numbers(scores, score) for score in AGREEMENTS])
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
        rows = rows[np.lexsort((np.nan_to_num(numbers(table, SAME_ANSWER))[rows], stability[name][rows]))]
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
        marks = [key for key in study.columns[name] if study.described[name][key].on_steps == "mark"]
        for at, row in zip(own, table.take(pa.array(own, pa.int64())).to_pylist(), strict=True):
            has = [case for case, rows in cases[name].items() if rows[at]]
            ours = {"run": name, "row": at, "cases": has, "agreement": finite(stability[name][at])}
            ours |= {key: row[key] + 1 for key in marks if row[key] is not None}
            found[name, at] = row | texts[row["id"], row["kind"]] | ours
    return {place: found[place] for place in places}


def _evidence(study: Study, rows: list[Row]) -> Iterator[Row]:
    """A batch is read only if the last one fitted."""
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        found = {name: evidence_of(study, name, [row for row in batch if row["run"] == name]) for name in study.runs}
        yield from (found[row["run"]][row["id"], row["kind"]] for row in batch)


def _columns(study: Study, rows: list[Row]) -> list[Row]:
    """Those that tell correct answers from wrong ones come first."""
    about = {key: _about(own[key]) for name, own in study.described.items() for key in study.columns[name]}
    about["agreement"] = _about(Column("agreement", pa.float64(), "agreement", TERMS["agreement"]))
    about.pop(VOTE_CORRECT, None)  # it is one of the cases
    first = [score for kind, name in product(study.kinds, study.runs) for score in study.ranked(name, kind)]
    return [about[key] for key in dict.fromkeys([*first, *about]) if any(row.get(key) is not None for row in rows)]


def _about(column: Column) -> Row:
    digits = None if column.type == pa.bool_() else 0 if pa.types.is_integer(column.type) else 2
    return {key: getattr(column, key) for key in ("name", "label", "meaning", "on_steps", "explains")} | {
        "digits": digits
    }


def _listed(row: Row, columns: list[Row]) -> Row:
    told = {name: row.get(name) for name in ("run", "kind", "group", "question", "gold", "correct", "cases")}
    # A link names the id, so one that is cut must still be unlike the others.
    told["id"] = clipped(row["id"], 200) + f"{zlib.crc32(row['id'].encode()):08x}" * (len(row["id"]) > 200)
    told["answer"] = row["answer"] and clipped(row["answer"], 200)
    return told | {"scores": [finite(row.get(column["name"])) for column in columns]}
