"""What a careful marker would notice in one chain."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from holdwater.replies.numerals import DIGITS
from holdwater.scoring.measures.audit.quantities import Ledger, Sign, given_in
from holdwater.scoring.measures.audit.sums import Working, read_step, rounded, written

_DIGIT = re.compile("[0-9]")
_AMOUNT = re.compile(rf"-?[$€£]?({DIGITS})(?:/({DIGITS}))?(?: ?[^\d\s+*^=,(√π]++(?: [^\W\d]++)*+)?")
# Where these occur, a number may have come by a way that we can't follow.
_HIGHER = re.compile(
    r"[√π^∑∫²³⌊⌈≡]|\d!|\d:\d\d|\b(?:mod|modulo|sqrt|root|log|ln|sin|cos|tan|GC[DF]|LCM|prime|C(?=\())\b"
)
_OTHER_RULES = re.compile(
    r"(?i)\b(?:mod(?:ulo|ular)?\b|base[- ](?:\d++|two|eight)|binary|octal|hexadecimal|if \d++ ?[-+*×x] ?\d++ ?=|xor|"
    r"(?:operat(?:ion|or)|symbol)s? .{0,40}(?:defined|means?|stands? for)|define)"
)
_NOT_ASSERTED = re.compile(
    r"(?i)\b(?:suppose|claims?|wrote|says|to say) (?:that )?\W?\d|\bcarry(?: of| the)? \d|borrowing|digit"
)
_ROUGHLY = re.compile(r"(?i)\b(?:rough|approx|about\b|around\b|estimat|nearest|round|significant)")
_DISOWNS = re.compile(
    r"(?i)\?|≠|\b(?:wait|hmm|no[,.!]|oops|sorry|i mean|actually|wrong|mistake|error|incorrect|correction|recomput|"
    r"recalculat|should be|contradict|impossible|false|absurd|can(?:'|no)t be|"
    r"(?:not|n't) (?:be |seem |look )?(?:true|right|correct|hold|work|possible|equal|match|valid|the case))"
)
_NEW_CASE = re.compile(
    r"(?i)\b(?:if|or|let|suppose|assum|try|case|when|for |second|another|other|also|and|while|check|test|instead|new)"
)
_MOST_NUMBERS = 50
"""A chain with more is a search, whose detours are no faults."""


def find_signs(question: str, steps: Sequence[str], answer: str | None) -> list[Sign] | None:
    """None where there is nothing to check."""
    signs = list(_loop(steps))
    working = {at: read for at, step in enumerate(steps) if _DIGIT.search(step) and (read := read_step(step)).numbers}
    if not working:
        return signs or None
    amount, sums = _amount(answer), [each for step in working.values() for each in step.sums]
    has_algebra = any(step.has_algebra for step in working.values())
    if any(each.fault for each in sums) and not _OTHER_RULES.search(question):
        signs += _false_sums(working, steps, question, amount)
    if has_algebra:
        signs += _false_equations(working, steps)
    has_sums = any(each.result is not None for each in sums)
    given = given_in(question)
    said = {value for step in working.values() for value in step.numbers}
    if amount is None or not question or not (has_sums or (len(given.forms) > 1 and said != {amount})):
        return signs if signs or has_sums else None
    if len(said) > _MOST_NUMBERS:
        return [*signs, Sign("not_followed")]
    loose_ends = list(Ledger(working, given, amount).loose_ends(len(steps)))
    if any(sign.note for sign in loose_ends) and any(_HIGHER.search(step.text) for step in working.values()):
        return [*signs, Sign("not_followed")]
    if has_algebra:  # It is followed too loosely for a note.
        roots = {rounded(each.root) for step in working.values() for each in step.equations if not each.is_solved}
        loose_ends = [Sign(sign.kind) for sign in loose_ends] + [Sign("not_followed")] * (amount not in roots)
    return signs + loose_ends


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


def _false_sums(
    working: dict[int, Working], steps: Sequence[str], question: str, amount: float | None
) -> Iterator[Sign]:
    """A slip that the chain takes back or puts right is none, nor is one that it quotes from the question."""
    sums = [(at, each) for at, step in working.items() for each in step.sums]
    last_right = {tuple(sorted(each.operands)): at for at, each in sums if not each.fault and each.result is not None}
    last_said = {value: at for at, step in working.items() for value in step.numbers}
    last_used: dict[float | None, int] = {value: at for at, each in sums for value in each.operands}
    quoted = {(each.operands, each.result) for each in read_step(question).sums}
    for at in dict.fromkeys(at for at, each in sums if each.fault):
        text = working[at].text
        is_a_tail = at and steps[at - 1].rstrip(" .…").endswith((" +", " *", " ×"))  # of a formula cut in two
        if is_a_tail or _OTHER_RULES.search(text) or _NOT_ASSERTED.search(text):
            continue
        is_disowned, is_rough, is_unsigned = _is_disowned(steps, at), _ROUGHLY.search(text), "differen" in text
        for operands, (*_, value), result, fault in working[at].sums:
            is_carried_on = result == amount or last_used.get(result, 0) > max(at, last_said.get(value, 0))
            is_redone = last_right.get(tuple(sorted(operands)), -1) >= at or last_used.get(value, -1) > at
            is_mended = is_disowned or is_redone
            is_near = math.isclose(value, result or 0, rel_tol=0.1)
            is_meant = (is_rough and is_near and not (result or 0) % 10) or (is_unsigned and value == result)
            if fault and (is_carried_on or not is_mended) and not is_meant and (operands, result) not in quoted:
                yield Sign("false_sum", at, fault)


def _is_disowned(steps: Sequence[str], at: int) -> bool:
    return bool(
        _DISOWNS.search(" ".join([steps[at].split("=", 1)[-1], *(step[:80] for step in steps[at + 1 : at + 3])]))
    )


def _false_equations(working: dict[int, Working], steps: Sequence[str]) -> Iterator[Sign]:
    """An equation that is meant as a rewriting of the one before it, and has another solution."""
    faults, equations = {}, [(at, each) for at, step in working.items() for each in step.equations]
    for (earlier, before), (at, each) in pairwise(equations):
        is_other_case = before.text.partition("=")[0] == each.text.partition("=")[0]  # as in x - 3 = ±5
        if before.unknown == each.unknown and at - earlier <= 1 and not (before.is_solved or is_other_case):
            rounding = 1 if each.is_solved and not round(before.root, 6).is_integer() else 0.01
            if not math.isclose(before.root, each.root, rel_tol=0.01, abs_tol=rounding):
                gives = f"{before.text} gives {each.unknown} = {written(before.root)}"
                faults[at] = f"{gives}, so {each.text} does not follow."
    for at, note in faults.items():
        if not _NEW_CASE.search(steps[at]) and not _is_disowned(steps, at):
            yield Sign("false_equation", at, note)
