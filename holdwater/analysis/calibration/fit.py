"""Fits the confidence and its gate, and measures them on questions that the fit never saw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betaincc
from sklearn.linear_model import LogisticRegression

from holdwater.analysis.calibration.features import Evidence
from holdwater.analysis.calibration.model import Calibrated, Gate, Logistic, Scope, Term
from holdwater.analysis.ranking import HAIR, Tally, sweep, tenths
from holdwater.wording import counted

FOLDS = 5
FEWEST_LABELS = 50
FEWEST_OF_A_CLASS = 10

# The chance that a gate's true error rate is over the one asked for. At 5%, sampling noise makes the rate that is
# seen in a later batch exceed it about one time in ten.
_LEVEL = 0.01
_TEACHING = 0.25  # the share of questions that set the weights, so that the rest can test the gate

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


def cross_validate(
    found: Mapping[str, np.ndarray], correct: np.ndarray, folds: np.ndarray, teaches: np.ndarray | None = None
) -> np.ndarray:
    """Each row's confidence from a model fitted on the other folds. With `teaches`, only those rows set the order."""
    confidence = np.empty(len(correct))
    for fold in range(FOLDS):
        held = folds == fold
        own, marks = _rows(found, ~held), correct[~held]
        model = fit(own, marks) if teaches is None else _rescaled(_ranking(own, marks, teaches[~held]), own, marks)
        confidence[held] = model.predict(_rows(found, held))
    return confidence


def calibrate_kind(
    evidence: Evidence, correct: np.ndarray, questions: np.ndarray, error_rate: float, seed: int
) -> tuple[Calibrated, np.ndarray, np.ndarray]:
    """Learn then Test (Angelopoulos et al.): some questions rank the answers, and the others test thresholds.

    It also returns each row's fold, and its cross-validated confidence.
    """
    found, (teaches, is_trial) = evidence.found, _split(questions, seed)
    ranking = _ranking(found, correct, teaches)
    model, scope = _rescaled(ranking, found, correct), Scope.of(evidence.take(teaches), ranking.features)
    covered, confidence = scope.covers(evidence), model.predict(found)
    taught, tests = covered & teaches, covered & is_trial & ~teaches
    candidates = _candidates(confidence[taught], ranking.predict(found)[taught], tests.sum(), error_rate)
    threshold = lowest_safe(candidates, confidence[tests], correct[tests], error_rate)
    folds = deal_folds(correct, questions, seed)
    held_out = cross_validate(found, correct, folds, None if threshold is None else teaches)
    figures = _validate(held_out, found["answer_agreement"], correct, seed)
    figures |= {"error_rate": error_rate, "threshold": threshold, "coverage": None, "risk": None, "more_labels": None}
    if threshold is None:  # with no guarantee to keep, every label can set the weights
        model, trials = fit(found, correct), covered & is_trial
        growth = _growth_needed(held_out[trials], correct[trials], error_rate)
        figures["more_labels"] = growth and int(float(f"{(growth - 1) * len(correct):.2g}"))
    else:
        kept = tests & (confidence >= threshold - HAIR)
        figures |= {"coverage": kept.sum() / (is_trial & ~teaches).sum(), "risk": (~correct[kept]).mean()}
    confidence = model.predict(found)
    cuts = np.unique(np.quantile(confidence, np.arange(1, 10) / 10)).tolist()
    deciles = [(cut, _readable(np.mean(confidence >= cut - HAIR))) for cut in cuts]
    gate = Gate(error_rate, threshold, scope, len(confidence), deciles)
    return Calibrated(model.intercept, model.features, gate, figures), folds, held_out


def _split(questions: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that teach, and those that may be trials.

    A question that is asked twice is one trial. Its row is drawn at random, since the first may always be one model's.
    """
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(questions))
    distinct, firsts = np.unique(questions[shuffled], return_index=True)
    teaching = random.permutation(distinct)[: round(_TEACHING * len(distinct))]
    return np.isin(questions, teaching), np.isin(np.arange(len(questions)), shuffled[firsts])


def _ranking(found: Mapping[str, np.ndarray], correct: np.ndarray, rows: np.ndarray) -> Logistic:
    if correct[rows].all() or not correct[rows].any():
        return Logistic(0.0, {"answer_agreement": Term(1.0, 0.0, 1.0)})
    return fit(_rows(found, rows), correct[rows])


def _rescaled(model: Logistic, found: Mapping[str, np.ndarray], correct: np.ndarray) -> Logistic:
    """Platt's scaling. It keeps the order of the answers, so it may use the labels that test the gate."""
    platt = fit({"answer_agreement": model.log_odds(found)}, correct)  # the name gives it the free prior
    scale = platt.features.get("answer_agreement", Term(0.0, 0.0, 1.0))
    slope = max(scale.weight, 0.001) / scale.std
    terms = {name: replace(term, weight=term.weight * slope) for name, term in model.features.items()}
    return Logistic(platt.intercept + slope * (model.intercept - scale.mean), terms)


def _candidates(confidence: np.ndarray, expected: np.ndarray, trials: int, error_rate: float) -> np.ndarray:
    """Thresholds in the order of their testing: downwards from the one that the fit expects to pass most easily.

    The highest would keep too few answers to prove anything, and the first failure ends the tests.
    """
    if not len(confidence):
        return confidence
    order, scale = np.argsort(-confidence), trials / len(confidence)
    thresholds = np.unique(confidence)[::-1]
    kept = np.searchsorted(-confidence[order], -thresholds, side="right")
    wrong = np.cumsum(1 - expected[order])[kept - 1]
    return thresholds[np.argmin(_p_values(kept * scale, wrong * scale, error_rate)) :]


def lowest_safe(candidates: np.ndarray, confidence: np.ndarray, correct: np.ndarray, error_rate: float) -> float | None:
    """Fixed-sequence testing: it stops at the first threshold that fails, and so needs no correction."""
    kept, _, wrong = sweep(confidence, correct, candidates)
    passed = np.cumprod(_p_values(kept, wrong, error_rate) <= _LEVEL).sum()
    return float(candidates[passed - 1]) if passed else None


def _growth_needed(confidence: np.ndarray, correct: np.ndarray, error_rate: float) -> float | None:
    """How many times as many labels would probably pass a threshold. None if a hundred times would not."""
    kept, _, wrong = sweep(confidence, correct, np.unique(confidence))
    risk = (wrong + 1) / (kept + 2)  # a short run of right answers does not promise a risk of 0
    for growth in np.geomspace(1.25, 100, 40).tolist():
        trials = kept * growth * (1 - _TEACHING)
        if (_p_values(trials, trials * risk, error_rate) <= _LEVEL / 10).any():  # with room for bad luck
            return float(growth)
    return None


def _p_values(kept: np.ndarray, wrong: np.ndarray, error_rate: float) -> np.ndarray:
    """The binomial chance of so few wrong answers, were their true share `error_rate`. Counts may be fractions."""
    return np.where(wrong < kept, betaincc(wrong + 1, np.maximum(kept - wrong, HAIR), error_rate), 1.0)


def _validate(confidence: np.ndarray, answer_agreement: np.ndarray, correct: np.ndarray, seed: int) -> dict[str, Any]:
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
    }


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The gap between confidence and accuracy in each tenth, weighted by its questions."""
    return float(np.abs(np.bincount(tenths(confidence), confidence - correct)).sum() / len(correct))


def _rows(found: Mapping[str, np.ndarray], rows: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[rows] for name, values in found.items()}


def _readable(value: float) -> float:
    return float(f"{value:.6g}")
