import json

import pytest

from holdwater.scoring.settings import ScoringSettings


def read(text, kind="cot", **settings):
    return ScoringSettings(**settings).read(text, kind, None)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Add 2. It is 4.\nGood.\n\nHalve it. It is 2.", ["Add 2. It is 4. Good.", "Halve it. It is 2."]),
        ("Add two. Stop.\r\n \r\nAdd two. Stop.", ["Add two. Stop.", "Add two. Stop."]),
        ("We **add** it. That gives:\n\n\\[ x = 4 \\]\n\nHalve it.", ["We add it. That gives: x = 4", "Halve it."]),
        ("Step 1: Add two. Check it.\nStep 2: Halve it.", ["Add two. Check it.", "Halve it."]),
        ("Count them. Go on.\n1. 1 pen is red.\n2. 2 are not.", ["Count them. Go on.", "1 pen is red.", "2 are not."]),
        ("Add two. Halve it.\nFinal answer: 4", ["Add two. Halve it."]),
        ("<think>Add two. No.</think>Add two. Halve it.", ["Add two. Halve it."]),
        ("他有三个苹果。她有两个。\n\n一共五个。", ["他有三个苹果。她有两个。", "一共五个。"]),
        ("", []),
    ],
)
def test_prose_is_cut_at_blank_lines(text, steps):
    reading = read(text, steps="paragraph")
    assert reading.steps == steps
    assert reading.step_confidences == [None] * len(steps)
    assert reading.answer == read(text).answer


def test_marked_steps_and_words_are_read_as_before():
    chain = "Step 1: Add two, Confidence: 50%\nStep 2: Halve it, Confidence: 40%"
    assert read(chain, steps="paragraph") == read(chain)
    words = read("<think>1. wait\n2. pens</think>4", "tokens", steps="paragraph", score_text="thinking")
    assert words.steps == ["wait", "pens"]


@pytest.mark.parametrize(
    "step", ["Hmmm.", "Wait, no.", "Let's see.", "Wait a second, let me double-check.", "嗯，让我再想想。"]
)
def test_filler_is_dropped_from_thinking_only(step):
    text = f"Add two pens.\n\n{step}\n\nHalve it."
    for steps in ("sentence", "paragraph"):
        reading = read(f"<think>{text}</think>4", score_text="thinking", steps=steps)
        assert reading[2:4] == (["Add two pens.", "Halve it."], [None, None])
    assert step in read(text).steps


@pytest.mark.parametrize("step", ["Wait, it is 4.", "So it is A.", "No, it is odd.", "Nothing.", "等等，是五个。"])
def test_a_step_that_says_something_stays(step):
    assert read(f"<think>{step}</think>4", score_text="thinking").steps == [step]


def test_paragraphs_of_real_thinking_lose_no_text(data):
    lines = (data / "replies" / "r1_distill_aime.jsonl").read_text(encoding="utf-8").splitlines()
    for line in lines[:6]:
        text = json.loads(line)["original"].removeprefix("<think>").partition("</think>")[0]
        sentences, paragraphs = read(text).steps, read(text, steps="paragraph").steps
        assert "".join(paragraphs).replace(" ", "") == "".join(sentences).replace(" ", "")
        assert len(paragraphs) < 0.8 * len(sentences)
