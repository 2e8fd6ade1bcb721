"""Follows the quantities of a question through a chain, to tell which of them its answer rests on."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from holdwater.replies.numerals import DIGITS, NUMBER_WORDS, SPELLED, digit_values, spelled_value
from holdwater.replies.terms import split_terms

_FACTORS = (2, 3, 4, 7, 10, 12, 24, 30, 52, 60, 100, 365, 1000, 1e6)
_CONSTANTS = frozenset(
    (0, 1, 5, 8, 14, 16, 25, 28, 31, 36, 48, 90, 180, 360, 366, 1440, 1760, 2000, 3600, 5280, 86400, 1e9, *_FACTORS)
) | {0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.5, 2.2, 2.54, 3.14, 9.8, 9.81}
_AMOUNTS = dict.fromkeys(["twice", "double", "doubled", "doubles", "half"], 2)
_AMOUNTS |= {"thrice": 3, "triple": 3, "tripled": 3, "dozen": 12}
_PERCENTAGE = re.compile(rf"({DIGITS})(?= ?(?:\\?%|per ?cent|cent))")
_LABEL = re.compile(r"tep(?<=\b[Ss]tep) ?\d{1,4}\b")
_NUMBERING = re.compile(r"^\d{1,4}[.)](?=\s)", re.MULTILINE)
# A time, a date, a rank or a name, which a right answer may well pass by.
_NO_QUANTITY = re.compile(r"\d++(?:[:/]\d++)++|\d++(?:st|nd|rd|th| ?[AaPp]\.?[Mm])\b|[A-Za-z_#]\d++|\b(?:19|20)\d\d\b")
REACH = 12
"""How many recent numbers may be the operands of a sum that is not written out, which keeps the work linear."""


def numbers(text: str) -> list[float]:
    """Those in digits, without their signs. A fraction is its two parts."""
    return list(map(rounded, digit_values(text)))


@lru_cache(1 << 14)
def rounded(value: float) -> float:
    """Chains round differently, so 3.33 and 3.333 are one number."""
    return round(value, 2) if value >= 0.1 else float(f"{value:.2g}")


def unlabelled(text: str) -> str:
    """Without the number of "Step 2" or "2.", which is no quantity."""
    if "tep" in text:
        text = _LABEL.sub("tep", text)
    return _NUMBERING.sub("", text) if text[:1].isdigit() else text


class Given(NamedTuple):
    bits: dict[float, int]
    """A bit for each number of the question, under every form: 20% is also 0.2, 0.8, 80, 1.2 and 120."""
    stated: list[float]
    """Those that it has in digits or words."""
    quantities: Counter[float]
    """Those that an answer is likely to need, and how often it has each."""


@lru_cache(256)
def given_in(question: str) -> Given:
    in_digits, words = numbers(question), split_terms(question)
    spelled = [float(_AMOUNTS[word]) for word in words if word in _AMOUNTS]
    if not NUMBER_WORDS.keys().isdisjoint(words):
        spelled += numbers(" ".join(map(spelled_value, SPELLED.finditer(question))))
    stated = list(dict.fromkeys(in_digits + spelled))
    bits = {value: 1 << min(at, 63) for at, value in enumerate(stated)}
    if "%" in question or "cent" in question:
        for share in numbers(" ".join(_PERCENTAGE.findall(question))):
            for form in (share, abs(100 - share), 100 + share):
                for value in (rounded(form), rounded(form / 100)):
                    bits[value] = bits.get(value, 0) | bits.get(share, 0)
        bits.setdefault(100, 0)
    quantities = numbers(_NO_QUANTITY.sub(" ", question))
    return Given(bits, stated, Counter(value for value in quantities if value in bits and value not in (0, 1)))


class Result(NamedTuple):
    step: int
    value: float
    bit: int


class Ledger:
    """Every number so far, with a bit for each given and each result that it rests on."""

    def __init__(self, given: Given) -> None:
        self.sources = dict(given.bits)
        self.recent = list(given.stated)
        self.results: list[Result] = []
        self.shown: set[float] = set()
        """What the written sums and equations come to."""
        self.unwritten: set[float] = set()
        """Results whose sum the chain doesn't show."""
        self.assumed: set[float] = set()
        """Common constants that the question doesn't give."""
        self.unexplained: dict[float, int] = {}
        """With the step that brings each in."""
        self._given, self._used = given, 0
        self._next_bit = 1 << 64

    def work_out(self, step: int, operands: Sequence[float], partials: Sequence[float], result: float | None) -> None:
        sources, rests_on = self.sources, 0
        for operand in map(rounded, operands):
            rests_on |= sources[operand] if operand in sources else self.enter(step, operand, ())
        self._used |= rests_on
        self.shown.add(rounded(abs(partials[-1])))
        if result is not None:
            self.shown.add(result := rounded(result))
            self._add(step, result, rests_on)
            if result not in operands:  # It may have been announced before its sum.
                self.unexplained.pop(result, None)
                self.unwritten.discard(result)
                self.assumed.discard(result)
        for value in partials:
            value = rounded(abs(value))
            sources[value] = sources.get(value, 0) | rests_on

    def enter(self, step: int, value: float, beside: list[float]) -> int:
        """A new number that no written sum gives. `beside` has the numbers before it in its step."""
        rests_on = next(self._derivations(value, beside), None)
        if value in _CONSTANTS:
            self.assumed.add(value)
            if rests_on is None:
                return 0
        if rests_on is None:
            self.unexplained[value] = step
        else:
            if value not in _CONSTANTS:
                self.unwritten.add(value)
            self._used |= rests_on
        return self._add(step, value, rests_on or 0)

    def leaps_to(self, value: float) -> bool:
        """Whether the numbers that nothing has used yet give it, each taken once. If so, it rests on them."""
        bits = self._given.bits
        group = self._waiting() + [each for each in self._given.stated if each > 1 and not bits[each] & self._used]
        if leaps := 1 < len(group) <= 6 and any(abs(abs(each) - value) < 0.999 for each in _joined(group)):
            self.sources[value] = self._of(group)
        return leaps

    def _waiting(self) -> list[float]:
        return [each for _, each, bit in self.results[-REACH:] if not bit & self._used]

    def _add(self, step: int, value: float, rests_on: int) -> int:
        if value not in self.sources or value not in self.recent[-REACH:]:
            self.results.append(Result(step, value, self._next_bit))
            self.recent.append(value)
            rests_on |= self._next_bit
            self._next_bit <<= 1
        self.sources[value] = rests_on = self.sources.get(value, 0) | rests_on
        return rests_on

    def _derivations(self, value: float, beside: list[float]) -> Iterator[int]:
        """The ways to get a number by one operation, likeliest first."""
        sources = self.sources
        near = [each for each in beside[-REACH:] if each in sources]
        pool = dict.fromkeys([*reversed(near), *reversed(self.recent[-REACH:])])
        for group in (near, self._waiting()):
            if len(group) > 1 and value in (rounded(sum(group)), rounded(math.prod(group))):
                yield self._of(group)
        for a in pool:
            if a and value:
                for b in (value - a, a - value, a + value, value / a, a / value, a * value):
                    if b > 0 and (b in sources or (b := round(b, 2)) in sources) and b != a:
                        yield sources[a] | sources[b]
        for a in pool:
            if a and value and (value / a in _FACTORS or a / value in _FACTORS or abs(a - value) < 1 or a * a == value):
                yield sources[a]

    def _of(self, values: Iterable[float]) -> int:
        return reduce(or_, map(self.sources.__getitem__, values))


def _joined(group: list[float]) -> Iterator[float]:
    """By adding and subtracting, or for up to three numbers by any of the four operations."""
    for order in (group[at:] + group[:at] for at in range(len(group) if len(group) == 3 else 1)):
        values = {order[0]}
        for b in order[1:]:
            ways = [(a + b, a - b, *((a * b, a / b, b / a) if len(group) < 4 and a and b else ())) for a in values]
            values = set().union(*ways)
        yield from values
