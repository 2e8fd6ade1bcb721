"""An original's steps, what each brings in, and how a probe relates to them."""

from collections.abc import Sequence
from typing import NamedTuple

from holdwater.scoring.measures.fork.terms import (
    COMMON,
    SPELLABLE,
    content_words,
    given_numbers,
    numbers,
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
