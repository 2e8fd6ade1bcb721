"""How well a score ranks correct answers above wrong ones, and what each threshold on it keeps."""

from typing import NamedTuple

import numpy as np

BINS = 10
HAIR = 1e-9  # a mean that should be 0.3 may be stored as 0.29999999999999993
TOO_FEW = "too few to tell"
RESAMPLES = 1_000
_BOOTSTRAP_BINS = 128


class Tally(NamedTuple):
    """The correct and wrong answers at each distinct value, highest first."""

    values: np.ndarray
    correct: np.ndarray
    wrong: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, correct: np.ndarray) -> "Tally":
        # Rounded, so that means of the same numbers in another order tie.
        values, places, sizes = np.unique(scores.round(12), return_inverse=True, return_counts=True)
        right = np.bincount(places[correct == 1], minlength=len(values))
        return cls(values[::-1], right[::-1], (sizes - right)[::-1])

    def auroc(self) -> float:
        return float(_area(self.correct, self.wrong))

    def interval(self, seed: int) -> tuple[float, float]:
        """The 95% percentile bootstrap, within each class.

        Resampling questions is one multinomial draw over the tally, so a million cost no more than a hundred.
        A longer tally is merged into bins of equal size, and the interval is moved by what that did to the area.
        """
        correct, wrong = self.correct, self.wrong
        if len(correct) > _BOOTSTRAP_BINS:
            sizes = correct + wrong
            bins = ((np.cumsum(sizes) - sizes / 2) / sizes.sum() * _BOOTSTRAP_BINS).astype(np.int64)
            correct, wrong = (np.bincount(bins, counts).astype(np.int64) for counts in (correct, wrong))
        random = np.random.default_rng(seed)
        drawn = [random.multinomial(counts.sum(), counts / counts.sum(), RESAMPLES) for counts in (correct, wrong)]
        low, high = np.quantile(_area(*drawn), (0.025, 0.975)) + self.auroc() - _area(correct, wrong)
        return float(max(low, 0)), float(min(high, 1))


def sweep(scores: np.ndarray, correct: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each threshold: the answers that reach it, the labelled ones among them, and the wrong ones.

    A NaN score reaches none, and a NaN in `correct` is no label.
    """
    scored = ~np.isnan(scores)
    sides = (np.sort(scores[rows]) for rows in (scored, scored & ~np.isnan(correct), scored & (correct == 0)))
    return tuple(len(side) - np.searchsorted(side, thresholds - HAIR) for side in sides)


def tenths(values: np.ndarray) -> np.ndarray:
    return np.minimum((values * BINS + HAIR).astype(np.int64), BINS - 1)


def _area(correct: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    outranked_by = np.cumsum(correct, -1) - correct / 2
    return (wrong * outranked_by).sum(-1) / (correct.sum(-1) * wrong.sum(-1))
