import math

import numpy as np
import pytest
from scipy import stats

from holdwater.analysis.calibration.features import features
from holdwater.analysis.calibration.fit import calibration_error, cross_validate, deal_folds, fit, threshold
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
    found = features(run.scores, run.explanations, ["temperature_agreement", "faithfulness"])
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
    assert list(model.terms) == ["answer_agreement", "last_support"]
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


def test_the_threshold_is_the_lowest_whose_upper_bound_keeps_the_rate():
    random = np.random.default_rng(0)
    confidence = random.random(2000).round(2)
    correct = random.random(2000) < confidence

    def bound(lowest):
        kept = correct[confidence >= lowest]
        return stats.binomtest(int((~kept).sum()), len(kept), alternative="less").proportion_ci().high

    found = threshold(confidence, correct, 0.1)
    assert found["threshold"] == min(value for value in np.unique(confidence) if bound(value) <= 0.1)
    assert found["coverage"] == np.mean(confidence >= found["threshold"]) and found["risk"] < 0.1
    assert threshold(confidence, correct, 0.001)["threshold"] is None
