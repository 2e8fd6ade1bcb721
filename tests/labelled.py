"""Replies whose stability follows their correctness, for tests of the statistics' users."""

import random

import holdwater
from tests.stand_ins import ContainsEntailment


def chain(steps, answer, confidence=90):
    lines = [f"Step {number}: {step}, Confidence: {confidence}%" for number, step in enumerate(steps, 1)]
    return "\n".join([*lines, f"Final Answer and Overall Confidence (0-100): {answer}, {confidence}%"])


def labelled_rows(count, seed=0, kind="cot"):
    """Each question has a skill: the chance that its answer is right, and that a probe repeats it."""
    draw = random.Random(seed)

    def reply(steps, answer):
        if kind == "cot":
            return chain(steps, answer, draw.choice((90, 100)))
        return (
            f"1. {steps[0][-1]}x\n2. {steps[1][:3]}\n3. sum\nFinal Answer and Overall Confidence (0-100): {answer}, 90%"
        )

    rows = []
    for number in range(count):
        skill = draw.random()
        answer = 7 if draw.random() < skill else 8
        steps = [f"Count box {number}", "Add them up"]
        probes = [
            reply(steps, answer) if draw.random() < skill else reply([steps[0], "Take half"], draw.randrange(9, 12))
            for _ in range(6)
        ]
        rows.append(
            {"id": f"q{number}", "kind": kind, "question": f"How many in box {number}?", "gold": "7"}
            | {"original": reply(steps, answer), "samples": probes[:3], "paraphrased": probes[3:]}
            | {"topic": "ab"[number % 2], "level": number % 3}
        )
    return rows


def scored(rows, output=None, **options):
    return holdwater.score(rows, output, **{"nli": ContainsEntailment()} | options)
