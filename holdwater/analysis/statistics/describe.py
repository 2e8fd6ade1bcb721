"""Statistics that need no labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.analysis.columns import score_columns
from holdwater.analysis.statistics.groups import (
    Names,
    Row,
    as_table,
    counts_and_reals,
    for_each_score,
    listed,
    numbers,
)
from holdwater.errors import SettingsError

BINS = 10
HAIR = 1e-9  # a mean that should be 0.3 may be stored as 0.29999999999999993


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
    return for_each_score(as_table(table), scores, by, None, compute, columns)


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

    table = as_table(table)
    columns = counts_and_reals("questions", "low high share mean" if mean_of else "low high share")
    return for_each_score(table, scores, by, numbers(table, mean_of) if mean_of else None, compute, columns)


def tenths(values: np.ndarray) -> np.ndarray:
    return np.minimum((values * BINS + HAIR).astype(np.int64), BINS - 1)


def correlation(table: Any, scores: Names = None, *, by: Names = None, against: str = "faithfulness") -> pa.Table:
    """Pearson's and Spearman's correlation of each score with another column. Null where either is constant."""
    from scipy import stats

    def compute(values: np.ndarray, others: np.ndarray) -> Iterator[Row]:
        row = {"questions": len(values), "mean": values.mean(), "mean_against": others.mean()}
        if len(values) > 2 and min(np.ptp(values), np.ptp(others)) > HAIR:
            row["pearson"], row["pearson_p"] = stats.pearsonr(values, others)
            row["spearman"], row["spearman_p"] = stats.spearmanr(values, others)
        yield row

    table = as_table(table)
    scores = scores or [name for name in score_columns(table.schema) if name != against]
    columns = counts_and_reals("questions", "mean mean_against pearson pearson_p spearman spearman_p")
    return for_each_score(table, scores, by, numbers(table, against), compute, columns)
