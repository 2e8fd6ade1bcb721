"""Statistics that compare correct answers with wrong ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.analysis.statistics.groups import Names, Row, as_table, counts_and_reals, for_each_score, labels
from holdwater.analysis.statistics.ranking import Tally
from holdwater.errors import require_count

BETTER, CHANCE, WORSE = "better than chance", "no better than chance", "worse than chance"
TOO_FEW = "too few to tell"
FEWEST_OF_A_CLASS = 5  # below this, a bootstrap interval is far too narrow
_USEFUL = 0.65  # while an interval reaches this AUROC, a useful score is not ruled out
_CURVE_POINTS = 100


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

    table = as_table(table)
    columns = counts_and_reals("correct wrong", "mean_correct mean_wrong t p")
    return for_each_score(table, scores, by, labels(table, label), compute, columns)


def auroc(table: Any, scores: Names = None, *, by: Names = None, label: str = "correct", seed: int = 0) -> pa.Table:
    """The chance that a correct answer outscores a wrong one, with its 95% bootstrap interval and a verdict."""
    require_count("seed", seed, minimum=0)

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

    table = as_table(table)
    columns = counts_and_reals("correct wrong", "auroc low high") | {"verdict": pa.string()}
    return for_each_score(table, scores, by, labels(table, label), compute, columns)


def risk_coverage(table: Any, scores: Names = None, *, by: Names = None, label: str = "correct") -> pa.Table:
    """Keep the answers that score `threshold` or more: `coverage` is their share, and `risk` their error rate.

    There is a row for the first threshold that reaches each whole percent of coverage. Ties are never split.
    """

    def compute(values: np.ndarray, correct: np.ndarray) -> Iterator[Row]:
        tally = Tally.of(values, correct)
        kept, wrong = tally.kept()
        for at in np.unique(np.searchsorted(kept * _CURVE_POINTS, np.arange(1, _CURVE_POINTS + 1) * len(values))):
            shares = {"coverage": kept[at] / len(values), "risk": wrong[at] / kept[at]}
            yield {"kept": kept[at], "threshold": tally.values[at]} | shares

    table = as_table(table)
    columns = counts_and_reals("kept", "threshold coverage risk")
    return for_each_score(table, scores, by, labels(table, label), compute, columns)
