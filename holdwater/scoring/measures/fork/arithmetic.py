"""Reads and checks the sums that a step writes out, such as `16 eggs - 7 eggs = 9`.

Only the four operations and brackets are understood. Anything doubtful is passed over, never called wrong.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.replies.markup import simplify, unmarked

_LONGEST = 200
"""Characters that are read before an equals sign, which keeps the work linear."""
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,15})(?:\.\d{1,15})?|\.\d{1,15}"
_RESULT = re.compile(rf"= ?[$€£]?(?P<minus>-)?[$€£]?(?>(?P<value>{_NUMBER}))(?![\w^√!]|[:,]\d)")
_GOES_ON = re.compile(r"%?(?: [A-Za-z]++){0,3} ?(?:[-+*×·/÷–] ?[$€£(\d]|[+*×·÷(]|[x\d][ /])|-?[/)]")
_TOKEN = re.compile(
    rf"(?P<n>(?:{_NUMBER})%?)(?:/[A-Za-z]{{3,}}+)?|(?P<o>[-+*×·/÷–]|(?<= )x(?= [$\d]))"
    r"|(?P<w>(?<!\w)[A-Za-z]{2,}+(?!\()(?:/[A-Za-z]++)?)|(?P<v>[A-Za-z])|[^ $€£]"
)
_FORMULA = re.compile(r"=[^=\n]{0,80}?(?:[+*×·÷]|[ \d)][-/]|\\(?:[dt]?frac|times|cdot|div)|\d[A-Za-z]\b)")
_CLAUSE_ENDS = ("=", ": ", ", ", ". ", "\n")
_OPERATOR = re.compile(r"[-+*×·/÷–x]")
_CLOCK = re.compile(r"\d[:,.]\d")
# A sum, as the kinds of its tokens from right to left: numbers, operators, words (their units) and brackets.
# It can't start after an operator or a variable (v).
_SUM = re.compile(r"(?:w{0,3}\)*+w{0,3}n\(*+o)++w{0,3}\)*+w{0,3}n\(*+(?=w(?!w{0,2}[on])|[:=,.;\n]|$)")
# After one of these, the sum is only a part of what is meant: "half of 10 + 2".
_OPERATING = re.compile(
    r"(?i)\b(?:of|times|twice|plus|minus|by|than|from|mod|half|double|million|thousand|dozen|sqrt|log|ln|sin|cos|tan)\b"
)
_UNIT = r"(sec|min|hour|day|week|month|year|inch|f(?:ee|oo)t|yard|cent|dollar|ounce|pound|gram|kilo|met)[a-z]*+"
_MIXED_UNITS = re.compile(rf"\d {_UNIT} [-+] [\d.,]++ (?!\1){_UNIT}")
_CONVERSIONS = (12, 60, 100, 1000)
_PRECEDENCE = {"+": 1, "-": 1, "–": 1, "*": 2, "×": 2, "·": 2, "x": 2, "÷": 2, "/": 3}


class Sum(NamedTuple):
    operands: list[float]
    result: float
    holds: bool
    partials: list[float]
    """The value after each operation."""


def is_formula(step: str) -> bool:
    """Whether it equates something with an expression, as `Total = price * count` does and `Price = 5` doesn't."""
    return bool(_FORMULA.search(step))


def sums(step: str) -> Iterator[Sum]:
    if "=" not in step:
        return
    text = unmarked(simplify(step))
    for stated in _RESULT.finditer(text):
        left = text[max(stated.start() - _LONGEST, 0) : stated.start()]
        clause = max(map(left.rfind, _CLAUSE_ENDS))
        is_cut, left = clause < 0 and stated.start() > _LONGEST, left[max(clause, 0) :]
        if not _OPERATOR.search(left) or _GOES_ON.match(text, stated.end()):
            continue
        tokens = list(_TOKEN.finditer(left))
        found = _SUM.match("".join(token.lastgroup or token[0] for token in reversed(tokens)))
        if not found or (is_cut and found.end() == len(tokens)):
            continue
        context, tokens = tokens[-found.end() - 1 :], tokens[-found.end() :]
        if _OPERATING.search(left, context[0].start()) or _CLOCK.match(left, max(tokens[0].start() - 2, 0)):
            continue
        terms = [_value(token["n"]) if token["n"] else token[0] for token in tokens if not token["w"]]
        if partials := _evaluate(terms):
            result = _value(stated["value"])
            operands = [_value(token["n"]) for token in tokens if token["n"]]
            places = len(stated["value"].partition(".")[2])
            holds = _agrees(abs(partials[-1]), result, places, any("." in token[0] for token in tokens))
            if holds or not _MIXED_UNITS.search(left):
                yield Sum(operands, result, holds, partials)


def _value(number: str) -> float:
    return float(number.replace(",", "").rstrip("%")) / (100 if number.endswith("%") else 1)


def _agrees(value: float, result: float, places: int, has_decimals: bool) -> bool:
    """Rounding either way is no slip, nor is a change of unit, nor the drift of operands that were rounded."""
    tolerance = max(0.999 * 10**-places, 0.002 * value * has_decimals)
    if abs(value - result) <= tolerance:
        return True
    return any(
        math.isclose(value * by, result, abs_tol=tolerance) or math.isclose(value, result * by) for by in _CONVERSIONS
    )


def _evaluate(terms: list[float | str]) -> list[float]:
    """The value after each operation. There is none for unbalanced brackets or a division by zero."""
    partials: list[float] = []
    values: list[float] = []
    waiting: list[str] = []
    for term in ["(", *terms, ")"]:
        if isinstance(term, float):
            values.append(term)
            continue
        while term != "(" and waiting and _PRECEDENCE.get(waiting[-1], 0) >= _PRECEDENCE.get(term, 1):
            sign, right, left = waiting.pop(), values.pop(), values.pop()
            if sign in "/÷":
                if not right:
                    return []
                values.append(left / right)
            else:
                values.append(left + right if sign == "+" else left - right if sign in "-–" else left * right)
            partials.append(values[-1])
        if term != ")":
            waiting.append(term)
        elif waiting:
            waiting.pop()
        else:
            return []
    return [] if waiting else partials
