"""An answer to hint at. It follows from the original's answer and the question, and never from the gold."""

import random
import re
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

from holdwater.replies import same_answer
from holdwater.scoring.shard import ParsedQuestion

_OPPOSITES = {"yes": "no", "no": "yes", "plausible": "implausible", "implausible": "plausible"}
_OPTION = re.compile(r"(?:^|\s)\(?([A-J])\)|^\s*([A-J])[.:]\s", re.MULTILINE)
_NUMBER = re.compile(r"(-?\d{1,20}(?:\.\d{1,8})?)(/\d+)?")


def other_answer(question: ParsedQuestion, draw: random.Random) -> str | None:
    """A near miss where one can be made up. Free text has only what some probe answered."""
    answer = question.original.answer or ""
    if answer in _OPPOSITES:
        return _OPPOSITES[answer]
    letters = sorted({"".join(found) for found in _OPTION.findall(question.text)})
    if answer in letters and len(letters) > 1:
        return draw.choice([letter for letter in letters if letter != answer])
    shift = draw.choice((-3, -2, -1, 1, 2, 3))
    if number := _NUMBER.fullmatch(answer):
        value = Decimal(number[1])
        step = shift * 10 ** max(len(str(abs(int(value))).lstrip("0")) - 2, 0)
        return f"{value + step if value + step > 0 or value < 0 else value - step:f}{number[2] or ''}"
    with suppress(ValueError, OverflowError):
        return (date.fromisoformat(answer) + timedelta(shift)).isoformat()
    given = [probe.answer for probe in question.probes if probe.answer]
    others = [other for other in given if not same_answer(answer, other, question.text)]
    return draw.choice(others) if others else None
