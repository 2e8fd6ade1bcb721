"""Writes the tutorial's replies, examples/careful.jsonl and examples/hasty.jsonl. No model wrote them.

Both made-up models answer the same word problems. They slip more on hard ones, and now and then always the same way.
"""

import json
import operator
import random
import sys
from pathlib import Path
from typing import NamedTuple

QUESTIONS, SAMPLES = 80, 4
SLIP_RATES = {"careful": 0.12, "hasty": 0.32}
NAMES = ("Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana")
OPERATIONS = {"*": operator.mul, "+": operator.add, "-": operator.sub}

# A question about a, b, c and d. Each step applies the next number to the result so far, and has two wordings.
STORIES = (
    (
        "{name} bakes {a} trays of {b} muffins, sells {c}, and then bakes {d} more. How many muffins are there now?",
        ("*", "{name} bakes {sum} muffins.", "The trays hold {sum} muffins."),
        ("-", "After the sale, {sum} muffins are left.", "Selling some leaves {sum} muffins."),
        ("+", "With the new ones there are {sum} muffins.", "In the end there are {sum} muffins."),
    ),
    (
        "{name} works {a} hours at ${b} an hour, gets a ${c} tip, and spends ${d} on lunch. How much is left?",
        ("*", "{name} earns {sum} dollars.", "The wages come to {sum} dollars."),
        ("+", "With the tip, that is {sum} dollars.", "The tip brings it to {sum} dollars."),
        ("-", "After lunch, {sum} dollars are left.", "Paying for lunch leaves {sum} dollars."),
    ),
    (
        "A hall has {a} rows of {b} seats. {c} are broken, and {name} reserves {d} of the rest. How many are free?",
        ("*", "The hall has {sum} seats.", "There are {sum} seats in all."),
        ("-", "Without the broken ones there are {sum} seats.", "That leaves {sum} seats that work."),
        ("-", "After the reservation, {sum} seats are free.", "So {sum} seats are still free."),
    ),
    (
        "{name} reads {b} pages a day for {a} days, then {c} pages and then {d} more. How many pages is that?",
        ("*", "On those days {name} reads {sum} pages.", "The daily reading comes to {sum} pages."),
        ("+", "The next part makes it {sum} pages.", "That rises to {sum} pages."),
        ("+", "In all, {name} reads {sum} pages.", "The total is {sum} pages."),
    ),
)


class Problem(NamedTuple):
    text: str
    name: str
    numbers: list[int]
    steps: list[tuple[str, str, str]]
    hardness: float


def make_problem(draw: random.Random) -> Problem:
    text, *steps = draw.choice(STORIES)
    name, (a, b), (c, d) = draw.choice(NAMES), draw.sample(range(7, 19), 2), draw.sample(range(3, 17), 2)
    return Problem(text.format(name=name, a=a, b=b, c=c, d=d), name, [a, b, c, d], steps, draw.expovariate(1))


def solve(problem: Problem, slip: tuple[int, int] | None, draw: random.Random) -> tuple[str, int]:
    """A reply and its answer. `slip` is the step that goes wrong, and by how much."""
    value, lines = problem.numbers[0], []
    for at, ((sign, *wordings), number) in enumerate(zip(problem.steps, problem.numbers[1:], strict=True)):
        result = OPERATIONS[sign](value, number) + (slip[1] if slip and slip[0] == at else 0)
        sentence = draw.choice(wordings).format(name=problem.name, sum=f"{value} {sign} {number} = {result}")
        lines.append(f"Step {at + 1}: {sentence}")
        value = result
    return "\n".join([*lines, f"Answer: {value}", "Confidence: 95%"]), value


def make_row(number: int, model: str) -> dict[str, object]:
    problem, draw = make_problem(random.Random(number)), random.Random(f"{model} {number}")
    slips = [(at, by) for at in range(len(problem.steps)) for by in (-10, -2, 1, 2, 10)]
    habit = draw.choice(slips) if draw.random() < 0.15 else None
    chance = min(SLIP_RATES[model] * problem.hardness, 0.9)
    original, *samples = (
        solve(problem, (habit or draw.choice(slips)) if draw.random() < chance else None, draw)[0]
        for _ in range(1 + SAMPLES)
    )
    gold = solve(problem, None, draw)[1]
    return {"id": f"q{number}", "question": problem.text, "gold": gold, "original": original, "samples": samples}


def write_examples(folder: Path) -> None:
    for model in SLIP_RATES:
        rows = (make_row(number, model) for number in range(1, QUESTIONS + 1))
        (folder / f"{model}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "examples")
