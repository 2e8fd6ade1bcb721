"""Follows the quantities of a question through a chain, and finds its loose ends."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from holdwater.replies.numerals import DIGITS, NUMBER_WORDS, SPELLED, spelled_value
from holdwater.replies.terms import split_terms
from holdwater.scoring.measures.audit.sums import Working, numbers, rounded, written

_FACTORS = frozenset((2, 3, 4, 7, 10, 12, 24, 30, 52, 60, 100, 365, 1000, 1e6))
_CONSTANTS = _FACTORS | {0, 1, 5, 8, 14, 16, 25, 28, 31, 36, 48, 90, 180, 360, 366, 1440, 1760, 2000, 3600, 5280, 86400}
_CONSTANTS |= {26, 1e9, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.5, 2.2, 2.54, 3.14, 9.8, 9.81}
_AMOUNTS = dict.fromkeys(["twice", "double", "doubled", "doubles", "half"], 2)
_AMOUNTS |= {"thrice": 3, "triple": 3, "tripled": 3, "dozen": 12}
_PERCENTAGE = re.compile(rf"({DIGITS})(?= ?(?:\\?%|per ?cent|cent))")
_FRACTION = re.compile(r"\b\d\d?/[1-9]\d?\b")
# A time, a date, a rank or a name, which a right answer may well pass by.
_NO_QUANTITY = re.compile(r"\d++(?:[:/]\d++)++|\d++(?:st|nd|rd|th| ?[AaPp]\.?[Mm])\b|[A-Za-z_#]\d++|\b(?:19|20)\d\d\b")
_REACH = 12
"""How many recent numbers may be the operands of a sum that is not written out, which keeps the work linear."""
_MOST_GIVEN = 10
"""A question with more is a passage or a table, to pick from."""


class Sign(NamedTuple):
    kind: str
    step: int | None = None
    note: str | None = None
    """None for a sign that is too weak to tell a reader."""


class Given(NamedTuple):
    forms: dict[float, set[float]]
    """The question's numbers, in digits or words, each with its forms: 20% is also 0.2, 0.8, 80, 1.2 and 120."""
    quantities: Counter[float]
    """Those that an answer is likely to need, and how often it has each."""
    known: frozenset[float]


@lru_cache(256)
def given_in(question: str) -> Given:
    words = split_terms(question)
    stated = numbers(question) + [float(_AMOUNTS[word]) for word in words if word in _AMOUNTS]
    if not NUMBER_WORDS.keys().isdisjoint(words):
        stated += numbers(" ".join(map(spelled_value, SPELLED.finditer(question))))
    forms = {value: {value} for value in stated}
    for share in numbers(" ".join(_PERCENTAGE.findall(question))):
        forms[share] = {rounded(form / scale) for form in (share, 100 - share, 100 + share) for scale in (1, 100)}
    for over, under in map(numbers, _FRACTION.findall(question)):
        for part in forms.keys() & {over, under}:
            forms[part].add(rounded(over / under))
    quantities = Counter(value for value in _amounts(question) if value in forms and value > 1)
    return Given(forms, quantities, frozenset().union(*forms.values()))


class Ledger:
    """Where each number of a chain comes from, and whether anything is made of it."""

    def __init__(self, working: dict[int, Working], given: Given, answer: float) -> None:
        self._working, self._given, self._answer = working, given, answer
        self._known, self._recent = set(given.known), list(given.forms)
        self._used: set[float] = set()
        self._results: dict[float, int] = {}
        """What the chain brings in, each with its step."""
        self._shown: set[float] = set()
        """What its written sums and equations come to."""
        self._unshown: dict[float, str] = {}
        """The other numbers that it brings in, each with its kind of sign."""
        beside: list[float] = []
        for at, step in working.items():
            self._work_out(at, step)
            for place, value in enumerate(step.numbers):
                if value == answer:  # It may be announced first, so its turn comes last.
                    beside = step.numbers[max(place - _REACH, 0) : place]
                elif value not in self._known:
                    self._enter(at, value, step.numbers[max(place - _REACH, 0) : place])
        self._leaps = answer not in self._shown and self._leap()
        if not self._leaps and answer not in self._known:
            self._enter(max(working), answer, beside)

    def loose_ends(self, steps: int) -> Iterator[Sign]:
        """`steps` counts those without a number too."""
        yield from self._ending(steps)
        for value, kind in self._unshown.items():
            if value != self._answer:
                at = self._results.get(value)
                is_told = kind == "number_from_nowhere" and at is not None and value in _amounts(self._working[at].text)
                yield Sign(kind, at, f"{written(value)} is not given, and no step works it out." if is_told else None)
        if len(self._given.forms) <= _MOST_GIVEN:
            yield from self._unused()

    def _work_out(self, at: int, step: Working) -> None:
        if step.has_algebra:  # Terms are gathered in ways that are not written as sums.
            self._shown.update(rounded(each.root) for each in step.equations if not each.is_solved)
            self._used.update(set(step.numbers) - {self._answer})
            self._known.update(self._used, self._shown)
        for operands, partials, result, _ in step.sums:
            for operand in operands:
                if operand not in self._known:
                    self._enter(at, operand, [])
            self._used.update(operands)
            self._known.update(partials)
            self._shown.add(partials[-1])
            if result is not None:
                self._shown.add(result)
                self._add(at, result)
                if result not in operands:  # It may have been announced before its sum.
                    self._unshown.pop(result, None)

    def _add(self, at: int, value: float) -> None:
        self._known.add(value)
        self._recent.append(value)
        self._results.setdefault(value, at)

    def _enter(self, at: int, value: float, beside: list[float]) -> None:
        """A new number that no written sum gives. `beside` has the numbers before it in its step."""
        if value in (0, 1) and value != self._answer:
            return
        self._used.update(operands := self._operands(value, [each for each in beside if each in self._known]))
        if value in _CONSTANTS and not operands:
            self._unshown[value] = "constant"
            self._known.add(value)
        else:
            self._unshown[value] = "unwritten_sum" if operands else "number_from_nowhere"
            self._add(at, value)

    def _operands(self, value: float, near: list[float]) -> Sequence[float]:
        """Those that likeliest give it by one operation."""
        for group in (near, self._waiting()):
            if len(group) > 1 and value in (rounded(sum(group)), rounded(math.prod(group))):
                return group
        pool = [each for each in dict.fromkeys(reversed(self._recent[-_REACH:] + near)) if each]
        for a in pool:
            for b in _partners(a, value):
                if b in self._known and b != a:
                    return a, b
        for a in pool:
            if _is_restated(a, value):
                return (a,)
        divided = ((a, b) for a in pool for b in pool if a > b > 1 and (a % b == value or abs(a / b - value) < 1))
        return () if value in _CONSTANTS and value != self._answer else next(divided, ())

    def _waiting(self) -> list[float]:
        return [each for each in set(self._recent[-_REACH:]) - self._used if each in self._results]

    def _leap(self) -> bool:
        """Whether the numbers that nothing has used yet give the answer, each taken once. If so, that uses them."""
        idle = [value for value, forms in self._given.forms.items() if value > 1 and forms.isdisjoint(self._used)]
        group = tuple(sorted({*self._waiting(), *idle}))
        if leaps := 1 < len(group) <= 6 and _can_give(group, self._answer):
            self._used.update(group)
        return leaps

    def _ending(self, steps: int) -> Iterator[Sign]:
        answer, given, is_shown = self._answer, self._given, self._answer in self._shown
        is_unreached = self._unshown.get(answer) in ("number_from_nowhere", "constant")
        note = f"No step works out the answer, {written(answer)}." if is_unreached else None
        at = max((at for at, step in self._working.items() if step.numbers != [answer]), default=None)
        if at is not None and (last := self._working[at]).sums and last.numbers[-1] != answer and not self._leaps:
            operands, _, result, _ = last.sums[-1]
            if result is not None and not _is_restated(result, answer):
                is_check = self._results[result] < at or result in given.known
                is_passed = answer in operands and not is_check and (is_shown or answer in given.known)
                if is_passed or (is_unreached and steps - 1 in self._working) or (at == steps - 1 and not is_shown):
                    gives, note = f"The last step gives {written(result)}", None
                    yield Sign("contradicted_answer", at, f"{gives}, but the answer is {written(answer)}.")
        if is_unreached or (len(given.quantities) > 1 and (given.known - {0, 1}).isdisjoint(self._used)):
            yield Sign("unreached_answer", None, note)
        elif not is_shown:
            yield Sign("leap" if self._leaps else "copied_answer" if answer in given.known else "unwritten_sum")
        elif answer in self._used:
            yield Sign("passed_answer")

    def _unused(self) -> Iterator[Sign]:
        """Questions hold numbers to distract, and small ones that count the terms of a sum, so most say little."""
        given, said = self._given, {value: at for at, step in self._working.items() for value in step.numbers}
        sums = {(each.result, *sorted(each.operands)) for step in self._working.values() for each in step.sums}
        operands = [value for each in sums if each[0] is not None for value in each[1:]]
        for value, forms in given.forms.items():
            times = given.quantities.get(value)
            if not forms.isdisjoint(self._used):
                if times and operands.count(value) not in (0, times) and value not in self._shown:
                    yield Sign("uneven_use")
            elif value > 1 and not any(len(each) - 1 == value > 2 for each in sums):
                note = f"The question's {written(value)} is never used."
                yield Sign("unused_quantity", None, note if times and not self._may_be_used(value) else None)
                if times and len(self._results) > 1 and forms.isdisjoint(said):
                    yield Sign("overlooked_quantity")
        slips = {each.result for step in self._working.values() for each in step.sums if each.fault}
        fresh = self._shown - given.known - slips
        for value, at in self._results.items():
            if value not in self._used and value != self._answer:
                is_told = value in fresh and said.get(value) == at and not self._may_be_used(value)
                yield Sign("dropped_result", at, f"{written(value)} is worked out and never used." if is_told else None)

    def _may_be_used(self, value: float) -> bool:
        """Whether a number beside it, or one whose sum is not shown, could have been made of it."""
        beside = {each for step in self._working.values() if value in step.numbers for each in step.numbers}
        others = (self._known | {1}) - {value}
        sums = (each for step in self._working.values() for each in step.sums if each.result == value)
        made = {*beside, *self._unshown, self._answer} - self._shown - {value}
        made.difference_update(*(each.operands for each in sums))
        return any(
            _is_restated(value, each) or not others.isdisjoint(set(_partners(value, each)) - {each}) for each in made
        )


def _partners(operand: float, result: float) -> Iterator[float]:
    """What the other operand may be."""
    quotients = (result / operand, operand / result, operand * result) if operand and result else ()
    return map(rounded, (result - operand, result + operand, *quotients))


def _is_restated(a: float, b: float) -> bool:
    """Whether the second is the first rounded, squared, or in another unit."""
    return abs(a - b) < 1 or a * a == b or (a * b > 0 and rounded(max(a / b, b / a)) in _FACTORS)


def _amounts(text: str) -> list[float]:
    return numbers(_NO_QUANTITY.sub(" ", text))


@lru_cache(256)
def _can_give(group: tuple[float, ...], value: float) -> bool:
    """By adding and subtracting, or for up to three numbers by any of the four operations. Rounding is allowed."""
    for order in (group[at:] + group[:at] for at in range(3 if len(group) == 3 else 1)):
        made = [order[0]]
        for b in order[1:]:
            ways = [(a + b, a - b, *((a * b, a / b, b / a) if len(group) < 4 and a and b else ())) for a in made]
            made = list(chain.from_iterable(ways))
        if any(abs(abs(each) - value) < 0.999 for each in made):
            return True
    return False
