"""Fits the confidence, and measures it on questions that the fit never saw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

from holdwater.analysis.calibration.model import Logistic, Term
from holdwater.analysis.statistics.ranking import Tally, sweep, tenths
from holdwater.wording import counted

FOLDS = 5
FEWEST_LABELS = 50
FEWEST_OF_A_CLASS = 10

# The standard deviation of each weight's normal prior. Answer agreement is known to work, so its terms are nearly
# free. The rest must earn their weight: with few labels the model is answer agreement, with ties broken.
_FREE_PRIOR, _TIGHT_PRIOR = 2.5, 0.25
_FREE = ("answer_agreement", "closed_answer", "closed_agreement")


def shortfall(correct: np.ndarray, questions: np.ndarray) -> str | None:
    """Why these labels can't be fitted, if they can't. `questions` numbers the distinct questions."""
    right, wrong = (len(np.unique(questions[side])) for side in (correct, ~correct))
    if len(correct) > 1 and not (right and wrong):
        return f"all {len(correct):,} labelled answers are {'correct' if right else 'wrong'}, and a fit needs both"
    if len(correct) < FEWEST_LABELS:
        return f"it has {counted(len(correct), 'labelled answers')} with probes, and a fit needs {FEWEST_LABELS}"
    if min(right, wrong) < FEWEST_OF_A_CLASS:
        count, rarer = min((right, "correct"), (wrong, "wrong"))
        return f"{counted(count, 'distinct questions')} got a {rarer} answer, and a fit needs {FEWEST_OF_A_CLASS}"
    return None


def fit(found: Mapping[str, np.ndarray], correct: np.ndarray) -> Logistic:
    """A feature that is absent or constant is left out."""
    known = {name: values[~np.isnan(values)] for name, values in found.items()}
    scales = {name: (each.mean(), each.std()) for name, each in known.items() if len(each) and each.std() > 1e-9}
    if not scales:
        return Logistic(float(np.log(correct.sum() / (~correct).sum())), {})
    priors = np.array([_FREE_PRIOR if name in _FREE else _TIGHT_PRIOR for name in scales])
    standard = np.column_stack([np.nan_to_num((found[name] - mean) / std) for name, (mean, std) in scales.items()])
    # With C = 1 every weight has a standard normal prior, so scaling a column sets its own.
    fitted = LogisticRegression(C=1.0, solver="newton-cholesky", tol=1e-8).fit(standard * priors, correct)
    weights = dict(zip(scales, fitted.coef_[0] * priors, strict=True))
    terms = {name: Term(*map(_readable, (weights[name], *scales[name]))) for name in scales}
    return Logistic(_readable(fitted.intercept_[0]), terms)


def deal_folds(correct: np.ndarray, questions: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold. A question's rows stay together, and wrong answers are dealt evenly."""
    _, places, sizes = np.unique(questions, return_inverse=True, return_counts=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), np.bincount(places, correct) / sizes))
    return np.argsort(order)[places] % FOLDS


def cross_validate(found: Mapping[str, np.ndarray], correct: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row's confidence from a model fitted on the other folds."""
    confidence = np.empty(len(correct))
    for fold in range(FOLDS):
        held = folds == fold
        model = fit({name: values[~held] for name, values in found.items()}, correct[~held])
        confidence[held] = model.predict({name: values[held] for name, values in found.items()})
    return confidence


def validate(
    confidence: np.ndarray, answer_agreement: np.ndarray, correct: np.ndarray, error_rate: float, seed: int
) -> dict[str, Any]:
    tally = Tally.of(confidence, correct)
    low, high = tally.interval(seed)
    return {
        "correct": int(correct.sum()),
        "wrong": int((~correct).sum()),
        "auroc": tally.auroc(),
        "auroc_low": low,
        "auroc_high": high,
        "answer_agreement_auroc": Tally.of(answer_agreement, correct).auroc(),
        "calibration_error": calibration_error(confidence, correct),
        "error_rate": error_rate,
        **threshold(confidence, correct, error_rate),
    }


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The gap between confidence and accuracy in each tenth, weighted by its questions."""
    return float(np.abs(np.bincount(tenths(confidence), confidence - correct)).sum() / len(correct))


def threshold(confidence: np.ndarray, correct: np.ndarray, error_rate: float) -> dict[str, float | None]:
    """The lowest threshold at which the one-sided 95% Clopper-Pearson bound on the error rate is low enough.

    The lowest at which the observed rate is low enough would miss on new questions about half the time.
    """
    tally = Tally.of(confidence, correct)
    kept, _, wrong = sweep(confidence, correct, tally.values)
    safe = np.flatnonzero((wrong < kept) & (beta.cdf(error_rate, wrong + 1, np.maximum(kept - wrong, 1)) >= 0.95))
    if not len(safe):
        return dict.fromkeys(("threshold", "coverage", "risk"))
    at = safe[-1]
    return {
        "threshold": float(tally.values[at]),
        "coverage": float(kept[at] / kept[-1]),
        "risk": float(wrong[at] / kept[at]),
    }


def _readable(value: float) -> float:
    return float(f"{value:.6g}")
