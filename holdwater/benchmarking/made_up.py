"""Replies of our own making, shaped like a chat model's: about 3 steps of 20 tokens, and many steps repeated."""

import random
import re
from itertools import product
from typing import Any

_NAMES = ("Ada", "Bruno", "Chen", "Dara", "Emeka", "Farah", "Gus", "Hana")
_THINGS = ("apples", "tickets", "marbles", "stamps", "pencils", "bricks", "seeds", "plates")
# The moves of one solution, each in several wordings.
_MOVES = (
    (
        "{name} starts the day with {a} boxes, and there are {b} {things} in each of the boxes.",
        "We are told that {name} has {a} boxes that hold {b} {things} each.",
        "First, note that each of the {a} boxes that {name} owns contains exactly {b} {things}.",
        "The problem gives the number of boxes as {a}.",
    ),
    (
        "To find the total number of {things}, multiply {a} by {b}, which gives {total}.",
        "So {name} has {a} * {b} = {total} {things} in all of the boxes together.",
        "Multiplying the number of boxes by the number of {things} in a box gives {total} {things}.",
        "We need the total, so we add up the {things} in every one of the boxes.",
    ),
    (
        "{name} then gives {c} of the {things} to a neighbour who lives across the street.",
        "Next, we must take away the {c} {things} that {name} gave to the neighbour.",
        "The neighbour gets {c} {things}, and those no longer count towards what {name} has.",
    ),
    (
        "That leaves {total} - {c} = {left} {things} for {name} at the end of the day.",
        "Subtracting {c} from {total}, we find that {name} has {left} {things} left.",
        "Therefore, the number of {things} that {name} still has is {left}.",
        "The answer is the difference between the total and the {things} that were given away.",
    ),
)
_QUESTION = "{name} has {a} boxes of {b} {things} and gives {c} {things} to a neighbour. How many are left?"


def made_up_questions(count: int) -> list[dict[str, Any]]:
    """Rows for `score`, with 10 paraphrased and 5 sampled replies each. The same on every call."""
    return [_question(random.Random(number)) for number in range(count)]


def made_up_chains(count: int) -> tuple[list[str], list[tuple[int, int]]]:
    """The steps of so many originals and one probe of each, and in shuffled order the pairs that they make."""
    steps: list[str] = []
    pairs: list[tuple[int, int]] = []
    for row in made_up_questions(count):
        original, probe = (re.findall(r": (.*) Confidence:", text) for text in (row["original"], row["samples"][0]))
        places = range(len(steps), len(steps) + len(original) + len(probe))
        pairs += product(places[: len(original)], places[len(original) :])
        steps += original + probe
    return steps, random.Random(0).sample(pairs, len(pairs))


def vocabulary() -> list[str]:
    text = " ".join([*_NAMES, *_THINGS, *(wording for move in _MOVES for wording in move)])
    return sorted({*re.findall(r"\w+|[^\w\s]+", text), *map(str, range(10_000))})


def _question(draw: random.Random) -> dict[str, Any]:
    a, b, c = draw.randint(3, 99), draw.randint(12, 99), draw.randint(2, 35)
    facts = {"name": draw.choice(_NAMES), "things": draw.choice(_THINGS), "a": a, "b": b, "c": c}
    facts |= {"total": a * b, "left": a * b - c}

    def reply() -> str:
        moves = [move for move in _MOVES[:-1] if draw.random() < 0.72] + [_MOVES[-1]]
        steps = [draw.choice(move).format(**facts) for move in moves]
        # Models vary a step in small ways too.
        steps = [step if draw.random() < 0.4 else f"{step[:-1]} ({draw.randint(1, 9)})." for step in steps]
        lines = [f"Step {n}: {step} Confidence: {draw.randint(80, 100)}%" for n, step in enumerate(steps, 1)]
        return "\n".join([*lines, f"Final Answer and Overall Confidence (0-100): {facts['left']}, 95%"])

    replies = [reply() for _ in range(16)]
    question = _QUESTION.format(**facts)
    return {"question": question, "original": replies[0], "paraphrased": replies[1:11], "samples": replies[11:]}
