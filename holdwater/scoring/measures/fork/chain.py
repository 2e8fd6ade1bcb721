"""An original's steps, what each brings in, how a probe relates to them, and where a calculation leaves its rivals'."""

import re
from collections.abc import Sequence

from holdwater.replies import Reading
from holdwater.replies.numerals import NUMBER_WORDS
from holdwater.replies.terms import split_terms
from holdwater.scoring.measures.audit.quantities import given_in
from holdwater.scoring.measures.audit.sums import Sum, numbers, read_step, unlabelled

_COMMON = """
a about all also an and any are as at be because been being but by can could did do does each for from had has have he
hence her him his how however i if in into is it its let many may much of on or s she since so step such t than that
the their them then there therefore these they this those thus to us was we were what when which while who will with
would
"""
COMMON = frozenset(_COMMON.split())
_SPELLED = {word: value for word, value in NUMBER_WORDS.items() if value <= 12}  # Prose seldom spells out more.
# It equates something with an expression, as "Total = price * count" does and "Price = 5" doesn't.
_FORMULA = re.compile(r"=[^=\n]{0,80}?(?:[+*×·÷]|[ \d)][-/]|\\(?:[dt]?frac|times|cdot|div)|\d[A-Za-z]\b)")


class Chain:
    def __init__(self, question: str, steps: Sequence[str]) -> None:
        self.steps = [unlabelled(step) for step in steps]
        self.numbers = [set(numbers(step)) for step in self.steps]
        self.new: list[set[float]] = []
        """For each step, its numbers that neither the question nor an earlier step has."""
        given = set(given_in(question).known) if any(self.numbers) else set()
        seen = set(given)
        for held in self.numbers:
            self.new.append(held - seen)
            seen |= held
        self._needed = [new or held for new, held in zip(self.new, self.numbers, strict=True)]
        self._worked_out, self._has_numbers = seen - given, any(self.numbers)
        self._gists = {
            at: set(split_terms(self.steps[at])) - COMMON for at, held in enumerate(self.numbers) if not held
        }
        self._words = set().union(*self._gists.values())

    def calculates(self) -> bool:
        return any(new and "=" in step for step, new in zip(self.steps, self.new, strict=True))

    def numbers_in(self, text: str) -> set[float]:
        """A probe's, with those in words where it may have spelled out one of our results."""
        held = set(numbers(unlabelled(text))) if self._has_numbers else set()
        if not (self._worked_out - held).isdisjoint(_SPELLED.values()):
            held.update(_SPELLED[word] for word in _SPELLED.keys() & split_terms(text))
        return held

    def support(self, probe: Sequence[str]) -> list[bool]:
        """A probe must have a step's new numbers; with none, all its numbers; with none at all, half of its words."""
        text = "\n".join(probe)
        support = list(map(self.numbers_in(text).issuperset, self._needed))
        if self._words:
            said = self._words.intersection(split_terms(text))
            for at, gist in self._gists.items():
                support[at] = 2 * len(gist & said) >= len(gist)
        return support

    def counterparts(self, at: int, probes: dict[int, Reading]) -> dict[int, int | None]:
        """For each probe, its step that shares most with this one, favouring those as far through their chain."""
        own = set(split_terms(self.steps[at])) - COMMON
        figures = {term for term in own if term[-1].isdigit()}  # counted twice, as they say most about a sum
        progress, found = at / len(self.steps), dict.fromkeys(probes)
        for key, probe in probes.items():
            best, steps = 0.0, probe.steps
            for place, other in enumerate(map(split_terms, steps)):
                if shared := own.intersection(other):
                    likeness = (len(shared) + len(shared & figures)) / (4 * len(own) + len(other))
                    likeness *= 2 - abs(place / len(steps) - progress)
                    if likeness > best:
                        best, found[key] = likeness, place
        return found


def first_departure(chain: Chain, answer: str, rival_steps: Sequence[str]) -> int | None:
    """The first number or sum that no rival has; else the step that gives the answer."""
    worked, results = list(map(_sums, chain.steps)), set()
    theirs = chain.numbers_in("\n".join(rival_steps))
    unworked = chain.numbers_in("\n".join(step for step in rival_steps if "=" not in step))
    made = {
        (operand, value)
        for step in set(rival_steps)
        for each in _sums(step)
        for value in (*each.partials, each.result or 0.0)
        for operand in each.operands
    }
    for at, new in enumerate(chain.new):
        own = new - theirs
        for each in worked[at]:
            result = each.result or 0.0
            # A wrong result is often a number that turns up elsewhere, so having it is not enough for a short sum.
            if result in own or (len(each.operands) == 2 and result not in results):
                is_shared = result in new & unworked or any((operand, result) in made for operand in each.operands)
                own = own - {result} if is_shared else own | {result}
            results.add(result)
        if own:
            return _set_up_at(at, chain, worked)
    source = _source(set(numbers(answer)), chain, worked)
    return None if source is None else _set_up_at(source, chain, worked)


def _sums(step: str) -> list[Sum]:
    return [each for each in read_step(step).sums if each.result is not None]


def _source(answer: set[float], chain: Chain, worked: list[list[Sum]]) -> int | None:
    """The step that works the answer out, or else brings it in, or else last says it."""
    places = [at for at, held in enumerate(chain.numbers) if answer and answer <= held]
    candidates = (
        *(at for at in reversed(places) if any({each.result} == answer for each in worked[at])),
        *(at for at in places if answer & chain.new[at]),
        *reversed(places),
    )
    return candidates[0] if candidates else None


def _set_up_at(at: int, chain: Chain, worked: list[list[Sum]]) -> int:
    """A step that only works out the formula before it is not where the choice was made."""
    follows_formula = at and _FORMULA.search(chain.steps[at - 1]) and not chain.new[at - 1] and not worked[at - 1]
    return at - 1 if follows_formula else at
