import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdwater
from holdwater.replies import is_right, read_reply, same_answer
from tests.replies.test_cases import cases
from tests.scoring.probing.scripted import Probed

PLANETS = "Which planet is largest? (A) Mars (B) Jupiter (C) Venus"


@pytest.mark.parametrize(
    ("question", "reply", "gold", "right"),
    [
        (None, r"\boxed{\sqrt[3]{8}}", "2", True),
        (None, r"\boxed{\frac{1}{2}\pi}", r"\frac{\pi}{2}", True),
        (None, r"\boxed{\{3,1,2\}}", r"\{1,2,3\}", True),
        (None, r"\boxed{(1,2)}", "(2,1)", False),
        (None, r"\boxed{2x+y=1}", "1", False),
        (None, r"\boxed{(-\infty,1)\cup(2,\infty)}", r"(2,\infty) \cup (-\infty,1)", True),
        (None, r"\boxed{0.\overline{3}}", r"\frac13", True),
        (None, r"\boxed{18\pi \text{ cm}^2}", r"18\pi", True),
        (None, "Answer: sqrt(8)", r"2\sqrt2", True),
        (None, "Answer: three quarters of a million", "750000", True),
        (None, "Answer: 12 or 13 apples", "12", False),
        (None, "Answer: 2.5", "2,5", True),
        (None, "Answer: Paris or Lyon", "Paris", False),
        (None, "Answer: York", "New York", False),
        (None, "Answer: Henry VII", "Henry VIII", False),
        ("Who was he?", "Answer: Einstein", "Albert Einstein", True),
        (None, "{'answer': 'Oslo', 'confidence': 0.4}", "Oslo", True),
        ("What is the capital of Australia?", "Sydney is big, but the capital is Canberra.", "Sydney", False),
        (PLANETS, "It is Jupiter, not Mars.", "B", True),
        (PLANETS, "Answer: either A or B", "A", False),
        (PLANETS, "I'd go with B.", "B", True),
        (PLANETS, "Answer: Mars and Venus", "A, C", True),
        (None, r"\boxed{\frac{3}{-4}}", "-0.75", True),
        (None, r"\boxed{52_8}", "52_{8}", True),
        (None, r"\boxed{x+1}", "x", False),
        (None, r"\boxed{2abx}", "2", False),
        (None, "So x = 2 or x = 5.", "2, 5", True),
        (None, "Answer: between 5 and 7", "5", False),
        (None, "Answer: 5 to 7", "5", False),
        (None, "Answer: 5 hours 30 minutes", "5", False),
        (None, "Answer: two dozen", "24", True),
        (None, "Answer: a quarter million", "250000", True),
        (None, "Answer: 45 cm2", "45", True),
        (None, "<answer>x < 3</answer>", "x<3", True),
        (None, "1912\nProbability: 0.9", "1912", True),
        (None, "The answer is 7. Q: What is 2+2? A: The answer is 4.", "7", True),
        ("How many are left?", "There are none left.", "0", True),
        ("Is a whale a fish?", "A whale is not a fish.", "no", True),
        ("Which is older, Rome or Athens?", "Athens is older than Rome.", "Rome", False),
        ("Which is older, Rome or Athens?", "Athens is older than Rome.", "Athens", True),
        ("Who wrote Hamlet?", "It was Marlowe, a rival of Shakespeare.", "Shakespeare", False),
        ("What is 5 + 6?", "Q: What is 1 + 2?\nThe answer is 3.\n\nQ: What is 5 + 6?\nThe answer is 11.", "11", True),
    ],
)
def test_right_for_a_gold(question, reply, gold, right):
    reading = read_reply(reply, question=question)
    assert is_right(reading.answer, gold, question, reading.phrase) == right, reading


EGGS, CAPITAL, FLIES = "How many eggs has she?", "What is the capital of Australia?", "Can a penguin fly?"


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (EGGS, "She has 3 dozen eggs.", "36"),
        (EGGS, "Answer: 1.2 bn", "1200000000"),
        (EGGS, "Answer: 3 tenths", "0.3"),
        (EGGS, "Answer: negative 5", "-5"),
        ("How many dozens of eggs does she eat?", "So she eats **7 dozen** eggs.", "7 [dozen]"),
        ("What is the profit, in millions?", "Answer: five million", "5 [million]"),
        (EGGS, "Answer: at least 5", None),
        (EGGS, "2 + 1 = 3\nShe has more than **5** eggs.", None),
        (EGGS, "Answer: 4\nAnswer: 5 eggs or fewer", None),
        (EGGS, "She has either 5 or 6 eggs.", None),
        (EGGS, "Answer: five or six", None),
        (EGGS, "Answer: 5 eggs, or possibly 6", None),
        (EGGS, "She has between 5 and 7 eggs.", None),
        (EGGS, "The answer isn't 18.", None),
        (EGGS, "They add up to 5.", "5"),
        (EGGS, "She has 5 more than Tom.", "5"),
        ("How many buses are needed?", "So they need at least 5 buses.", "5"),
        ("How long does it take?", "Answer: 2 hours or 120 minutes", "2 [h]"),
        (EGGS, "So she has 18 eggs.\n\nCheck: 18 - 9 = 9", "18"),
        (EGGS, "She has 18 eggs. I'm 90% sure.", "18"),
        (FLIES, "Of course not!", "no"),
        (FLIES, "Penguins cannot fly.", "no"),
        (FLIES, "Yeah, they can.", "yes"),
        (FLIES, "Yes and no.", None),
        (PLANETS, "Correct option: B", "B"),
        (PLANETS, "A) Mars is small.\nB) Jupiter is huge.\nC) Venus is small.\nSo, B.", "B"),
    ],
)
def test_the_words_around_a_value_count(question, reply, answer):
    assert read_reply(reply, question=question).answer == answer


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("Sydney, Melbourne, Canberra", False),
        ("It could be Sydney, Melbourne or Canberra.", False),
        ("1. Sydney\n2. Canberra\n3. Melbourne", False),
        ("Answer: Sydney / Canberra", False),
        ("Answer: Sydney and Canberra", False),
        ("Answer: Canberra (or maybe Sydney)", False),
        ("Canberra, ACT, Australia", True),
        ("The capital is Canberra, located between Sydney and Melbourne.", True),
    ],
)
def test_one_of_several_candidates_is_not_right(reply, right):
    reading = read_reply(reply, question=CAPITAL)
    assert is_right(reading.answer, "Canberra", CAPITAL, reading.phrase) == right


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("Oslo, Bergen, Tromsø", "Oslo", False),
        ("Oslo, Bergen, Tromsø", "Bergen, Tromsø and Oslo", False),
        ("Turin, Piedmont, Italy", "Turin", True),
        ("more than 5", "5", False),
        ("at least 5", "5", False),
        ("at least 5", "At least 5.", True),
        ("3:45 AM", "3:45 PM", False),
    ],
)
def test_a_list_or_a_bound_agrees_only_with_itself(a, b, same):
    assert same_answer(*(read_reply(f"Answer: {each}").answer for each in (a, b))) == same


@pytest.mark.parametrize("question", ["How many are left?", PLANETS])
def test_words_are_no_answer_where_a_value_is_asked_for(question):
    assert read_reply("We give up.", question=question).answer is None


def test_a_reply_that_is_cut_off_has_only_an_answer_that_it_states():
    texts = ["Tom has 3 apples. Then he buys 4", "The answer is 7. To check, take 4"]
    rows = [{"original": {"text": text, "finish_reason": "length"}} for text in texts]
    assert holdwater.score(rows, measure=["answers"]).scores["answer"].to_pylist() == [None, "7"]


def test_a_run_that_is_scored_again_has_the_same_answers():
    rows = [
        {"question": "How many are left?", "original": "There are none left."},
        {"question": "Is a whale a fish?", "original": "A whale is not a fish."},
        {"original": "Answer: 3", "samples": ["1. Take the pens.\n2. Four are left."]},
    ]
    run = holdwater.score(rows, measure=["answers"])
    assert holdwater.score(run, measure=["answers"]).explanations["answer"] == run.explanations["answer"]


@pytest.mark.parametrize("huge", ["9^9^9^9", "99999^(99999×99999)", "99999!", "e^e^e^e^e", "C(10^9,10^8)", "(" * 200])
def test_a_formula_too_large_to_work_out_equals_only_itself(huge):
    assert not same_answer(huge, "3")
    assert not same_answer(huge, f"{huge}+1")


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("45*8", "360", True),
        ("((12*15)+(10*5))", "230", True),
        ("109×74", "8056", False),
        ("(13+03)÷8·2", "4", True),
        ("6/-4+0.1", "-1.4", True),
        ("1-2/3", "1/3", True),
        ("2(5-3)", "1+3", True),
        ("66.67*3/2", "100", False),
        ("(3x)/2", "1.5x", True),
        ("1/ab", "1/a/b", True),
        ("x-78", "0", False),
        ("x+y", "2x", False),
        ("41-x+x=41", "39", False),
        ("(139,1)", "139", False),
        ("(0.75n", "80", False),
        ("5/(2-2)", "5", False),
        ("1914-1918", "1941-1945", False),
        ("2012-01-24", "1990-3", False),
    ],
)
def test_arithmetic(a, b, same):
    assert same_answer(a, b) == same


def test_every_reply_is_judged_and_a_refusal_agrees_with_nothing():
    row = {"gold": "Oslo", "original": "I cannot answer that.", "samples": ["Oslo", "I cannot answer that."]}
    run = holdwater.score([row], measure=["answers"])
    assert run.explanations["correct"].to_pylist() == [False, True, False]
    assert run.scores["answer_agreement"].to_pylist() == [0]


FORMS = [case for case in cases("answer_forms.jsonl") if "boxed" not in case["reply"]]
REPLIES = st.sampled_from([case["reply"] for case in FORMS])
ROWS = st.fixed_dictionaries(
    {
        "question": st.sampled_from([PLANETS, "How many are left?", "Who wrote it?", "Go on."]),
        "gold": st.sampled_from([case["gold"] for case in FORMS if isinstance(case["gold"], str)]),
        "original": REPLIES,
        "samples": st.lists(REPLIES, min_size=1, max_size=3),
    }
)


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.lists(ROWS, min_size=5, max_size=10))
def test_only_correct_depends_on_the_gold(rows):
    def outcome(rows):
        run = holdwater.score(rows, measure=["answers", "stated"])
        asked = [{"id": str(n), "question": row["question"], "gold": row["gold"]} for n, row in enumerate(rows)]
        calls = Probed(lambda _: rows[0]["original"], asked, samples=1, paraphrases=1).calls
        return (
            run.scores.drop_columns(["gold", "correct", "majority_correct"]),
            run.explanations.drop_columns("correct"),
            calls,
        )

    assert outcome(rows) == outcome([row | {"gold": None} for row in rows])


@pytest.mark.parametrize(
    ("reply", "question", "expected"),
    [
        ("2 + 2 is 4.", "What is 2 + 2?", "4"),
        ("20% of 50 is 10.", None, "10"),
        ("3 + 4 equals 7.", "What is 3 + 4?\nA. 8\nB. 7", "B"),
        ("Final Answer and Overall Confidence (0-100):", None, None),
        (["Ducks lay eggs", "Eggs are sold"], "What happens?", None),
        (["Ducks lay eggs", "So the farmer"], "Who gains?", "farmer"),
    ],
)
def test_the_subject_of_a_sum_or_a_mere_step_is_no_answer(reply, question, expected):
    run = holdwater.score([{"question": question, "original": reply}], measure="answers")
    assert run.scores["answer"].to_pylist() == [expected]


@pytest.mark.parametrize(
    ("answer", "gold"),
    [("1 million 200 thousand", "1000000"), (r"$\frac12 mv^2$", "1/2")],
)
def test_a_number_that_is_only_part_of_the_answer_is_not_right(answer, gold):
    run = holdwater.score([{"original": f"We work it out.\nFinal answer: {answer}", "gold": gold}], measure="answers")
    assert run.scores["correct"].to_pylist() == [False]
