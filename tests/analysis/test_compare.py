import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import holdwater
from holdwater.cli.main import app
from holdwater.runs.comparing import add_verdicts, pair, sharing


def rows(answers, agreeing=None, **more):
    agreeing = agreeing or [1] * len(answers)
    return [
        {"id": f"q{n}", "question": f"Question {n}?", "gold": "7", "original": f"The answer is {answer}.", **more}
        | {"samples": [f"The answer is {answer if k < same else 100 + k}." for k in range(4)]}
        for n, (answer, same) in enumerate(zip(answers, agreeing, strict=True))
    ]


def scored(given, output=None, **options):
    return holdwater.score(given, output, measure="answers", **options)


def by_score(comparison):
    return {row["score"]: row for row in comparison.table.to_pylist()}


A, B = [7] * 22 + [8] * 18, [8] * 2 + [7] * 34 + [8] * 4


def test_the_tests_are_scipys():
    same_a, same_b = np.random.default_rng(0).integers(0, 5, (2, 40)).tolist()
    found = holdwater.compare(scored(rows(A, same_a)), scored(rows(B, same_b)[::-1]))
    accuracy, agreement = by_score(found)["correct"], by_score(found)["answer_agreement"]
    assert (accuracy["difference"], accuracy["verdict"]) == (pytest.approx(12 / 40), "higher")
    assert accuracy["p"] == stats.binomtest(14, 16).pvalue
    assert 0 < accuracy["low"] < 0.3 < accuracy["high"] < 0.5
    expected = stats.ttest_rel(np.divide(same_b, 4), np.divide(same_a, 4))
    assert [agreement[name] for name in ("p", "low", "high")] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
    assert found.findings["run 2 against run 1, cot"][:2] == [
        "They share 40 questions, paired by id, of 40 and 40.",
        f"Accuracy is higher in run 2: 85.0% in run 2 against 55.0% in run 1 (p = {accuracy['p_adjusted']:.3f}).",
    ]


def test_row_numbers_in_another_order_are_paired_by_text():
    first, second = ([row | {"id": None} for row in given] for given in (rows(A), rows(A)[:4:-1]))
    found = holdwater.compare(scored(first), scored(second))
    assert next(iter(found.findings.values()))[0] == "They share 35 questions, paired by text, of 40 and 35."
    assert {(row["difference"], row["p"], row["verdict"]) for row in found.table.to_pylist()} == {
        (0, 1, "no clear difference")
    }


def test_other_prompts_under_the_same_ids_are_paired_and_named():
    second = [row | {"question": "Please: " + row["question"]} for row in rows(B)]
    found = holdwater.compare(scored(rows(A)), scored(second))
    assert "paired by id, of 40 and 40. The question's text differs in 40" in next(iter(found.findings.values()))[0]


@pytest.mark.parametrize("question", [{}, {"question": None}], ids=["by text", "by id"])
def test_the_groups_of_one_run(tmp_path, question):
    for name, answers in (("small", A), ("[b]large", B)):
        lines = (json.dumps(row | question) for row in rows(answers, model=name))
        (tmp_path / f"{name[-5:]}.jsonl").write_text("\n".join(lines))
    run = scored([tmp_path / "small.jsonl", tmp_path / "large.jsonl"], tmp_path / "run", per_file=True)
    printed = CliRunner().invoke(app, ["compare", str(run.path), "--by", "model"]).output
    assert "Accuracy is higher in [b]large: 85.0%" in printed
    assert "+0.300" in printed


def test_few_or_no_shared_questions_are_too_few_to_tell():
    found = holdwater.compare(scored(rows([8] * 6)), scored(rows([7] * 6)))
    assert by_score(found)["correct"]["verdict"] == "too few to tell"
    assert next(iter(found.findings.values()))[0].endswith("That is too few to tell.")
    other = [row | {"id": "x" + row["id"], "question": "Other?"} for row in rows(B)]
    found = holdwater.compare(scored(rows(A)), scored(other))
    assert len(found.table) == 0
    assert next(iter(found.findings.values())) == [
        "Of 40 and 40 questions they share none, by text or by id and gold, so nothing is compared."
    ]


@pytest.mark.parametrize("question", ["Other?", None])
def test_ids_whose_golds_disagree_are_other_questions(question):
    for gold, pairs in (("8", []), ("7.0", [40])):
        other = [row | {"question": question, "gold": gold} for row in rows(B)]
        assert holdwater.compare(scored(rows(A)), scored(other)).table["questions"].to_pylist()[:1] == pairs


@pytest.mark.parametrize("gold", [str, lambda n: "yes" if n * n % 7 < 2 else "no"], ids=["numbers", "yes or no"])
def test_row_numbers_that_slip_late_pair_no_other_questions(gold):
    given = [{"gold": gold(n), "original": f"The answer is {gold(n)}."} for n in range(300)]
    a, b = (scored(each).scores for each in (given, given[:200] + given[201:]))
    pairing = pair(a, b)
    assert len(pairing.a) >= 170 and pairing.a.max() < 200
    assert f"Left out: {299 - len(pairing.a)} more" in sharing(pairing, 300, 299)


def test_row_numbers_that_nothing_bears_out_pair_only_runs_of_one_length():
    given = [{"original": f"The answer is {n}.", "gold": str(n) if n < 10 else None} for n in range(50)]
    whole, gapped = (scored(each).scores for each in (given, given[:20] + given[21:]))
    assert (len(pair(whole, whole).a), len(pair(whole, gapped).a)) == (50, 10)


@pytest.mark.parametrize(("question", "pairs"), [({}, 40), ({"question": None}, 39), ({"question": "Sum up."}, 39)])
def test_one_corrected_gold_costs_at_most_its_question(question, pairs):
    first, second = ([row | question for row in rows(A)] for _ in range(2))
    second[5]["gold"] = "9"
    assert len(pair(scored(first).scores, scored(second).scores).a) == pairs


def test_verdicts_allow_for_the_number_of_tests():
    tests = [{"p": p, "questions": 100, "difference": 1} for p in (0.04, 0.01, 0.03, 0.5)]
    add_verdicts(tests)
    assert [row["p_adjusted"] for row in tests] == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert [row["verdict"] == "higher" for row in tests] == [False, True, False, False]


def test_a_side_with_no_probes_has_no_vote_to_compare():
    alone = [row | {"samples": []} for row in rows(A)]
    assert list(by_score(holdwater.compare(scored(alone), scored(rows(B))))) == ["correct"]


@pytest.mark.parametrize(
    ("by", "cause"), [(None, "two runs"), ("kind", "makes 1"), ("id", "makes 40"), ("x", "no column")]
)
def test_what_cannot_be_compared(by, cause):
    with pytest.raises(holdwater.SettingsError, match=cause):
        holdwater.compare(scored(rows(A)), by=by)
