"""The list of questions: all of a small run, and of a large one those that its findings are about."""

import zlib
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from holdwater.reporting.evidence import evidence_of, texts_of
from holdwater.reporting.parts import KINDS, PageTable, Row, Section, finite, in_turns, size_of, within
from holdwater.reporting.study import PROBE_AGREEMENT, PROBES, SAME_ANSWER, VOTE_CORRECT, ScoredRun, Study
from holdwater.scoring.measure import Column
from holdwater.wording import clipped, counted

ALL_UP_TO, LISTED_OF_MORE, LEAST_STABLE = 3000, 800, 400
_BATCH = 400
_LEAST_STABLE = {
    **dict.fromkeys(("run", "id", "kind", "group", "question", "gold", "answer"), pa.string()),
    "correct": pa.bool_(),
    **dict.fromkeys((PROBE_AGREEMENT, SAME_ANSWER), pa.float64()),
}

Place = tuple[ScoredRun, int]
"""A row of a run's scores."""


def questions(study: Study, budget: int) -> Section:
    total = sum(len(run.scores) for run in study.runs)
    stability = {run: _stability(run) for run in study.runs}
    least_stable, places = _choose(study, stability)
    rows = _rows(study, places if total <= ALL_UP_TO else places[:LISTED_OF_MORE])
    evidence = within(budget - min(size_of(list(rows.values())), budget // 2), _evidence(study, rows))
    columns = _columns(study)
    listed = within(budget - size_of(evidence), (_listed(row, columns) for row in rows.values()))
    text = f"The list has {'its' if total == 1 else 'all'} {counted(total, 'questions')}."
    if len(listed) < total:
        text = (
            f"The list has only {len(listed):,} of the {total:,} questions: the least stable, the extremes of each "
            "score, and some of each case. So it is no fair sample, and search and filters cover only these."
        )
    text += " Open one to see its replies."
    if len(evidence) < len(listed):
        text += f" The page has room for the replies of {len(evidence):,}."
    browser = {
        "questions": [row | (each or {}) for row, each in zip_longest(listed, evidence[: len(listed)])],
        "total": total,
        "totals": [
            {"run": it.run.name, "kind": it.kind, "cases": {case: int(it.has(case).sum()) for case in it.run.cases}}
            for it in study.subjects
        ],
        "columns": columns,
        "cases": {key: case.label for run in study.runs for key, case in run.cases.items() if case.has.any()},
        "described": {run.name: {key: _about(each) for key, each in run.described.items()} for run in study.runs},
        "kinds": KINDS,
    }
    section = Section("unstable", "The questions", [text], browser=browser)
    if least := [rows[run, at] | {PROBE_AGREEMENT: finite(stability[run][at])} for run, at in least_stable]:
        table = pa.Table.from_pylist(least, pa.schema(_LEAST_STABLE))
        section.tables = [PageTable("least-stable", "The least stable questions", table)]
    return section


def _stability(run: ScoredRun) -> np.ndarray:
    """The mean agreement over all of a question's probes."""
    means = np.stack([run.values(score) for score in PROBES])
    used = np.stack([run.values(f"{probes}_used") for probes in PROBES.values()]) * ~np.isnan(means)
    return np.where(used.sum(0) > 0, np.nansum(means * used, 0) / np.maximum(used.sum(0), 1), np.nan)


def _choose(study: Study, stability: dict[ScoredRun, np.ndarray]) -> tuple[list[Place], list[Place]]:
    """The least stable, and all that may be listed, in the order in which they get room on the page."""
    unstable, others = [], []
    for run, _, own, _ in study.subjects:
        rows = np.flatnonzero(own & ~np.isnan(stability[run]))
        rows = rows[np.lexsort((np.nan_to_num(run.values(SAME_ANSWER))[rows], stability[run][rows]))]
        unstable.append([(run, row) for row in rows[:LEAST_STABLE].tolist()])
        rankings = [np.flatnonzero(own & case.has) for case in run.cases.values()]
        for values in map(run.values, run.columns):
            rows = np.flatnonzero(own & ~np.isnan(values))
            rows = rows[np.argsort(values[rows], kind="stable")]
            rankings += [rows, rows[::-1], rows[run.cases["wrong"].has[rows]][::-1]]
        others += [[(run, row) for row in rows[:ALL_UP_TO].tolist()] for rows in (*rankings, np.flatnonzero(own))]
    # In turns, as chains and words are scored on different scales, and one run must not crowd out another.
    least_stable = in_turns(unstable)[:LEAST_STABLE]
    return least_stable, list(dict.fromkeys(in_turns([least_stable, dict.fromkeys(in_turns(others))])))


def _rows(study: Study, places: list[Place]) -> dict[Place, Row]:
    found: dict[Place, Row] = {place: {} for place in places}
    for run in study.runs:
        own = [at for owner, at in places if owner is run]
        texts, marks = texts_of(run, own), [key for key in run.columns if run.described[key].on_steps == "mark"]
        for at, row in zip(own, run.scores.take(pa.array(own, pa.int64())).to_pylist(), strict=True):
            row |= {"run": run.name, "cases": [key for key, case in run.cases.items() if case.has[at]]}
            row |= {key: row[key] + 1 for key in marks if row[key] is not None}
            found[run, at] = row | texts[row["id"], row["kind"]]
    return found


def _evidence(study: Study, rows: dict[Place, Row]) -> Iterator[Row]:
    """A batch is read only if the last one fitted."""
    places = list(rows)
    for batch in (places[start : start + _BATCH] for start in range(0, len(places), _BATCH)):
        found = {run: evidence_of(run, [at for owner, at in batch if owner is run]) for run in study.runs}
        yield from (found[run][rows[run, at]["id"], rows[run, at]["kind"]] for run, at in batch)


def _columns(study: Study) -> list[Row]:
    """Those that tell correct answers from wrong ones come first. The vote's accuracy is one of the cases."""
    about = {key: _about(run.described[key]) for run in study.runs for key in run.columns if key != VOTE_CORRECT}
    first = [score for it in study.subjects for score in it.ranked]
    return [about[key] for key in dict.fromkeys([*first, *about]) if key in about]


def _about(column: Column) -> Row:
    about = {key: getattr(column, key) for key in ("name", "label", "meaning", "on_steps", "explains")}
    return about | {"digits": None if column.type == pa.bool_() else 0 if pa.types.is_integer(column.type) else 2}


def _listed(row: Row, columns: list[Row]) -> Row:
    told = {name: row.get(name) for name in ("run", "kind", "group", "question", "gold", "correct", "cases")}
    # A link names the id, so one that is cut must still be unlike the others.
    told["id"] = clipped(row["id"], 200) + f"{zlib.crc32(row['id'].encode()):08x}" * (len(row["id"]) > 200)
    told["answer"] = row["answer"] and clipped(row["answer"], 200)
    return told | {"scores": [finite(row.get(column["name"])) for column in columns]}
