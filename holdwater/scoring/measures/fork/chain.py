"""An original's steps, what each brings in, how a probe relates to them, and where a calculation leaves its rivals'."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple

from holdwater.scoring.measures.fork.arithmetic import Sum, is_formula, sums
from holdwater.scoring.measures.fork.terms import (
    COMMON,
    SPELLABLE,
    content_words,
    given_numbers,
    numbers,
    rounded,
    spelled_numbers,
    tokens,
    unlabelled,
    words,
)
from holdwater.scoring.shard import ParsedReply


class Comparison(NamedTuple):
    support: list[bool]
    """Whether the probe supports each step."""
    numbers: set[float]
    """The probe's."""


class Chain:
    def __init__(self, question: str, steps: Sequence[str]) -> None:
        self.steps = [unlabelled(step) for step in steps]
        self.numbers = [numbers(step) for step in self.steps]
        self.new: list[set[float]] = []
        """For each step, its numbers that neither the question nor an earlier step has."""
        given = given_numbers(question) if any(self.numbers) else set()
        seen = set(given)
        for held in self.numbers:
            self.new.append(held - seen)
            seen |= held
        self._needed = [new or held for new, held in zip(self.new, self.numbers, strict=True)]
        self._worked_out, self._has_numbers = seen - given, any(self.numbers)
        self._gists = {at: content_words(self.steps[at]) for at, held in enumerate(self.numbers) if not held}
        self._words = set().union(*self._gists.values())

    def calculates(self) -> bool:
        return any(new and "=" in step for step, new in zip(self.steps, self.new, strict=True))

    def compare(self, probe: Sequence[str]) -> Comparison:
        """A probe must have a step's new numbers; with none, all its numbers; with none at all, half of its words."""
        text = "\n".join(probe)
        held = numbers(unlabelled(text)) if self._has_numbers else set()
        if self._has_numbers and not SPELLABLE.isdisjoint(self._worked_out - held):
            held |= spelled_numbers(words(text))
        support = list(map(held.issuperset, self._needed))
        if self._words:
            said = self._words.intersection(words(text))
            for at, gist in self._gists.items():
                support[at] = 2 * len(gist & said) >= len(gist)
        return Comparison(support, held)

    def counterparts(self, at: int, probes: dict[int, ParsedReply]) -> dict[int, int | None]:
        """For each probe, its step that shares most with this one, favouring those as far through their chain."""
        own = set(tokens(self.steps[at])) - COMMON
        figures = set(filter(bytes.isdigit, own))  # counted twice, as operands say most about which sum is meant
        progress, found = at / len(self.steps), dict.fromkeys(probes)
        for key, probe in probes.items():
            best, steps = 0.0, probe.steps
            for place, other in enumerate(map(tokens, steps)):
                if shared := own.intersection(other):
                    likeness = (len(shared) + len(shared & figures)) / (4 * len(own) + len(other))
                    likeness *= 2 - abs(place / len(steps) - progress)
                    if likeness > best:
                        best, found[key] = likeness, place
        return found


@dataclass
class Rival:
    """A probe that reaches another answer."""

    steps: Sequence[str]
    numbers: set[float]
    _passed: dict[int, set[float]] = field(default_factory=dict)

    def shares(self, own: Sum, is_new: bool) -> bool:
        """Whether it makes the same sum, alone or within a longer one, or gives a new result without its working."""
        result, operands = rounded(own.result), set(map(rounded, own.operands))
        if result in self.numbers:
            if is_new and "=" not in self.steps[self._first_with({result}) or 0]:
                return True
            if self._first_with({result, *operands}) is not None:
                return True
        at = self._first_with(operands)
        if at is not None and at not in self._passed:
            self._passed[at] = {rounded(abs(value)) for each in sums(self.steps[at]) for value in each.partials}
        return at is not None and result in self._passed[at]

    def _first_with(self, held: set[float]) -> int | None:
        if not held <= self.numbers:
            return None
        places = reduce(and_, (self._places.get(number, -1) for number in held))  # one in words may be anywhere
        return (places & -places).bit_length() - 1 if places else None

    @cached_property
    def _places(self) -> dict[float, int]:
        """For each number, a bit for each step that has it."""
        places: defaultdict[float, int] = defaultdict(int)
        for at, step in enumerate(self.steps):
            for number in numbers(unlabelled(step)):
                places[number] |= 1 << at
        return places


def first_departure(chain: Chain, answer: str, rivals: Sequence[Rival]) -> int | None:
    """The first wrong sum; else the first number or sum that no rival has; else the step that gives the answer."""
    worked = [list(sums(step)) for step in chain.steps]
    for at, step_sums in enumerate(worked):
        if not all(each.holds for each in step_sums):
            return at
    theirs, results = set().union(*(rival.numbers for rival in rivals)), set()
    for at, new in enumerate(chain.new):
        own = new - theirs
        for each in worked[at]:
            result = rounded(each.result)
            # A wrong result is often a number that turns up elsewhere, so having it is not enough for a short sum.
            if result in own or (len(each.operands) == 2 and result not in results):
                is_shared = any(rival.shares(each, result in new) for rival in rivals)
                own = own - {result} if is_shared else own | {result}
            results.add(result)
        if own:
            return _set_up_at(at, chain, worked)
    source = _source(numbers(answer), chain, worked)
    return None if source is None else _set_up_at(source, chain, worked)


def _source(answer: set[float], chain: Chain, worked: list[list[Sum]]) -> int | None:
    """The step that works the answer out, or else brings it in, or else last says it."""
    places = [at for at, held in enumerate(chain.numbers) if answer and answer <= held]
    candidates = (
        *(at for at in reversed(places) if any({rounded(each.result)} == answer for each in worked[at])),
        *(at for at in places if answer & chain.new[at]),
        *reversed(places),
    )
    return candidates[0] if candidates else None


def _set_up_at(at: int, chain: Chain, worked: list[list[Sum]]) -> int:
    """A step that only works out the formula before it is not where the choice was made."""
    follows_formula = at and is_formula(chain.steps[at - 1]) and not chain.new[at - 1] and not worked[at - 1]
    return at - 1 if follows_formula else at
