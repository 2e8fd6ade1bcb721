import json
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import holdwater
from holdwater import InputError, RunFolderError, SettingsError
from holdwater.cli.main import app
from holdwater.engine.entailment.settings import NliSettings
from holdwater.runs.calibration import as_fitted
from holdwater.scoring.settings import ScoringSettings
from tests.labelled import chain, labelled_rows, scored
from tests.scoring.probing.scripted import Scripted, asked
from tests.stand_ins import ContainsEntailment, HashedEntailment, SeededGenerator

GOLDEN = Path(__file__).with_name("calibration-v1.json")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = labelled_rows(300) + labelled_rows(20, kind="tokens")
    return scored(rows, tmp_path_factory.mktemp("labelled"), shard_size=100)


@pytest.fixture(scope="module")
def fitted(run, tmp_path_factory):
    return holdwater.calibrate(run.path, tmp_path_factory.mktemp("fitted") / "calibration.json", error_rate=0.45)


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


def test_a_version_1_file_gets_the_trust_that_it_was_fitted_on(tmp_path):
    stored = json.loads(GOLDEN.read_text())
    stored["kinds"]["cot"] |= {"intercept": 0, "features": {"trust": {"weight": 1, "mean": 0, "std": 1}}}
    (tmp_path / "file.json").write_text(json.dumps(stored))
    samples = [chain(["a"], answer) for answer in (4, 4, 5)]
    rows = [{"original": {"text": chain(["a"], 4), "logprobs": each}, "samples": samples} for each in ([-4, -6], None)]
    scores = scored(rows, calibration=tmp_path / "file.json").scores
    trust = np.array([(2 + 1 / 2) / 4, 2 / 3])
    np.testing.assert_allclose(scores["confidence"].to_numpy(), 1 / (1 + np.exp(-trust)))
    assert scores["accepted"].to_pylist() == [None, None]


def test_a_new_file_adds_a_gate_to_the_layout_of_version_1(fitted):
    new, golden = (json.loads(path.read_text()) for path in (fitted.path, GOLDEN))
    assert new.keys() == golden.keys() and new["format_version"] == 2
    new, golden = new["kinds"]["cot"], golden["kinds"]["cot"]
    assert new.keys() == {*golden, "gate"} and new["validation"].keys() == {*golden["validation"], "more_labels"}
    assert all(term.keys() == golden["features"]["unanimous"].keys() for term in new["features"].values())
    assert (new["gate"]["scope"]["probes"], new["gate"]["scope"]["samples"]) == ([6, 6], [3, 3])


def sure(answer=7, probes=4, logprobs=(-1,), **more):
    reply = {"text": chain(["a"], answer), "logprobs": logprobs and list(logprobs)}
    return {"original": reply, "samples": [reply] * probes, "model": "small"} | more


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """Fitted on four probes, and on a few questions with one or by another writer."""
    right = [sure(logprobs=[-1 - n % 3], gold="7") for n in range(150)]
    wrong = [sure(8, logprobs=[-5], gold="7") | {"samples": [chain(["a"], 9)] * 4}] * 50
    rare = [sure(probes=1, gold="7")] * 20 + [sure(model="seldom", gold="7")] * 2
    run = holdwater.score(right + wrong + rare, measure="trust")
    return holdwater.calibrate(run, tmp_path_factory.mktemp("gate") / "gate.json").path


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (sure(probes=1), "unlike_probes"),
        (sure(probes=0), "unlike_probes"),
        (sure(probes=12), "unlike_probes"),
        (sure(probes=1) | {"paraphrased": [chain(["a"], 7)] * 3}, "unlike_probes"),
        (sure() | {"samples": [chain(["a"], 7), *[{"text": "", "finish_reason": "length"}] * 3]}, "unlike_probes"),
        (sure(model="large"), "unlike_writer"),
        (sure(model="seldom"), "unlike_writer"),
        (sure("yes"), "unlike_answer"),
        (sure(logprobs=None), "unlike_evidence"),
    ],
)
def test_a_question_unlike_the_labelled_ones_is_not_accepted(gate, row, cause):
    run = holdwater.score([sure(), sure(model=None), row], measure="trust", calibration=gate)
    assert run.scores["accepted"].to_pylist() == [True, True, False]
    assert run.stats[cause] == 1


def test_the_summary_counts_the_unlike_and_reports_a_shift(gate, tmp_path):
    def summary(rows, name):
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        command = ["score", str(tmp_path / "rows.jsonl"), "-o", str(tmp_path / name), "--calibration", str(gate)]
        return " ".join(CliRunner().invoke(app, [*command, "--measure", "trust"]).output.split())

    split = sure(8, logprobs=[-5], accepted="theirs") | {"samples": [chain(["a"], 9)] * 4}
    alike = summary([*(sure(logprobs=[-1 - n % 3]) for n in range(30)), *[split] * 10, sure(probes=1)], "alike")
    assert "Accepted the answers to 30 of 41 questions" in alike and "shifted" not in alike
    assert "1 answer not accepted" in alike
    assert "The scores have shifted" in summary([split] * 40, "harder")
    assert holdwater.open_run(tmp_path / "harder").scores["input_accepted"][0].as_py() == "theirs"


def test_a_file_needs_the_audit_that_its_trust_was_weighed_by(tmp_path):
    rows = labelled_rows(80)
    plain = holdwater.calibrate(holdwater.score(rows, measure="trust"))
    assert "trust" not in plain.weights["feature"].to_pylist()
    file = holdwater.calibrate(holdwater.score(rows, measure=["trust", "audit"]), tmp_path / "file.json").path
    with pytest.raises(SettingsError, match="needs --measure audit"):
        holdwater.score(rows, measure="trust", calibration=file)


def test_a_file_keeps_the_defaults_that_it_was_fitted_with(fitted, tmp_path):
    former = "cross-encoder/nli-deberta-v3-base"
    (tmp_path / "file.json").write_text(GOLDEN.read_text().replace("contains", former))
    scoring, nli = as_fitted(tmp_path / "file.json", ScoringSettings(), NliSettings())
    assert (nli.nli, scoring.match_unrelated, scoring.max_pairs) == (former, True, 20_000)
    scoring, nli = as_fitted(tmp_path / "file.json", ScoringSettings(max_pairs=9), NliSettings(nli="my/own"))
    assert (nli.nli, scoring.max_pairs) == ("my/own", 9)
    assert as_fitted(fitted.path, ScoringSettings(), NliSettings()) == (ScoringSettings(), NliSettings())


def test_a_judges_verdict_is_evidence_and_binds_the_judge(tmp_path):
    def judge(name):
        model = Scripted(lambda request: "No" if "maybe" in asked(request) else "Yes")
        model.name = name
        return {"measure": ["answers", "judge"], "model": model}

    firm, hedged = sure(gold="7"), sure(gold="8") | {"original": chain(["maybe"], 7)}
    rows = [row | {"question": f"How many in box {n}?"} for n, row in enumerate([firm, hedged] * 120)]
    file = holdwater.calibrate(holdwater.score(rows, **judge("strict")), tmp_path / "file.json").path
    run = holdwater.score(rows[:2], calibration=file, **judge("strict"))
    assert run.scores["accepted"].to_pylist() == [True, False]
    with pytest.raises(SettingsError, match="judge name was 'strict'"):
        holdwater.score(rows[:2], calibration=file, **judge("lax"))
    with pytest.raises(SettingsError, match="needs --measure judge"):
        holdwater.score(rows[:2], calibration=file, measure="answers")


def test_a_users_column_for_each_reply_is_evidence(tmp_path):
    class Hedging(holdwater.Measure):
        name = "hedging"
        columns = (holdwater.Column("firm", pa.float64(), "firmness", "no maybe", tables=("explanations",)),)

        def compute(self, shard):
            return {"firm": [float("maybe" not in reply.text) for each in shard.questions for reply in each.replies]}

    firm, hedged = sure(gold="7"), sure(gold="8") | {"original": chain(["maybe"], 7)}
    measure = ["answers", Hedging()]
    file = holdwater.calibrate(holdwater.score([firm, hedged] * 120, measure=measure), tmp_path / "file.json").path
    run = holdwater.score([firm, hedged], measure=measure, calibration=file)
    assert run.scores["accepted"].to_pylist() == [True, False]
    with pytest.raises(InputError, match="no feature 'firm'"):
        holdwater.score([firm], measure="answers", calibration=file)


def test_the_cross_validation_foretells_new_questions(run, fitted):
    (figures,) = fitted.validation.to_pylist()
    correct = run.scores["correct"].to_numpy()[:300]
    assert figures["auroc"] == pytest.approx(roc_auc_score(correct, fitted.held_out["confidence"].to_numpy()))
    new = scored(labelled_rows(600, seed=1), calibration=fitted.path).scores
    correct, confidence = new["correct"].to_numpy(), new["confidence"].to_numpy()
    (later,) = holdwater.statistics.auroc(new, "confidence").to_pylist()  # a sample too, with its own interval
    assert later["low"] < figures["auroc_high"] and figures["auroc_low"] < later["high"]
    assert confidence.mean() == pytest.approx(correct.mean(), abs=0.06)
    assert np.array_equal(new["accepted"].to_numpy(), confidence >= figures["threshold"])
    assert 1 - correct[new["accepted"].to_numpy()].mean() < 0.45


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
        ('"format_version": 1', '"format_version": 3', "format version 3"),
        ('"kinds"', '"kind"', "kinds: field required"),
        ('"intercept": 0.5', '"intercept": NaN', "intercept: input should be a finite number"),
        ('"std": 1.0', '"std": 0', "log_steps.std: input should be greater than 0"),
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
    result = CliRunner().invoke(app, ["calibrate", str(run.path), "-o", str(fitted.path), "--error-rate", "0.45"])
    for words in (f"AUROC {figures['auroc']:.3f}", "calibration error", "under 45%, keep", "tokens gets no confidence"):
        assert words in result.output
