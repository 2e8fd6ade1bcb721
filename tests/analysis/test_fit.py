import math

import numpy as np
import pytest
from scipy import stats

from holdwater.analysis.calibration.features import Evidence, gather
from holdwater.analysis.calibration.fit import (
    _split,
    calibrate_kind,
    calibration_error,
    cross_validate,
    deal_folds,
    fit,
    lowest_safe,
)
from tests.labelled import chain, scored


def test_features_of_known_replies():
    rows = [
        {
            "original": chain(["a", "b", "c"], 4),
            "samples": [chain(["a", "c"], 4), chain(["a", "x"], 5), ""],
            "paraphrased": [chain(["a", "b", "c"], 5), chain(["c"], 6)],
        },
        {"original": chain(["a"], 1)},
        {"original": chain(["a", "b"], "yes"), "paraphrased": [chain(["a"], "plausible"), chain(["a"], "no")]},
    ]
    run = scored(rows)
    found = gather(run.scores, run.explanations, ["temperature_agreement"]).found
    expected = {
        "answer_agreement": [0.25, math.nan, 0.5],
        "closed_answer": [0, 0, 1],
        "closed_agreement": [0, math.nan, -0.5],
        "rival_share": [0.5, math.nan, 0.5],
        "samples_lead": [0.25, math.nan, math.nan],
        "weakest_support": [0.25, math.nan, 0],
        "last_support": [0.75, math.nan, 0],
        "log_steps": [math.log(3), math.nan, math.log(2)],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, err_msg=name)


def test_the_fit_recovers_the_true_probability():
    random = np.random.default_rng(0)
    found = {"answer_agreement": random.random(20_000), "last_support": random.random(20_000)}
    found |= {"unanimous": np.ones(20_000), "faithfulness": np.full(20_000, np.nan)}
    truth = 1 / (1 + np.exp(2 - 4 * found["answer_agreement"] - found["last_support"]))
    model = fit(found, random.random(20_000) < truth)
    assert list(model.features) == ["answer_agreement", "last_support"]
    assert np.abs(model.predict(found) - truth).max() < 0.03


def test_a_row_never_sees_its_own_label():
    random = np.random.default_rng(0)
    found, correct = {"answer_agreement": random.random(100)}, random.random(100) < 0.5
    folds = deal_folds(correct, np.arange(100), 0)
    before = cross_validate(found, correct, folds)
    after = cross_validate(found, correct ^ (folds == 0), folds)
    assert np.array_equal(before == after, folds == 0)


def test_folds_keep_a_question_together_and_share_the_wrong_answers():
    questions = np.repeat(np.arange(50) * 7, 3)
    folds = deal_folds(questions >= 70, questions, 1)
    assert (np.ptp(folds.reshape(50, 3), axis=1) == 0).all()
    assert np.bincount(folds[questions < 70]).tolist() == [6] * 5


def test_calibration_error_weights_each_tenth():
    confidence, correct = np.array([0.95, 0.95, 0.95, 0.2]), np.array([True, True, False, True])
    assert calibration_error(confidence, correct) == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.8)


def drawn(count, seed):
    """An answer is right with the probability of its agreement, so the risk above t is (1 - t) / 2."""
    random = np.random.default_rng(seed)
    found = {"answer_agreement": random.random(count), "closed_answer": np.zeros(count)}
    probes = np.full(count, 4)
    evidence = Evidence(found, np.ones(count, bool), probes, probes, np.full(count, None))
    return evidence, random.random(count) < found["answer_agreement"]


def calibrated(evidence, correct, questions=None, seed=0):
    return calibrate_kind(evidence, correct, np.arange(len(correct)) if questions is None else questions, 0.2, seed)[0]


def test_thresholds_are_tested_in_order_until_one_fails():
    evidence, correct = drawn(4000, 0)
    confidence, candidates = evidence.found["answer_agreement"], np.arange(90, 0, -1) / 100
    passed = None
    for lowest in candidates:
        kept = correct[confidence >= lowest]
        if stats.binomtest(int((~kept).sum()), len(kept), 0.15, alternative="less").pvalue > 0.01:
            break
        passed = lowest
    assert 0.7 < lowest_safe(candidates, confidence, correct, 0.15) == passed
    assert lowest_safe(np.array([0.999, 0.9]), confidence, correct, 0.15) is None


def test_the_gates_true_risk_is_seldom_over_the_rate():
    grid, risks = np.linspace(0, 1, 2001), []
    for seed in range(20):
        fitted = calibrated(*drawn(3000, seed), seed=seed)
        if fitted.gate.threshold is not None:
            risks.append(1 - grid[fitted.predict({"answer_agreement": grid}) >= fitted.gate.threshold].mean())
    assert len(risks) >= 18 and np.sum(np.array(risks) > 0.2) <= 1 and np.mean(risks) > 0.12


def test_copies_of_a_question_prove_nothing():
    evidence, correct = drawn(60, 0)
    copies = np.tile(np.arange(60), 50)
    assert calibrated(evidence.take(copies), correct[copies], copies).gate.threshold is None
    assert calibrated(evidence.take(copies), correct[copies]).gate.threshold


def test_a_question_is_not_tried_by_its_first_row_alone():
    """A strong model's file comes first, and then a weak one's. Together they err 35% of the time at any agreement."""
    (evidence, _), random = drawn(4000, 0), np.random.default_rng(1)
    correct = random.random(4000) < np.repeat([0.98, 0.32], 2000)
    assert calibrated(evidence, correct, np.tile(np.arange(2000), 2)).gate.threshold is None


def test_the_labels_that_test_the_gate_do_not_set_its_order():
    evidence, correct = drawn(3000, 0)
    evidence.found["noise"] = np.random.default_rng(1).random(3000)
    teaches, _ = _split(np.arange(3000), 0)
    flipped = correct ^ (~teaches & (evidence.found["noise"] < 0.05))
    first, second = (calibrated(evidence, each).log_odds(evidence.found) for each in (correct, flipped))
    assert not np.allclose(first, second) and np.corrcoef(first, second)[0, 1] == pytest.approx(1, abs=1e-12)


def test_the_labels_that_it_asks_for_are_mostly_enough():
    enough = []
    for seed in range(10):
        if more := calibrated(*drawn(100, seed)).validation["more_labels"]:
            enough.append(calibrated(*drawn(100 + more, seed + 10)).gate.threshold)
    assert len(enough) >= 8 and enough.count(None) <= 3
