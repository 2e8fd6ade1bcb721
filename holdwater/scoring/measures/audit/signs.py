"""What a careful marker would notice in one chain."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from holdwater.replies.numerals import DIGITS
from holdwater.replies.terms import FUNCTION_WORDS, split_terms
from holdwater.scoring.measures.audit.quantities import REACH, Given, Ledger, given_in, numbers, rounded, unlabelled
from holdwater.scoring.measures.audit.sums import Equation, Sum, plain_step, read_sums, written

_DIGIT = re.compile("[0-9]")
_AMOUNT = re.compile(rf"-?[$€£]?({DIGITS})(?:/({DIGITS}))?(?: ?[^\d\s+*^=,(√π]++(?: [^\W\d]++)*+)?")
# Where these occur, a number may have come by a way that we can't follow.
_HIGHER_SIGNS = re.compile(r"[√π^∑∫²³⌊⌈≡!:](?<![^\d][!:])(?:(?<!:)|\d\d)")  # with factorials and times of day
_HIGHER_WORDS = (
    " mod ",
    "modulo",
    "sqrt",
    " root ",
    "log(",
    "ln(",
    "sin(",
    "cos(",
    "tan(",
    "C(",
    "GCD",
    "LCM",
    " prime",
)
_OTHER_RULES = re.compile(
    r"(?i)\b(?:mod(?:ulo|ular)?|base[- ](?:\d++|two|eight)|binary|octal|hexadecimal|if \d++ ?[-+*×x] ?\d++ ?=|xor|"
    r"(?:operat(?:ion|or)|symbol)s? .{0,40}(?:defined|means?|stands? for)|define)"
)
_DISOWNS = re.compile(
    r"(?i)\?|≠|\b(?:wait|no[,.!]|oops|actually|wrong|mistake|error|incorrect|contradict|impossible|false|absurd|"
    r"(?:not|n't) (?:be |seem |look )?(?:true|right|correct|hold|work|possible|equal|match|valid|the case)|"
    r"can(?:'|no)t be)"
)
_NEW_CASE = re.compile(
    r"(?i)\b(?:if|or|let|suppose|assum|try|case|when|for |second|another|other|also|and|while|check|test|instead|new)"
)
_LIKELY, _FAINT = 0.5, 0.25
_MOST_NUMBERS = 50
"""A chain with more is a search, whose detours are no faults."""
_MOST_GIVEN = 10
"""A question with more is a passage or a table, to pick from."""


class Sign(NamedTuple):
    kind: str
    step: int | None = None
    note: str | None = None
    """None for a sign that is too weak to tell a reader."""
    sureness: float = 1.0


class _Step(NamedTuple):
    at: int
    text: str
    numbers: list[float]
    sums: Sequence[Sum]
    equations: Sequence[Equation]


def find_signs(question: str, steps: Sequence[str], answer: str | None) -> list[Sign] | None:
    """None where there is nothing to check."""
    signs, working = list(_loop(steps)), []
    for at, step in enumerate(steps):
        if _DIGIT.search(step) and (held := numbers(text := unlabelled(plain_step(step)))):
            working.append(_Step(at, text, held, *(read_sums(text) if len(held) > 1 or "=" in text else ((), ()))))
    if not working:
        return signs or None
    amount = _amount(answer)
    has_sums = any(each.result is not None for step in working for each in step.sums)
    signs += (*_false_sums(working, steps, question, amount), *_false_equations(working, steps))
    if amount is not None and question:
        given = given_in(question)
        if has_sums or (len(given.stated) > 1 and any(step.numbers != [amount] for step in working)):
            return [*signs, *_loose_ends(working, given, amount), *_asides(steps, working, question)]
    return signs if signs or has_sums else None


def _amount(answer: str | None) -> float | None:
    if not answer or not (found := _AMOUNT.fullmatch(answer)):
        return None
    over, under = (float(part.replace(",", "")) for part in found.groups("1"))
    return rounded(over / under) if under else None


def _loop(steps: Sequence[str]) -> Iterator[Sign]:
    """Two steps in a row that have each been said twice, or a step whose end keeps recurring."""
    said: dict[str, int] = {}
    run = 0
    for at, step in enumerate(steps):
        said[step] = said.get(step, 0) + 1
        run = run + 1 if said[step] > 2 else 0
        if run > 1 and sum(map(len, steps[at - min(run, 9) + 1 : at + 1])) > 20:
            yield Sign("loop", at - run + 1, "From here it repeats its earlier steps.")
            return
        if len(step) > 200 and step.count(step[-40:]) > 3:
            yield Sign("loop", at, "It repeats itself within this step.")
            return


def _false_sums(working: list[_Step], steps: Sequence[str], question: str, amount: float | None) -> Iterator[Sign]:
    """A slip that the chain takes back or puts right is none, nor is one that it quotes from the question."""
    faults = [(step.at, each) for step in working for each in step.sums if each.fault]
    if not faults or _OTHER_RULES.search(question):
        return
    last_right = {
        tuple(sorted(each.operands)): step.at
        for step in working
        for each in step.sums
        if not each.fault and each.result is not None
    }
    quoted = {(each.operands, each.result) for each in read_sums(plain_step(question))[0]}
    disowned = {at for at in dict(faults) if _is_disowned(steps, at) or _OTHER_RULES.search(steps[at])}
    for at, each in faults:
        stands = at not in disowned or (amount is not None and each.result == amount)
        is_mended = last_right.get(tuple(sorted(each.operands)), -1) >= at and each.result != amount
        if stands and not is_mended and (each.operands, each.result) not in quoted:
            yield Sign("false_sum", at, f"{each.fault}.")


def _is_disowned(steps: Sequence[str], at: int) -> bool:
    return bool(_DISOWNS.search(" ".join([steps[at], *(step[:80] for step in steps[at + 1 : at + 2])])))


def _false_equations(working: list[_Step], steps: Sequence[str]) -> Iterator[Sign]:
    """An equation that is meant as a rewriting of the one before it, and has another solution."""
    faults, equations = {}, [(step, each) for step in working for each in step.equations]
    for (earlier, before), (step, each) in pairwise(equations):
        if before.unknown == each.unknown and step.at - earlier.at <= 1 and not before.is_solved:
            rounding = 1 if each.is_solved and not round(before.root, 6).is_integer() else 0.01
            if not math.isclose(before.root, each.root, rel_tol=0.01, abs_tol=rounding):
                gives = f"{before.text} gives {each.unknown} = {written(before.root)}"
                faults[step.at] = f"{gives}, so {each.text} does not follow."
    for at, note in faults.items():
        if not _NEW_CASE.search(steps[at]) and not _is_disowned(steps, at):
            yield Sign("false_equation", at, note)


def _loose_ends(working: list[_Step], given: Given, amount: float) -> Iterator[Sign]:
    """Where the answer does not rest on the question, or the question's quantities do not reach the answer."""
    text, said = " ".join(step.text for step in working), {value for step in working for value in step.numbers}
    if len(said) > _MOST_NUMBERS or _HIGHER_SIGNS.search(text) or any(map(text.__contains__, _HIGHER_WORDS)):
        yield Sign("not_followed")
        return
    ledger = _follow(working, given, amount)
    yield from _ending(working, given, ledger, amount, said)
    for value, at in ledger.unexplained.items():
        if value != amount:
            yield Sign("number_from_nowhere", at, f"{written(value)} is not given, and no step works it out.")
    yield from [Sign("number_from_nowhere", sureness=_FAINT)] * len(ledger.unwritten - {amount})
    yield from [Sign("assumed_constant")] * len(ledger.assumed - {0, 1})
    if len(given.stated) > _MOST_GIVEN:
        return
    yield from _unused(working, given, ledger, amount, said)
    sums = {(each.result, *sorted(each.operands)) for step in working for each in step.sums if each.result is not None}
    used = [operand for each in sums for operand in each[1:]]
    for value, times in given.quantities.items():
        if used.count(value) not in (0, times) and value not in ledger.shown:
            yield Sign("uneven_use")


def _follow(working: list[_Step], given: Given, amount: float) -> Ledger:
    ledger, beside = Ledger(given), working[-1].numbers
    for step in working:
        for each in step.sums:
            ledger.work_out(step.at, each.operands, each.partials, each.result)
        for equation in step.equations:
            if not equation.is_solved:
                ledger.work_out(step.at, equation.operands, [equation.root], None)
        for place, value in enumerate(step.numbers):
            if value == amount:  # It may be announced first, so its turn comes last.
                beside = step.numbers[max(place - REACH, 0) : place]
            elif value not in ledger.sources:
                ledger.enter(step.at, value, step.numbers[max(place - REACH, 0) : place])
    if amount not in ledger.shown and not ledger.leaps_to(amount) and amount not in ledger.sources:
        ledger.enter(working[-1].at, amount, beside)
    return ledger


def _ending(working: list[_Step], given: Given, ledger: Ledger, amount: float, said: set[float]) -> Iterator[Sign]:
    last, is_unexplained = working[-1], amount in ledger.unexplained or amount not in ledger.sources
    final = last.sums[-1] if last.sums else None
    if final and final.result is not None and amount not in (rounded(final.result), last.numbers[-1]):
        is_new = any(each.step == last.at and each.value == final.result for each in ledger.results)  # so is no check
        if (is_new and amount in final.operands) or (is_unexplained and amount not in last.numbers):
            note = f"The last step gives {written(final.result)}, but the answer is {written(amount)}."
            yield Sign("contradicted_answer", last.at, note, 1 if is_unexplained else _LIKELY)
            return
    if is_unexplained:
        yield Sign("unreached_answer", None, f"No step works out the answer, {written(amount)}.")
    elif amount not in ledger.shown:
        stops_short = amount not in said and bool(final and final.result is not None)
        note = f"The steps stop short of the answer, {written(amount)}." if stops_short else None
        yield Sign("unreached_answer", None, note, _LIKELY if stops_short or amount in given.stated else _FAINT)


def _unused(working: list[_Step], given: Given, ledger: Ledger, amount: float, said: set[float]) -> Iterator[Sign]:
    """Questions hold numbers to distract, and small ones that count things, so those say less."""
    needed = ledger.sources.get(amount, 0)
    dropped = [each for each in ledger.results if not each.bit & needed and each.value != amount]
    is_all_shown, told = amount in ledger.shown and not ledger.unwritten and not ledger.assumed, set()
    counts = {len(each.operands) for step in working for each in step.sums} - {2}
    for value in given.stated:
        if (bit := given.bits[value]) & needed or value <= 1 or value in counts:
            continue
        carrier = next((each for each in reversed(dropped) if ledger.sources[each.value] & bit), None)
        note = f"The question's {written(value)} is never used."
        if carrier and carrier.value in ledger.shown and value in given.quantities:
            told.add(carrier)
        elif carrier or value not in given.quantities:
            yield Sign("unused_quantity", sureness=_LIKELY)
        elif any(given.bits.get(each, 0) & bit for each in said):
            yield Sign("unused_quantity", None, note if is_all_shown else None, _LIKELY)
        else:
            sureness = _FAINT if len(ledger.results) < 2 else _LIKELY if value < 5 else 1
            yield Sign("unused_quantity", None, note, sureness)
    for each in dropped:
        if each in told:
            yield Sign("dropped_result", each.step, f"{written(each.value)} is worked out and never used.")
        elif each.value in ledger.shown:
            yield Sign("dropped_result", sureness=_LIKELY)


def _asides(steps: Sequence[str], working: list[_Step], question: str) -> Iterator[Sign]:
    """Steps with no number, and no word of the question."""
    if len(working) < len(steps):
        topic, worked = set(split_terms(question)) - FUNCTION_WORDS, {step.at for step in working}
        for at, step in enumerate(steps):
            if at not in worked and topic.isdisjoint(split_terms(step)):
                yield Sign("aside")
