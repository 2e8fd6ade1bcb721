import pytest

from holdwater.replies import read_gold, read_reply, read_steps, same_answer

CUE = "Final Answer and Overall Confidence (0-100):"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"\boxed{\frac{1}{2}}", "0.5"),
        (r"\boxed{-\dfrac{2}{6}}", "-1/3"),
        (r"\boxed{3\frac12}", "3.5"),
        (r"\boxed{\text{\$1,234.50}}", "1234.5 [dollars]"),
        (r"\boxed{70\,000}", "70000"),
        (r"\boxed{1.8 \times 10^{1}}", "18"),
        (r"\boxed{45^\circ}", "45 [°]"),
        (r"\boxed{x = 5}", "5"),
        (r"\boxed{2\sqrt{3}}", "2√3"),
        (r"\boxed{\textbf{(B)}}", "B"),
        (r"First \boxed{3}, but on checking, $\boxed{4}$.", "4"),
        ("The answer is 50%.", "50 [%]"),
        ("The answer is −7.", "-7"),
        ("The answer is -$6.", "-6 [dollars]"),
        ("The answer is -0.0", "0"),
        ("The answer is 70\u202f000 km.", "70000 [km]"),
        ("The answer is 1,00,000.", "100000"),
        ("The answer is 1.8e1", "18"),
        ("The answer is 2½ cups", "2.5 [cup]"),
        ("The answer is $3.5 million.", "3500000 [dollars]"),
        ("The answer is $1.5k", "1500 [dollars]"),
        ("The answer is not 5, it is 6.", "6"),
        ("The answer is eighteen.", "18"),
        ("The answer is two hundred and forty-one.", "241"),
        ("The answer is 18, since 20 - 18 = 2.", "18"),
        ("The answer is 12.\nThe answer is based on 3 assumptions.", "12"),
        ("The answer is 12. No, the answer is 14.", "14"),
        ("**Answer:** She makes **$18** per day from 9 eggs", "18 [dollars/day]"),
        ("9 × 2 = 18\nAnswer: From 9 eggs she makes $18 in 1 day.", "18 [dollars]"),
        ("Answer: 84 sofas and 88 chairs, for a total of 172.", "172"),
        ("Answer: 110 - 47 = 63 are left, and 63 ÷ 7 = 9 per page", "9"),
        ("### Final Answer\n\n**42**", "42"),
        ("Answer: Let's start with the 16 eggs.\nShe eats 3.\nSo 13 are left.", "13"),
        ("Step 2: Work out the final answer\nTake the 16 eggs.\nThen 16 - 3 = 13.", "13"),
        ("#### Solution\nShe has 5 + 2 = 7.", "7"),
        ("She needs **7 packs**. That gives her 7 × 8 = 56 sticks.", "7 [packs]"),
        ("```\r\nFinal answer: 18\r\n```\r\n", "18"),
        ("<answer>\n18\n</answer>", "18"),
        ("Antwort: 1.234,50 €", "1234.5 [euros]"),
        ("三加五。\n答案是８个", "8"),
        ("Final answer: July 8th, 1971", "1971-07-08"),
        ("The day after 7/7/1971 is 7/8/1971.", "1971-07-08"),
        ("Final answer: 25/12/2020", "2020-12-25"),
        ("Yes, because owls eat 3 mice a day.", "yes"),
        ("Final answer: False", "no"),
        ("Goalkeepers do not bat, so it is not plausible.", "implausible"),
        ("Final answer: The Eiffel Tower.", "eiffel tower"),
        ("Final answer: Apollo 11", "apollo 11"),
        ("Final answer: 3 : 1", "3:1"),
        ("Final answer: B) Paris", "B"),
        ("#### 18 dollars\nThat took 2 sums.", "18 [dollars]"),
        ("Answer:\n1. 3 pens\n2. 4 more\nSo 7.", "7"),
        ("Let me see.\nAnswer:\nStep 1: 3 + 4 = 7\nStep 2: 7 × 2 = 14", "14"),
        (r"\boxed{\frac{1}{2x}}", "1/(2x)"),
        ("He plays hockey, so it is not implausible.", "plausible"),
        ("He is not tall so implausible.", "implausible"),
        ("B", "B"),
        ("There are 3 boxes.\nFinal answer: cannot be determined", None),
        ("Final answer: 1/0", None),
        ("", None),
    ],
)
def test_answer(text, answer):
    assert read_reply(text).answer == answer


@pytest.mark.parametrize(
    ("ending", "answer", "confidence"),
    [
        (f"{CUE} 18, 90%", "18", 0.9),
        (f"{CUE} 18, 90", "18", 0.9),
        (f"{CUE} 18, 0.9", "18", 0.9),
        (f"{CUE} 18 (92.5%)", "18", 0.925),
        (f"{CUE} 18, 150%", "18", None),
        (f"{CUE} 1,100", "1100", None),
        (f"{CUE} 82%, 100%.", "82 [%]", 1.0),
        (f"{CUE} July 8, 1971", "1971-07-08", None),
        (f"{CUE} Yes 90%", "yes", 0.9),
        (f"{CUE} Paris, N/A%", "paris", None),
        (f"{CUE} No, it is not, and my overall confidence in this answer is 85%.", "no", 0.85),
        (f"{CUE} Yes, I am 100% confident that they swim.", "yes", 1.0),
        (f"{CUE} 7 x 12 = 84. Confidence: 80%", "84", 0.8),
        (f"{CUE}\n18, 90%", "18", 0.9),
        (f"**{CUE}** 18, 90%\nAnswer: 5", "18", 0.9),
        (f"{CUE} 17, 50%\n{CUE} 18, 90%", "18", 0.9),
        (f"{CUE} <answer>, 50%\n{CUE} 18, 90%", "18", 0.9),
        (f"{CUE} 18, 90%\n{CUE} [Your answer], [Your confidence]%", "18", 0.9),
        ("Final Answer: 18\nConfidence: 8/10", "18", 0.8),
        ("Final Answer: 18\nOverall confidence: 75%", "18", 0.75),
        (f"{CUE} 18\n90%", "18", 0.9),
        ("Therefore, the answer (arabic numerals) is 18.", "18", None),
        ("Final Answer: 18", "18", None),
    ],
)
def test_stated_confidence(ending, answer, confidence):
    reading = read_reply(f"Step 1: Add 9 and 9. Confidence: 40%\n{ending}")
    assert (reading.answer, reading.verbalized_confidence, reading.states_answer) == (answer, confidence, True)
    assert reading.step_confidences == [0.4]


@pytest.mark.parametrize(
    "ending",
    ["", CUE, f"{CUE} <answer>, 90%", f"{CUE} $[Your answer as a number here], [Your confidence here]%"],
)
def test_a_last_number_or_an_echoed_template_states_no_answer(ending):
    reading = read_reply(f"Step 1: 9 + 9 = 18, Confidence: 40%\n{ending}")
    assert (*reading[2:6], reading.states_answer) == (["9 + 9 = 18"], [0.4], "18", None, False)


@pytest.mark.parametrize(
    ("phrase", "answer_type", "answer"),
    [
        ("Yes", "plausibility", "plausible"),
        ("Implausible", "yes_no", "no"),
        ("Nobody can say whether it is plausible or implausible", "plausibility", None),
        ("No one knows", "yes_no", None),
        ("Apollo 11", "number", "11"),
        ("Paris", "number", None),
        ("c", "choice", "C"),
        ("I pick option D here", "choice", "D"),
        ("02/30/2020", "date", None),
        ("Route 66", "text", "route 66"),
    ],
)
def test_the_type_says_what_to_look_for(phrase, answer_type, answer):
    assert read_reply(f"{CUE} {phrase}, 90%", answer_type=answer_type).answer == answer


@pytest.mark.parametrize(
    ("gold", "answer", "answer_type"),
    [
        ("1,000", "1000", "number"),
        ("18.0", "18", "number"),
        ("9 (apples)", "9", "number"),
        ("$2.50", "2.5 [dollars]", "number"),
        ("She has 9 * 2 = <<9*2=18>>18.\n#### 18", "18", "number"),
        ("1/2", "0.5", "number"),
        (r"\frac{1}{3}", "1/3", "number"),
        ("True", "yes", "yes_no"),
        ("false", "no", "yes_no"),
        ("Implausible", "implausible", "plausibility"),
        ("11/22/2002", "2002-11-22", "date"),
        ("(C)", "C", "choice"),
        ("3:1", "3:1", "text"),
        ("5; 7", "5, 7", "text"),
        ("Mrs. Hilt", "mrs. hilt", "text"),
    ],
)
def test_gold(gold, answer, answer_type):
    assert read_gold(gold) == (answer, answer_type)
    assert read_reply(f"{CUE} {gold.split('#### ')[-1]}, 90%", answer_type=answer_type).answer == answer


def test_yes_is_plausible():
    assert same_answer("yes", "plausible")
    assert same_answer("implausible", "no")
    assert not same_answer("yes", "implausible")
    assert not same_answer("18", "180")


def test_listed_steps_stay_as_they_are():
    steps = ["Step 1: **Add** them.", "", "The answer is 18.", "Confidence: 90%"]
    assert read_steps(steps)[2:] == (steps, [None] * 4, "18", 0.9, "ok", None, True, "18.")
    assert read_steps(["**Pens**", "12", "Left."], "tokens")[2:5] == (["pens", "12", "left"], [None] * 3, None)
    assert read_steps(["+", "?"], "tokens").steps == ["+", "?"]
