"""Nothing is credited that a reply did not say. The cases in verdicts.txt are model-written."""

import random
from pathlib import Path

import pytest

import holdwater
from holdwater.replies import is_right, read_reply, same_answer
from tests.replies.test_cases import cases

STRICT = cases("strict_answers.jsonl")


@pytest.fixture(scope="module")
def scores():
    run = holdwater.score(
        [case["row"] | {"gold": str(case["row"].get("gold", ""))} for case in STRICT], measure="trust"
    )
    return {row["id"]: row for row in run.scores.to_pylist()}


@pytest.mark.parametrize("case", STRICT, ids=lambda case: case["row"]["id"])
def test_strict_case(case, scores):
    assert {name: scores[case["row"]["id"]][name] for name in case["expect"]} == pytest.approx(case["expect"])


def verdicts():
    question = None
    for line in (Path(__file__).parent / "cases/verdicts.txt").read_text().splitlines()[1:]:
        line = line.replace("\\n", "\n")
        if line[0] == "?":
            question = line[2:]
        else:
            mark, reply, gold = line.split(" | ")
            yield question, reply, gold, mark == "+"


def is_credited(question, reply, gold):
    reading = read_reply(reply, question=question)
    return is_right(reading.answer, gold, question, reading.phrase)


@pytest.mark.parametrize(("question", "reply", "gold", "right"), list(verdicts()))
def test_verdict(question, reply, gold, right):
    assert is_credited(question, reply, gold) == right, read_reply(reply, question=question).answer


WORDS = ["pear", "olive", "lemon", "walnut", "copper", "violin", "harbour", "meadow", "falcon", "timber"]
UNITS = ["mm", "m", "km", "g", "kg", "seconds", "hours", "litres", "m/s", "cm^2", "euros", "dollars", "°C", "°F"]
FORMS = [
    "Answer: {}",
    "We check 3 cases.\nSo the answer is {}.",
    "<think>Maybe 7.</think><answer>{}</answer>",
    "Step 1: 2 + 2 = 4.\n**Final answer:** {}<|im_end|>",
    '{{"reasoning": "It takes 2 steps.", "answer": "{}"}}',
    "That gives \\boxed{{{}}}.",
]


def changed_answers(draw):
    """A question, a right answer, and that answer with one change that alters its meaning."""
    number, other = draw.sample(range(2, 10 ** draw.choice([1, 3, 9, 18])), 2)
    digits = f"{number}{draw.getrandbits(draw.choice([4, 200]))}"
    at = draw.randrange(1, len(digits))
    unit, other_unit = draw.sample(UNITS, 2)
    word, *rest = listed = draw.sample(WORDS, draw.randint(3, 6))
    place, (letter, other_letter) = draw.randrange(len(word)), draw.sample("BCDEKXY", 2)
    x, y = draw.sample("abmrxy", 2)
    between, sort = draw.choice([" ", ", "]), f"Sort these: {' '.join(WORDS)}"
    yield "What is it?", word, word[:place] + draw.choice("qxz") + word[place + 1 :]
    yield "What is it?", f"{word} {letter}", f"{word} {other_letter}"
    yield "What is it?", word, f"{draw.choice(['not', 'no', 'without', 'never', 'not a', rest[0]])} {word}"
    yield "What is it?", f"{word} to {rest[0]}", f"{rest[0]} to {word}"
    yield "Find it.", digits, f"{digits[:at]}{(int(digits[at]) + 1) % 10}{digits[at + 1 :]}"
    yield "Find it.", f"0.{'0' * 30}{number}1", f"0.{'0' * 30}{other}1"
    yield "How many are there?", str(number), draw.choice(["-", "not ", "more than "]) + str(number)
    yield "How much is it?", f"{number} {unit}", f"{number} {other_unit}"
    yield "Find it.", f"1/2^{number % 900}", f"1/2^{number % 900 + 1}"
    yield "Find it.", f"{x}^2-{number}{y}", f"{x}^2+{number}{y}"
    yield "Find it.", f"({x}+1)/{y}", f"({x.upper()}+1)/{y}"
    yield "Find it.", f"{number}, {other}", f"{other}, {number}"
    yield "Find it.", f"({number}, {other})", f"({number}, {other}, {other})"
    yield sort, between.join(listed), between.join([*rest, word])
    yield sort, between.join(listed), between.join([word, *listed])
    yield sort, between.join(listed), between.join(listed[:-1])


@pytest.mark.parametrize("seed", range(40))
def test_a_change_of_meaning_is_never_credited_and_never_agrees(seed):
    draw = random.Random(seed)
    for question, right, wrong in changed_answers(draw):
        form, question = draw.choice(FORMS), draw.choice([question, question, None])
        assert is_credited(question, form.format(right), right), (question, form, right)
        assert not is_credited(question, form.format(wrong), right), (question, form, wrong)
        assert not is_credited(question, form.format(right), wrong), (question, form, wrong)
        a, b = (read_reply(form.format(each), question=question).answer for each in (right, wrong))
        assert b is None or not same_answer(a, b, question), (question, form, wrong)
