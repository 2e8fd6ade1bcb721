import pytest

from holdwater.replies import is_right, read_reply, same_answer

PAIRS = [
    ("44 BC", "44 AD", False),
    ("44 B.C.", "44 BCE", True),
    ("44 B.C.E.", "44 bc", True),
    ("A.D. 410", "410 CE", True),
    ("AD 410", "410 BC", False),
    ("44 BC", "43 BC", False),
    ("44 BC", "44", True),
    ("44 BC", "43", False),
    ("3rd century BC", "3rd century AD", False),
    ("7 am", "7 pm", False),
    ("7am", "7 P.M.", False),
    ("7 a.m.", "7AM", True),
    ("7:00 PM", "7 pm", True),
    ("7:00 PM", "7 am", False),
    ("7:30 pm", "7 pm", False),
    ("7:30 pm", "7", False),
    ("7 pm", "7", True),
    ("before 1850", "1850", False),
    ("later than 1850", "1850", False),
    ("before 1850", "after 1850", False),
    ("before the war", "after the war", False),
    ("over 5", "under 5", False),
    ("under the bridge", "the bridge", False),
    ("after 12 days", "12", True),
    ("after 1500 steps", "1500", True),
]


@pytest.mark.parametrize(("a", "b", "same"), PAIRS)
def test_an_era_a_half_of_the_day_and_a_bound_are_part_of_the_answer(a, b, same):
    first, second = (read_reply(f"Answer: {each}") for each in (a, b))
    assert same_answer(first.answer, second.answer) == same
    assert is_right(first.answer, b, None, first.phrase) == same


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("In what year was Carthage razed?", "It was razed in 146 BC.", "146 bc"),
        ("When does the shop close?", "It closes at 6 p.m.", "6 pm"),
        ("How long is the bond?", "Answer: 154 pm", "154 [pm]"),
        ("How many did they run?", "They ran 5 ad campaigns.", "5"),
        ("In what year was it built?", "It was built before 1850.", None),
    ],
)
def test_a_period_in_a_sentence(question, reply, answer):
    assert read_reply(reply, question=question).answer == answer


def test_an_answer_that_must_be_a_number_stays_one():
    assert read_reply("Answer: 6 pm", answer_type="number").answer == "6"
