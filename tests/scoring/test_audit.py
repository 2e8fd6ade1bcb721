"""The audit of one reply. The steps in `cases/` are made up, and model-labelled."""

import json
import random
from pathlib import Path

import pytest

import holdwater
from holdwater.scoring.measures.audit import quantities, sums

BAKER = "A baker fills 12 trays with 4 pies each and sells 19. How many are left?"
RIGHT = ["The trays hold 12 × 4 = 48 pies.", "After selling 19, 48 - 19 = 29 are left."]


def audit(steps, answer, question=BAKER):
    text = "\n".join([*(f"Step {number}: {step}" for number, step in enumerate(steps, 1)), f"Final answer: {answer}"])
    return audited(text, question)


def audited(original, question=BAKER, **options):
    (row,) = holdwater.score(
        [{"question": question, "original": original}], measure="audit", **options
    ).scores.to_pylist()
    return row | {"notes": [tuple(note.values()) for note in row["audit_notes"] or ()]}


def test_a_false_sum_on_one_line():
    row = audited(
        "Step 1: The trays hold 12 × 4 = 46 pies. Step 2: After selling 19, 46 - 19 = 27 are left. Answer: 27"
    )
    assert (row["audit_step"], row["notes"]) == (0, [(0, "false_sum", "12 × 4 is 48, not 46.")])
    assert row["soundness"] < 0.25


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize(("name", "is_false"), [("innocent_steps", False), ("false_steps", True)])
def test_only_a_step_with_no_innocent_reading_is_surely_wrong(name, is_false, is_split):
    steps = (Path(__file__).parent / "cases" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    replies = [[step, "The answer is 9999."] if is_split else f"{step}\nFinal answer: 9999" for step in steps]
    scores = holdwater.score([{"question": "How many?", "original": each} for each in replies], measure="audit").scores
    found = scores["audit_step"].to_pylist()
    assert [step for step, at in zip(steps, found, strict=True) if (at is not None) != is_false] == []


def test_any_sum_is_checked_as_python_works_it_out():
    draw = random.Random(0)
    for _ in range(500):
        a, b, c, d = (draw.randint(2, 999) for _ in range(4))
        form = draw.choice(["{} {} {} {} {} {} {}", "({} {} {}) {} {} {} {}", "{} {} ({} {} {}) {} {}"])
        text = form.format(a, draw.choice("+-*"), b, draw.choice("+-*"), c, draw.choice("+-*"), d)
        value = eval(text)
        for stated in (value, value + draw.choice([-10, -1, 1, 10])):
            (found,) = sums.read_step(f"So {text} = {stated}.").sums
            assert (found.fault is None) == (stated == value), text


@pytest.mark.parametrize(
    ("steps", "answer", "notes"),
    [
        (RIGHT, 29, []),
        (RIGHT[:1], 48, [(None, "unused_quantity", "The question's 19 is never used.")]),
        (RIGHT, 35, [(1, "contradicted_answer", "The last step gives 29, but the answer is 35.")]),
        (RIGHT, 48, [(1, "contradicted_answer", "The last step gives 29, but the answer is 48.")]),
        (
            ["There are 12 trays of 4 pies.", "He sells 19."],
            83,
            [(None, "unreached_answer", "No step works out the answer, 83.")],
        ),
        (
            [*RIGHT, "He bakes 83 more, so 29 + 83 = 112."],
            112,
            [(2, "number_from_nowhere", "83 is not given, and no step works it out.")],
        ),
        ([RIGHT[0], "He has 19 - 4 = 15."], 15, [(0, "dropped_result", "48 is worked out and never used.")]),
        ([*RIGHT, *RIGHT, *RIGHT], 29, [(4, "loop", "From here it repeats its earlier steps.")]),
        (
            ["Let x be what is left, so x + 19 = 48.", "x = 31"],
            31,
            [(1, "false_equation", "x + 19 = 48 gives x = 29, so x = 31 does not follow.")],
        ),
    ],
)
def test_each_kind_of_note(steps, answer, notes):
    row = audit(steps, answer)
    assert set(notes) <= set(row["notes"])
    assert (row["soundness"] == 1 and not row["notes"]) if not notes else row["soundness"] < 0.85
    assert row["audit_step"] == next((at for at, kind, _ in notes if kind == "false_equation"), None)


@pytest.mark.parametrize(
    ("question", "steps", "answer"),
    [
        (BAKER, [*RIGHT, "Check: 29 + 19 = 48."], 29),
        (BAKER, ["The answer is 29.", *RIGHT], 29),
        (BAKER, ["The trays hold 48 pies.", "That leaves 29."], 29),
        (BAKER, ["12 × 4 = 48 - 19 = 29"], 29),
        (BAKER, ["Let x be what is left.", "x + 19 = 12 × 4", "x = 29"], 29),
        ("A coat costs $80 and is 25% off. What is paid?", ["80 × 0.75 = 60"], 60),
        ("A coat costs $80 and is 25% off. What is paid?", ["25% of $80 is $20.", "$80 - $20 = $60"], 60),
        ("A bus seats 45. How many do 130 pupils need?", ["130 / 45 ≈ 2.89", "Round up to 3."], 3),
        ("How many of 250 eggs are left from boxes of 17?", ["250 ÷ 17 = 14 remainder 12"], 12),
        (
            "Ann runs 35 minutes a day. How many hours is that in 6 weeks?",
            ["6 × 7 = 42 days", "42 × 35 = 1,470", "1,470 / 60 = 24.5"],
            24.5,
        ),
        ("3/4 of 84 melons are ripe. How many are not?", ["Three quarters of 84 is 63.", "84 - 63 = 21"], 21),
        ("A film starts at 7:45 and lasts 110 minutes. How many minutes past 9 does it end?", ["It ends at 9:35."], 35),
        ("Find the hypotenuse for legs of 21 and 20.", ["21² + 20² = 841", "√841 = 29"], 29),
        (
            "Rooms cover 960, 1200 and 1000 square feet. In all?",
            ["960 square feet + 1200 square feet + 1000 square feet = 3160"],
            3160,
        ),
    ],
)
def test_correct_working_has_no_note(question, steps, answer):
    row = audit(steps, answer, question)
    assert row["notes"] == [] and row["soundness"] > 0.5


def test_a_slip_is_none_once_it_is_put_right_but_stands_if_it_is_carried_on():
    slip = "<think>\nThe trays hold 12 × 4 = 46 pies.\n\nWait, let me check that.\n\n{}\n</think>\nThe answer is {}."
    mended = audited(slip.format("It is 48 pies, and 48 - 19 = 29.", 29), score_text="thinking")
    kept = audited(slip.format("It looks fine, and 46 - 19 = 27.", 27), score_text="thinking")
    assert (mended["audit_step"], mended["notes"], kept["audit_step"]) == (None, [], 0)


@pytest.mark.parametrize(
    "reply",
    [
        ["3y - 4 = 11", "3y - 4 = -11"],
        ["The product is (2/1) * (3/2) * ...", "* (9/8) = 18/2"],
        {"text": "There are 12 trays.\nSo 12 × 40 = 48", "finish_reason": "length"},
    ],
)
def test_another_case_or_half_a_formula_is_no_slip(reply):
    assert audited(reply)["audit_step"] is None


@pytest.mark.parametrize("steps", [["Let me see...", "3 + 4 = 9"], ["Add them.", "So 1250 + 300 = 155 pies."]])
def test_neither_a_pause_nor_a_small_total_hides_a_slip(steps):
    assert audited(steps)["audit_step"] == 1


@pytest.mark.parametrize(
    "question", ["Is 3 + 4 = 9 right?", "In base 6, what is 3 + 4?", "If 1 + 2 = 5, what is 3 + 4?"]
)
def test_the_question_may_set_its_own_rules(question):
    assert audit(["We have 3 + 4 = 9."], 9, question)["audit_step"] is None


@pytest.mark.parametrize(
    "reply", ["The answer is 29.", "Pies are sold daily.\nThe answer is 29.", "Whales swim. So yes.", ""]
)
def test_with_nothing_to_check_it_is_null(reply):
    row = audited(reply)
    assert (row["soundness"], row["audit_step"], row["audit_notes"]) == (None, None, None)


def test_a_chain_about_other_numbers_is_unsound():
    assert audit(["We have 1 + 1 = 2."], 2)["soundness"] < 0.15


def test_neither_the_gold_nor_a_fraction_in_the_answer_matters():
    rows = [{"question": f"Share {n} pies among 4.", "original": f"{n} / 4 = {n / 4}", "gold": "7"} for n in (28, 29)]
    assert holdwater.score(rows, measure="audit").scores["soundness"].to_pylist() == [1, 1]


def test_the_summary_tells_what_was_found_with_no_probes(tmp_path):
    rows = [
        {"question": BAKER, "original": each} for each in (RIGHT, RIGHT[:1], ["12 × 4 = 46", "46 - 19 = 27"], "No.")
    ]
    holdwater.score(rows, tmp_path / "run", measure="audit")
    page = holdwater.report(tmp_path / "run", tmp_path / "page").path.read_text(encoding="utf-8")
    assert "A step is surely wrong in 1 of the 3 originals with working to check." in page
    assert "The audit notes a loose end, such as an unused quantity, in 1 more." in page


def test_the_work_for_each_step_does_not_grow_with_the_chain(monkeypatch):
    tried, partners = [], quantities._partners
    monkeypatch.setattr(quantities, "_partners", lambda *numbers: tried.append(1) or partners(*numbers))
    counts = []
    for length in (200, 2000):
        tried.clear()
        audit([*RIGHT, *(f"Try {1009 + 37 * (n % 40) ** 2}, take {'z' * (n % 97)}." for n in range(length))], 29)
        counts.append(len(tried))
    assert 0 < counts[1] <= 10 * counts[0]


@pytest.mark.parametrize(
    "step",
    [
        "9^9^9^9 = 1",
        "1 / 0 = 3",
        "(" * 999 + "1 + 1" + ")" * 999 + " = 3",
        "1 + " * 9999 + "1 = 5",
        "√-4 = 2",
        "9" * 999 + " × 9 = 1",
    ],
)
def test_what_has_no_value_is_passed_over(step):
    row = audit([step], 7)
    assert row["audit_step"] is None and json.dumps(row["soundness"], allow_nan=False)


def test_a_terminals_colours_are_no_numbers():
    text = "\n".join([*RIGHT, "The answer is 29."])
    assert audited(f"\x1b[1;32m{text}\x1b[0m") == audited(text)
