import json
import math
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import holdwater
from holdwater import InputError, RunFolderError, SettingsError
from holdwater.cli.main import app
from tests.labelled import chain, labelled_rows, scored
from tests.stand_ins import ContainsEntailment, HashedEntailment, SeededGenerator

GOLDEN = Path(__file__).with_name("calibration-v1.json")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = labelled_rows(300) + labelled_rows(20, kind="tokens")
    return scored(rows, tmp_path_factory.mktemp("labelled"), shard_size=100)


@pytest.fixture(scope="module")
def fitted(run, tmp_path_factory):
    return holdwater.calibrate(run.path, tmp_path_factory.mktemp("fitted") / "calibration.json", error_rate=0.3)


def test_a_version_1_file_keeps_its_meaning():
    rows = [
        {"original": chain(["a", "b"], 4), "samples": [chain(["a", "b"], 4)], "paraphrased": [chain(["a", "c"], 5)]},
        {"original": ["a"], "samples": [["a"]], "gold": "4"},
        {"original": chain(["a"], 4)},
        {"kind": "tokens", "original": "1. a\nFinal answer: 4", "samples": ["1. a\nFinal answer: 4"]},
    ]
    run = scored(rows, calibration=GOLDEN)
    log_odds = 0.5 - 2 + 0.3 - 0.05 - 0.2 - 0.4 + 0.1 + 0 + 0.3 + 0.6 + 0.35 - math.log(2) + 0.1 + 0.01
    assert run.scores["confidence"].to_pylist() == [pytest.approx(1 / (1 + math.exp(-log_odds))), 0, None, None]
    assert (run.stats["confidences_null"], run.stats["confidences_partial"]) == (2, 1)
    assert run.manifest["settings"]["calibration"] == "f94cb8eb28a919bd"


def test_a_new_file_has_the_layout_of_version_1(fitted):
    new, golden = (json.loads(path.read_text()) for path in (fitted.path, GOLDEN))
    assert new | {"kinds": None} == golden | {"kinds": None}
    new, golden = new["kinds"]["cot"], golden["kinds"]["cot"]
    assert new.keys() == golden.keys() and new["validation"].keys() == golden["validation"].keys()
    assert all(term.keys() == golden["features"]["unanimous"].keys() for term in new["features"].values())


def test_the_cross_validation_foretells_new_questions(run, fitted):
    (figures,) = fitted.validation.to_pylist()
    correct = run.scores["correct"].to_numpy()[:300]
    assert figures["auroc"] == pytest.approx(roc_auc_score(correct, fitted.held_out["confidence"].to_numpy()))
    new = scored(labelled_rows(600, seed=1), calibration=fitted.path).scores
    correct, confidence = new["correct"].to_numpy(), new["confidence"].to_numpy()
    assert figures["auroc_low"] < roc_auc_score(correct, confidence) < figures["auroc_high"]
    assert confidence.mean() == pytest.approx(correct.mean(), abs=0.06)
    assert 1 - correct[confidence >= figures["threshold"]].mean() < 0.3


def test_a_kind_with_too_few_labels_is_skipped_with_its_cause(fitted):
    assert fitted.skipped == {"tokens": "it has 20 labelled answers with probes, and a fit needs 50"}


def test_one_question_under_two_ids_stays_in_one_fold():
    rows = labelled_rows(60)
    rows += [row | {"id": "again " + row["id"]} for row in labelled_rows(60, seed=1)]
    folds = holdwater.calibrate(scored(rows)).held_out["fold"].to_pylist()
    assert folds[:60] == folds[60:]


def test_confidence_depends_on_neither_gold_nor_sharding(run, fitted, tmp_path):
    again = scored(run.path, tmp_path / "again", calibration=fitted.path, shard_size=40, seed=3, limit=30)
    blind = scored([row | {"gold": None} for row in labelled_rows(30)], calibration=fitted.path)
    np.testing.assert_allclose(again.scores["confidence"].to_numpy(), blind.scores["confidence"].to_numpy())
    assert "confidence" not in scored(again.path).scores.column_names
    with pytest.raises(RunFolderError, match="calibration was"):
        scored(run.path, again.path, calibration=GOLDEN, shard_size=40, seed=3, limit=30)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"entailment": "soft"}, "entailment was 'mutual', now 'soft'"), ({"nli": HashedEntailment()}, "nli name was")],
)
def test_other_settings_are_refused_before_any_work(fitted, tmp_path, options, message):
    with pytest.raises(SettingsError, match=message):
        scored(labelled_rows(2), tmp_path / "run", calibration=fitted.path, **options)
    assert not (tmp_path / "run").exists()


def test_a_file_from_a_generated_run_binds_to_its_generation(tmp_path):
    questions = [{"question": f"What is {number} modulo 2?", "gold": str(number % 2)} for number in range(60)]
    options = {"nli": ContainsEntailment(), "samples": 3, "paraphrases": 0}
    first = holdwater.run(questions, SeededGenerator(), tmp_path / "first", **options)
    file = holdwater.calibrate(first, tmp_path / "file.json").path
    direct = holdwater.run(questions, SeededGenerator(), calibration=file, **options)
    assert direct.manifest["settings"]["calibration"] and direct.scores["confidence"].null_count == 0
    assert scored(first.path, calibration=file).scores["confidence"].equals(direct.scores["confidence"])
    assert holdwater.run(questions[:1], SeededGenerator(), calibration=file, seed=5, **options).stats["complete"]
    with pytest.raises(SettingsError, match="samples was 3, now 4"):
        holdwater.run(questions, SeededGenerator(), calibration=file, **options | {"samples": 4})
    with pytest.raises(SettingsError, match="can't be shown to come from the same model"):
        scored(labelled_rows(2), calibration=file)
    with pytest.raises(SettingsError, match="fitted on saved replies"):
        holdwater.run(questions, SeededGenerator(), calibration=GOLDEN, **options)


@pytest.mark.parametrize(
    ("count", "change", "message"),
    [
        (30, lambda row, n: {}, "30 labelled answers with probes, and a fit needs 50"),
        (60, lambda row, n: {"gold": None}, "no question has a `gold`"),
        (60, lambda row, n: {"gold": "1"}, "all 60 labelled answers are wrong"),
        (60, lambda row, n: {"original": chain(["a"], 7 + (n < 4))}, "4 distinct questions got a wrong answer"),
        (60, lambda row, n: {"samples": [], "paraphrased": []}, "0 labelled answers with probes"),
    ],
)
def test_labels_that_cannot_be_fitted_are_refused(tmp_path, count, change, message):
    run = scored([row | change(row, number) for number, row in enumerate(labelled_rows(count))])
    with pytest.raises(InputError, match=message):
        holdwater.calibrate(run, tmp_path / "file.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "format version 2"),
        ('"kinds"', '"kind"', "it lacks 'kinds'"),
        ('"intercept": 0.5', '"intercept": NaN', "nan is not a finite number"),
        ('"std": 1.0', '"std": 0', "std of log_steps"),
        ("unanimous", "luck", "no feature 'luck'"),
        ("{", "[", "is not a calibration file"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "file.json").write_text(GOLDEN.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        scored(labelled_rows(1), calibration=tmp_path / "file.json")


def test_only_a_calibration_file_is_replaced(run):
    with pytest.raises(SettingsError, match="is no calibration file"):
        holdwater.calibrate(run, run.path / "manifest.json")
    assert holdwater.open_run(run.path).manifest == run.manifest


def test_the_command_prints_the_validation_and_the_threshold(run, fitted):
    (figures,) = fitted.validation.to_pylist()
    result = CliRunner().invoke(app, ["calibrate", str(run.path), "-o", str(fitted.path), "--error-rate", "0.3"])
    for words in (f"AUROC {figures['auroc']:.3f}", "calibration error", "under 30%, keep", "tokens gets no confidence"):
        assert words in result.output
