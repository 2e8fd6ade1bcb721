"""The report's statistics, as functions from tables to tables. docs/report.md describes their columns.

SciPy is imported where it is used, so that `import holdwater` stays light.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import (
    Names,
    counts_and_reals,
    group,
    listed,
    members,
    numbers,
    require_columns,
    score_columns,
)
from holdwater.analysis.ranking import BINS, HAIR, TOO_FEW, Tally, sweep, tenths
from holdwater.errors import InputError, SettingsError, first_line
from holdwater.options import Seeded

__all__ = ["agreement_by_probes", "auroc", "correlation", "histogram", "risk_coverage", "spread", "t_test"]

Row = dict[str, Any]

BETTER, CHANCE, WORSE = "better than chance", "no better than chance", "worse than chance"
FEWEST_OF_A_CLASS = 5  # below this, a bootstrap interval is far too narrow
_USEFUL = 0.65  # while an interval reaches this AUROC, a useful score is not ruled out
_CURVE_POINTS = 100

SCORE_OF_ROLE = {"paraphrased": "paraphrase_agreement", "sample": "temperature_agreement"}
PROBE_COLUMNS = ["id", "kind", "role", "agreement"]
_BY_PROBES = pa.schema({"score": pa.string()} | counts_and_reals("probes questions", "mean gap"))


def spread(table: Any, scores: Names = None, *, by: Names = None) -> pa.Table:
    """Each score's mean, standard deviation and quartiles, and the share of questions at 0.9 or more."""

    def compute(values: np.ndarray, _: np.ndarray) -> Iterator[Row]:
        q1, median, q3 = np.quantile(values, (0.25, 0.5, 0.75))
        yield {
            "questions": len(values),
            "mean": values.mean(),
            "std": values.std(ddof=1) if len(values) > 1 else None,
            "q1": q1,
            "median": median,
            "q3": q3,
            "share_high": np.mean(values >= 0.9 - HAIR),
        }

    columns = counts_and_reals("questions", "mean std q1 median q3 share_high")
    return _for_each_score(_as_table(table), scores, by, None, compute, columns)


def histogram(table: Any, scores: Names = None, *, by: Names = None, mean_of: str | None = None) -> pa.Table:
    """The questions in each tenth of a score, from `low` up to `high`, with their mean of the column `mean_of`.

    With no `scores` named, those that leave the range from 0 to 1 get no rows.
    """

    def compute(values: np.ndarray, others: np.ndarray) -> Iterator[Row]:
        if values.min() < 0 or values.max() > 1:
            if listed(scores):
                raise SettingsError("a histogram needs scores from 0 to 1")
            return
        bins = tenths(values)
        sizes, sums = np.bincount(bins, minlength=BINS), np.bincount(bins, others, BINS)
        for index, size in enumerate(sizes):
            bounds = {"low": index / BINS, "high": (index + 1) / BINS}
            yield bounds | {
                "questions": size,
                "share": size / len(values),
                "mean": sums[index] / size if size else None,
            }

    table = _as_table(table)
    columns = counts_and_reals("questions", "low high share mean" if mean_of else "low high share")
    return _for_each_score(table, scores, by, numbers(table, mean_of) if mean_of else None, compute, columns)


def correlation(table: Any, scores: Names = None, *, by: Names = None, against: str = "faithfulness") -> pa.Table:
    """Pearson's and Spearman's correlation of each score with another column. Null where either is constant."""
    from scipy import stats

    def compute(values: np.ndarray, others: np.ndarray) -> Iterator[Row]:
        row = {"questions": len(values), "mean": values.mean(), "mean_against": others.mean()}
        if len(values) > 2 and min(np.ptp(values), np.ptp(others)) > HAIR:
            row["pearson"], row["pearson_p"] = stats.pearsonr(values, others)
            row["spearman"], row["spearman_p"] = stats.spearmanr(values, others)
        yield row

    table = _as_table(table)
    scores = scores or [name for name in score_columns(table.schema) if name != against]
    columns = counts_and_reals("questions", "mean mean_against pearson pearson_p spearman spearman_p")
    return _for_each_score(table, scores, by, numbers(table, against), compute, columns)


def t_test(table: Any, scores: Names = None, *, by: Names = None, label: str = "correct") -> pa.Table:
    """Student's pooled two-sided t-test of each score, correct minus wrong. Null where it is undefined."""
    from scipy import stats

    def compute(values: np.ndarray, correct: np.ndarray) -> Iterator[Row]:
        right, wrong = values[correct == 1], values[correct == 0]
        row: Row = {"correct": len(right), "wrong": len(wrong)}
        row |= {f"mean_{name}": side.mean() for name, side in (("correct", right), ("wrong", wrong)) if len(side)}
        if len(right) and len(wrong) and max(np.ptp(right), np.ptp(wrong)) > 1e-12:
            sides = [(side.mean(), side.std(ddof=1) if len(side) > 1 else 0, len(side)) for side in (right, wrong)]
            row["t"], row["p"] = stats.ttest_ind_from_stats(*sides[0], *sides[1], equal_var=True)
        yield row

    table = _as_table(table)
    columns = counts_and_reals("correct wrong", "mean_correct mean_wrong t p")
    return _for_each_score(table, scores, by, _labels(table, label), compute, columns)


def auroc(table: Any, scores: Names = None, *, by: Names = None, label: str = "correct", seed: int = 0) -> pa.Table:
    """The chance that a correct answer outscores a wrong one, with its 95% bootstrap interval and a verdict."""
    seed = Seeded(seed=seed).seed

    def compute(values: np.ndarray, correct: np.ndarray) -> Iterator[Row]:
        tally = Tally.of(values, correct)
        row = {"correct": tally.correct.sum(), "wrong": tally.wrong.sum(), "verdict": TOO_FEW}
        rarer = min(row["correct"], row["wrong"])
        if rarer:
            row["auroc"] = tally.auroc()
        if rarer >= FEWEST_OF_A_CLASS:
            low, high = tally.interval(seed)
            unproven = CHANCE if high < _USEFUL else TOO_FEW
            row |= {"low": low, "high": high, "verdict": BETTER if low > 0.5 else WORSE if high < 0.5 else unproven}
        yield row

    table = _as_table(table)
    columns = counts_and_reals("correct wrong", "auroc low high") | {"verdict": pa.string()}
    return _for_each_score(table, scores, by, _labels(table, label), compute, columns)


def risk_coverage(table: Any, scores: Names = None, *, by: Names = None, label: str = "correct") -> pa.Table:
    """Keep the answers that score `threshold` or more: `coverage` is their share, and `risk` their error rate.

    There is a row for the first threshold that reaches each whole percent of coverage. Ties are never split.
    """

    def compute(values: np.ndarray, correct: np.ndarray) -> Iterator[Row]:
        thresholds = Tally.of(values, correct).values
        kept, _, wrong = sweep(values, correct, thresholds)
        for at in np.unique(np.searchsorted(kept * _CURVE_POINTS, np.arange(1, _CURVE_POINTS + 1) * len(values))):
            shares = {"coverage": kept[at] / len(values), "risk": wrong[at] / kept[at]}
            yield {"kept": kept[at], "threshold": thresholds[at]} | shares

    table = _as_table(table)
    columns = counts_and_reals("kept", "threshold coverage risk")
    return _for_each_score(table, scores, by, _labels(table, label), compute, columns)


def agreement_by_probes(table: Any, explanations: Any, *, by: Names = None) -> pa.Table:
    """The mean agreement had each question stopped at its first 1, 2, ... usable probes.

    A question with fewer keeps all it has, so every row is over the same questions. `gap` is their mean distance
    from the agreement with all probes. `table` is a run's scores, or some of them.
    """
    table, explanations = _as_table(table), _as_table(explanations)
    require_columns(table.schema, ["id", "kind"])
    require_columns(explanations.schema, PROBE_COLUMNS)
    keys, codes = group(table, by)
    questions, owners, results = _question_keys(table).combine_chunks(), [], []
    for role, score in SCORE_OF_ROLE.items():
        probes = explanations.select(PROBE_COLUMNS).filter(
            (pc.field("role") == role) & pc.field("agreement").is_valid()
        )
        question = pc.index_in(_question_keys(probes), questions).fill_null(-1).to_numpy()
        question, agreement = question[question >= 0], numbers(probes, "agreement")[question >= 0]
        for owner, own in enumerate(members(codes[question])):
            for row in _curve(question[own], agreement[own]) if len(own) else ():
                owners.append(owner)
                results.append({"score": score} | row)
    return _with_keys(keys, owners, pa.Table.from_pylist(results, _BY_PROBES))


def _question_keys(table: pa.Table) -> pa.ChunkedArray:
    kinds, ids = (table[name].cast(pa.large_string()) for name in ("kind", "id"))
    return pc.binary_join_element_wise(kinds, ids, pa.scalar(" ", pa.large_string()))


def _curve(question: np.ndarray, agreement: np.ndarray) -> list[dict[str, Any]]:
    agreement = agreement[np.argsort(question, kind="stable")]
    sizes = np.unique(question, return_counts=True)[1]
    ends = np.cumsum(sizes)
    starts = np.repeat(ends - sizes, sizes)
    sums = np.concatenate([[0], np.cumsum(agreement)])
    place = np.arange(len(agreement)) - starts
    so_far = (sums[1:] - sums[starts]) / (place + 1)
    final = so_far[ends - 1]
    off = so_far - np.repeat(final, sizes)
    means, gaps = final.mean() + np.bincount(place, off) / len(sizes), np.bincount(place, np.abs(off)) / len(sizes)
    return [
        {"probes": count, "questions": len(sizes), "mean": mean, "gap": gap}
        for count, (mean, gap) in enumerate(zip(means, gaps, strict=True), 1)
    ]


def _as_table(data: Any) -> pa.Table:
    try:
        return data if isinstance(data, pa.Table) else pa.table(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a table such as run.scores, or a DataFrame: {first_line(error)}") from error


def _labels(table: pa.Table, name: str) -> np.ndarray:
    values = numbers(table, name)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise SettingsError(f"the label {name!r} must hold true and false, or 1 and 0")
    return values


def _with_keys(keys: pa.Table, owners: list[int], results: pa.Table) -> pa.Table:
    """Puts its group's keys before each result. A key that is named like a result gets the prefix `input_`."""
    own = keys.take(pa.array(owners, pa.int64()))
    names = [f"input_{name}" if name in results.column_names else name for name in own.column_names]
    return pa.table([*own.columns, *results.columns], names=[*names, *results.column_names])


def _for_each_score(
    table: pa.Table,
    scores: Names,
    by: Names,
    paired: np.ndarray | None,
    compute: Callable[[np.ndarray, np.ndarray], Iterable[Row]],
    columns: dict[str, pa.DataType],
) -> pa.Table:
    """Calls `compute` with a group's values of a score and of `paired`, for the rows that have both."""
    chosen = listed(scores) or list(score_columns(table.schema))
    if not chosen:
        raise SettingsError("the table has none of holdwater's scores; name the columns with `scores`")
    values = {name: numbers(table, name) for name in chosen}
    paired = np.zeros(len(table)) if paired is None else paired
    keys, codes = group(table, by)
    owners, results = [], []
    for owner, rows in enumerate(members(codes)):
        for name, column in values.items():
            known = rows[np.isfinite(column[rows]) & np.isfinite(paired[rows])]
            for result in compute(column[known], paired[known]) if len(known) else ():
                owners.append(owner)
                results.append({"score": name} | result)
    return _with_keys(keys, owners, pa.Table.from_pylist(results, pa.schema({"score": pa.string()} | columns)))
