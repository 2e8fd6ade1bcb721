"""The parser takes any text, and its time is linear in the text's length."""

import random
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdwater.replies import (
    ANSWER_TYPES,
    answers,
    confidence,
    read_gold,
    read_reply,
    read_steps,
    split_sentences,
    steps,
    values,
)
from holdwater.replies.answers import CUE

FRAGMENTS = [
    *"\n\n\n     .,:;*_`$%|#-=(){}[]<>&^/\\'\"\r\t01579aAx½−\u202f。İſ٣²\x00\x01\x06\ud800",
    *[
        "Step 1: ",
        "Step 2",
        "1. ",
        "- ",
        "  - ",
        "### ",
        "#### ",
        "**",
        "```",
        "```py\n",
        "| a | b |\n",
        "$$",
        "9" * 120,
    ],
    *["\\[", "\\]", "\\(", "\\)", "\\frac{", "}{", "\\boxed{", "\\text{", "\\sqrt{", "\\begin{align}", "\\end{align}"],
    *[
        "<think>",
        "</think>",
        "<answer>",
        "</answer>",
        "&#11;",
        "&#00;",
        "Word: ",
        ", Importance: ",
        "e99",
        "1/0",
        "0/5",
    ],
    *[
        CUE + " ",
        "Answer: ",
        "the answer is ",
        "Confidence: ",
        ", 90%",
        "yes",
        "not plausible",
        "one hundred ",
        "It is. ",
    ],
    *["2/30/2020", "May 5, 2020", "out of 10", " million", " and a half"],
]
FRAGMENTED = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


def check(text, answer_type):
    for kind in ("cot", "tokens"):
        reading = read_reply(text, kind, answer_type)
        assert len(reading.steps) == len(reading.step_confidences)
        assert all(step and step == step.strip() for step in reading.steps)
        assert all(
            share is None or 0 <= share <= 1 for share in [reading.verbalized_confidence, *reading.step_confidences]
        )
        assert reading.answer != ""
        # Everything read can be stored as UTF-8, and none of the parser's own marks is left in it.
        assert not set("".join([*reading.steps, reading.answer or ""]).encode()) & set(range(7))
    assert read_steps(text.split("\n"), "cot", answer_type).steps == text.split("\n")
    assert read_gold(text).answer_type in ANSWER_TYPES


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text() | FRAGMENTED, st.sampled_from([None, *ANSWER_TYPES]))
def test_any_text_is_read(text, answer_type):
    check(text, answer_type)


def jumbles(count):
    generator = random.Random(0)
    for _ in range(count):
        yield (
            "".join(generator.choices(FRAGMENTS, k=generator.randrange(1, 20))),
            generator.choice([None, *ANSWER_TYPES]),
        )


def test_jumbled_markup_is_read():
    for text, answer_type in jumbles(5000):
        check(text, answer_type)


def test_sentences_lose_nothing():
    for text, _ in jumbles(1000):
        text = text.replace("\ud800", "") * 40
        assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


def test_shortcuts_for_the_prompts_format_equal_the_general_rules(monkeypatch):
    phrases = [
        "18",
        "$1,200",
        "Yes",
        "No, they do not.",
        "7 x 12 = 84",
        "82%",
        "3 kilometres",
        "It is not 5 km long.",
        "She walks 5 km to the mill",
        "<answer>",
        "N/A",
        "",
        "a, b",
        "Answer: 5",
        "A  **b**",
    ]
    texts = [
        f"Step 1: {phrase}{gap}Confidence: {figure}%\n{CUE} {phrase}, {figure}%"
        for phrase in phrases
        for gap in (", ", ". ", "\n", " ")
        for figure in (0, 7, 100)
    ]
    lines = [*{line for text in texts[::5] for line in text.split("\n")}, "Answer:", "```py", "| a | b |", "So:", ""]
    generator = random.Random(0)
    texts += ["\n".join(generator.choices(sorted(lines), k=6)) for _ in range(1000)]
    texts += [f"Step 1: Add.\nFinal Answer: {phrase}" for phrase in phrases]
    fast = [read_reply(text, question=question) for text in texts for question in (None, "How many metres is it?")]
    monkeypatch.setattr(confidence, "PERCENTAGES", {})
    monkeypatch.setattr(steps._Chain, "read_usual", lambda *_: False)
    monkeypatch.setattr(answers, "CUE", CUE[1:])  # so that no line starts with it
    for module, name in ((answers, "_USUAL_ENDING"), (values, "_AMOUNT"), (values, "_ONE_AMOUNT")):
        monkeypatch.setattr(module, name, re.compile("(?!)"))
    assert [read_reply(text, question=each) for text in texts for each in (None, "How many metres is it?")] == fast


# A limit on CPU time, which load cannot trip. A text takes a fraction of a second if it is read in linear time,
# and some 10^10 steps if not.
LINEAR = """
import signal, sys
from holdwater.replies import read_reply
for unit in sys.argv[2:]:
    print(repr(unit), flush=True)
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    text = sys.argv[1] + unit * (150_000 // len(unit)) + "x"
    read_reply(text), read_reply(text, "tokens", "number")
"""
REPEATS = [
    *" \n9a.,*_$({[<|#`\\",
    "'a. b' ",
    "« a. ",
    "\\frac{",
    "\\boxed{1",
    "\\[ ",
    "$1 ",
    "*a ",
    "1,",
    "one ",
    "1 or ",
]
LINE_REPEATS = [
    "Ab, ",
    "<think>",
    "Step 1: a. ",
    "- a:\n",
    "Answer: \n",
    "the answer is ",
    "Confidence: 9",
    "Importance: a\n",
]


@pytest.mark.parametrize(
    ("opening", "units"), [("", REPEATS + LINE_REPEATS), (CUE + " ", REPEATS)], ids=["alone", "answer"]
)
def test_long_repeats_take_linear_time(opening, units):
    child = subprocess.run([sys.executable, "-c", LINEAR, opening, *units], capture_output=True, text=True)
    assert child.returncode == 0, f"stopped at {child.stdout.splitlines()[-1:]}: {child.stderr}"
