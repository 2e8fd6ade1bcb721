"""Reads and checks the sums and equations that a step writes out, such as `16 eggs - 7 eggs = 9`.

It reads generously and accuses sparingly: whatever has an innocent reading is passed over.
"""

import math
import operator
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from holdwater.replies.markup import simplify, unmarked
from holdwater.replies.numerals import DIGITS

_SIGNS = {"plus": "+", "minus": "-", "–": "-", "divided by": "÷", " / ": "÷", "**": "^"}
_SIGNS |= dict.fromkeys(["times", "multiplied by", "of", "x", "X", "×", "·", "⋅"], "*")
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": math.pow}
_OPERATIONS |= dict.fromkeys("/÷", operator.truediv)
_PRECEDENCE = {"(": 0, ")": 1, "+": 1, "-": 1, "*": 2, "÷": 2, "/": 3, "~": 4, "^": 5}  # ~ negates
# Beside one of these, a sum is only a part of what is meant: "half of 10 + 2".
_OPERATING = (
    "of|times|twice|plus|minus|multiplied|divided|by|than|from|mod|modulo|half|double|triple|[mb]illion|thousand|"
    "hundred|dozens?|percent|squared?|cubed?|root|sqrt|log|ln|sin|cos|tan|remainder|over|negative|factorial|[ap]m"
)
_NO_UNIT = f"{_OPERATING}|is|equals?|gives|makes|which|and|or|so|to|then|but|if|since|because|when|where|while|with"
_LABEL = r"\([A-Za-z]{2}(?:[A-Za-z' ]|\b[-/]\b)*+\)"
_UNITS = (
    rf"(?: ?/ ?[A-Za-z]{{2,}}+(?!\()|/[a-z]\b| (?!(?i:{_NO_UNIT})\b|[xX] [$(\d])[A-Za-z][A-Za-z']*+(?![(\d])"
    rf"| {_LABEL}){{0,5}}+"
)
_VARIABLE = r"[A-Za-z](?![\w(']|\.\w)"
_SUFFIX = r" ?%|°[CF]?|[$€£](?!\d)| €|(?:k[gm]|[cm]m|m[glL]|mph|lbs?|oz|ft|hrs?|mins?)\b"
_OPERAND = (
    rf"(?:-?\(){{0,20}}+(?:-?(?:[$€£] ?)?-?(?>{DIGITS})(?:{_SUFFIX}|{_VARIABLE})?{_UNITS}|-?(?<![\w']){_VARIABLE})"
    rf"(?:\)++{_UNITS})?"
)
_OPERATOR = (
    r" ?(?:[-+×·⋅/÷–^]|\*\*?) ?| [xX] (?=[$(\d])|(?<=[\d)])(?=\()| (?:plus|minus|times|(?:multiplied|divided) by) |"
    r"(?:(?<=%)|(?<=/\d)|(?<=/\d\d)) of (?:the )?"
)
_EXPRESSION = re.compile(rf"(?=[-($€£\d.]|[A-Za-z] ?[-+*×/=)])(?<!\w){_OPERAND}(?:(?:{_OPERATOR}){_OPERAND})*+")
_TERM = re.compile(
    rf"({DIGITS})( ?%)?|(\*\*| / (?![A-Za-z]{{2}})|[-+*×·⋅÷–^]|/(?! ?[A-Za-z]{{2}})|"
    rf"\b(?:plus|minus|times|of|\w+ed by)\b|(?<= )[xX](?= [$(\d])|(?!{_LABEL})[()])|"
    rf"{_LABEL}|(?<!°)([A-Za-z][A-Za-z']*+)"
)
_LINK = re.compile(r"(?: ?[=≈] ?|,? (?:which |that )?(?:is equal to|equals?|is|gives(?: us)?|makes|to get) )")
_OPERATES = re.compile(r"[-+*×÷≈/·–x](?: ?[$(\d])|% of| (?:plus|minus|times|\w+ed by) [$\d]")
_JOINS = re.compile(r" (?:and|to|from|by) \$?\d[\d,.]*+ (?:=|is|to get|gives|equals|which)")
_TIGHT_TIMES = re.compile(r"x(?<=\dx)(?=\d)")
_USUAL = re.compile(r"[\x00-\x7f×÷]*+")
_AREA = re.compile(r"(?:(?<=[ \d][ckm]m)|(?<=[ \d](?:ft|in))|(?<=\d m))(?:\^[23]|[²³])")
_COMMAND = re.compile(
    rf"(?i)\b(add|sum of|subtract|multiply|product of|divid)(?:e|ing)? (\$?(?:{DIGITS})) (and|to|from|by) "
    rf"(\$?(?:{DIGITS}))"
)
_COMMANDS = {"add": "+", "sum": "+", "sub": "-", "mul": "×", "pro": "×", "div": "÷"}
_LED_INTO = re.compile(
    rf"(?i)(?:[-+*×·⋅/÷–^] ?(?:[a-z'.]++ ){{0,4}}[$€£]?|[^\s(:;=≈,→⇒“\"]|[\d)\]%] |\d[:,]|\b[b-z] |[^\x00-\x7f≈→⇒“] |"
    rf"\b(?:{_OPERATING}|(?:day|week|month|year|step|round|equation|page|grade|age)s?|if|whether) (?:the |an? )?)\Z"
)
_GOES_ON = re.compile(
    rf"(?i)[^\s.,;:)”\"✓]|[.,:]\d|\.\.| ?(?:[-+*×·⋅/÷–^√π…?\[]|\d|\((?:mod|base|[-\d]|[a-z]\b))|"
    rf",? (?:{_OPERATING}|and (?:a |\d+/)|[ap]\.m)"
)
# A date, dots between thousands, or a letter that may be an unknown.
_OTHER_NOTATION = re.compile(r"\d/\d++/\d|(?<![\d.,])0\d|\d\.\d\d0\b|\d [A-Za-z]\b(?! [$(\d])")
_SPAN_OR_SHARE = re.compile(r"\d++[-–/]\d++\D*+")  # "3-5 = 40 minutes" and "1/2 = 15 pupils" only name an amount.
_CONVERSIONS = (3, 7, 12, 16, 24, 30, 52, 60, 100, 365, 1000, 3600)
_LONGEST = 400
"""Characters of an expression. A longer one is passed over."""


class Sum(NamedTuple):
    operands: tuple[float, ...]
    partials: tuple[float, ...]
    """The value after each operation."""
    result: float | None
    """The number that the step gives for it, if any."""
    fault: str | None = None
    """Why it is surely false."""


class Equation(NamedTuple):
    """It is linear, in one unknown."""

    text: str
    unknown: str
    root: float
    operands: tuple[float, ...]
    is_solved: bool


class _Expression(NamedTuple):
    terms: list[float | str]
    operands: tuple[float, ...]
    unknowns: set[str]
    units: list[str]
    """The first word after each operand, or nothing."""
    partials: tuple[float, ...]
    value: float | None
    """With an unknown, where that is 0. None if it can't be told, or isn't linear."""
    slope: float
    last_place: float
    """What a unit in the last place of a lone number is worth."""
    drift: float
    """The relative error that rounded operands may bring."""


def read_sums(step: str) -> tuple[list[Sum], list[Equation]]:
    """`step` is plain text: see `plain_step`."""
    sums: list[Sum] = []
    equations: list[Equation] = []
    if _JOINS.search(step):
        step = _COMMAND.sub(_as_sum, step)
    if "=" not in step and not _OPERATES.search(step):
        return sums, equations
    for match, following in pairwise([*_EXPRESSION.finditer(_TIGHT_TIMES.sub(" × ", step)), None]):
        left = _expression(match[0])
        if not left.partials and not left.unknowns:
            continue
        if left.slope and left.value is not None and len(left.terms) > 3:  # Like terms may be gathered next.
            sums.append(Sum(left.operands, (left.slope, left.value), None))
        link = following and _LINK.fullmatch(match.string, match.end(), following.start())
        if following is None or not link:
            if left.partials:
                sums.append(Sum(left.operands, left.partials, None))
            continue
        right = _expression(following[0])
        if left.unknowns or right.unknowns:
            if "=" in link[0] and (equation := _equation(left, right, match, following)):
                equations.append(equation)
        elif right.value is not None:
            fault = None
            if not _holds(left, right, "≈" in link[0]) and _is_plain(left, right, match, following):
                fault = f"{_bare(match[0])} is {written(left.partials[-1])}, not {_stated(right, following[0])}"
            sums.append(Sum(left.operands, left.partials, None if right.partials else right.operands[0], fault))
    return sums, equations


def plain_step(step: str) -> str:
    """Steps that were given already split still have their markup."""
    if "\\" in step or "**" in step or "<" in step or not (step.isascii() or _USUAL.fullmatch(step)):
        step = unmarked(simplify(step))
    if "^" in step or "²" in step or "³" in step:
        step = _AREA.sub("", step)
    return step.replace("( ", "(").replace(" )", ")") if "(" in step else step


def written(value: float) -> str:
    return (
        f"{value:z,.{2 if abs(value) >= 100 else 5}f}".rstrip("0").rstrip(".") if abs(value) > 1e-3 else f"{value:zg}"
    )


def evaluate(terms: Iterable[float | str]) -> list[float]:
    """The value after each operation, and then the whole. There is none where it is malformed or has no value."""
    partials: list[float] = []
    values: list[float] = []
    waiting = ["("]
    try:
        for term in (*terms, ")"):
            if isinstance(term, float):
                values.append(term)
                continue
            while term not in "(^~" and _PRECEDENCE[waiting[-1]] >= _PRECEDENCE[term]:
                sign, right = waiting.pop(), values.pop()
                values.append(-right if sign == "~" else _OPERATIONS[sign](values.pop(), right))
                partials.append(values[-1])
            if term == ")":
                waiting.pop()
            else:
                waiting.append(term)
    except (IndexError, ArithmeticError, ValueError):
        return []
    return partials + values if not waiting and len(values) == 1 and all(map(math.isfinite, partials)) else []


def _as_sum(command: re.Match[str]) -> str:
    verb, first, preposition, second = command.groups()
    if preposition == "from":
        first, second = second, first
    sign = _COMMANDS[verb[:3].lower()]
    return command[0] if sign in "-÷" and preposition in ("and", "to") else f": {first} {sign} {second}"


def _bare(text: str) -> str:
    """Without the brackets of the prose around it."""
    surplus = text.count("(") - text.count(")")
    if surplus > 0 and text.startswith("(" * surplus):
        return text[surplus:]
    return text.rpartition(")")[0] if surplus < 0 else text


@lru_cache(1 << 13)
def _expression(text: str) -> _Expression:
    terms: list[float | str] = []
    operands, units, unknowns, last_place, drift = [], [], set(), 0.0, 0.0
    for found in _TERM.finditer(text := _bare(text) if len(text) <= _LONGEST else ""):
        digits, percent, sign, word = found.groups()
        follows_operand = bool(terms) and (terms[-1] == ")" or terms[-1] not in _PRECEDENCE)
        if digits:
            number, places = float(digits.replace(",", "")), digits.partition(".")[2]
            operands.append(number)
            units.append("%" * bool(percent))
            terms.append(number / 100 if percent else number)
            last_place = 10.0 ** -(len(places) + 2 * bool(percent))
            if places and number and places[-1] not in "05" and (len(places) > 1 or places in "37"):
                drift += 10.0 ** -len(places) / number
        elif sign:
            sign = _SIGNS.get(sign, sign)
            if sign == "-" and not follows_operand:
                terms.append("~")
            else:
                terms += ("*", "(") if sign == "(" and follows_operand else (sign,)
        elif word and len(word) == 1 and (not follows_operand or text[found.start() - 1].isdigit()):
            terms += ("*", word) if follows_operand else (word,)
            unknowns.add(word)
        elif word and units and not units[-1]:
            units[-1] = word.lower().removesuffix("s")
    if unknowns:
        partials, (value, slope) = [], _line(terms, unknowns)
    else:
        partials, slope = evaluate(terms), 0.0
        value = partials[-1] if partials else None
    partials = partials[:-1] if len(operands) > 1 else []  # A sign is no operation.
    return _Expression(terms, tuple(operands), unknowns, units, tuple(partials), value, slope, last_place, drift)


def _line(terms: list[float | str], unknowns: set[str]) -> tuple[float | None, float]:
    """The intercept and the slope."""
    values = [evaluate(at if term in unknowns else term for term in terms)[-1:] for at in (1.0, 2.0, 7.0)]
    if len(unknowns) > 1 or not all(values):
        return None, 0.0
    (one,), (two,), (seven,) = values
    return (2 * one - two, two - one) if math.isclose(seven - one, 6 * (two - one)) else (None, 0.0)


def _holds(left: _Expression, right: _Expression, is_rough: bool) -> bool:
    """Rounding either way is no slip, nor is the drift of operands that were rounded."""
    value, stated = left.partials[-1], right.value or 0.0
    if value == stated:
        return True
    rounding = 0.0 if right.partials else 0.999 * right.last_place
    drift = left.drift + right.drift * bool(right.partials)
    scale = max(map(abs, left.partials)) if {"*", "/", "÷", "^"}.intersection(left.terms) else 0.0
    tolerance = max(rounding, min(drift, 0.05) * scale, (0.1 if is_rough else 1e-12) * abs(value))
    # In "3 + 4 = 7 * 2 = 14" the sign means "and then".
    carried = (right.operands[0], *right.partials) if right.partials else ()
    return abs(value - stated) <= tolerance or any(math.isclose(value, each, rel_tol=0.005) for each in carried)


def _is_plain(left: _Expression, right: _Expression, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether the two sides are whole, and can mean nothing but that their numbers are equal."""
    if not _is_whole(first, second) or _OTHER_NOTATION.search(first[0]) or _OTHER_NOTATION.search(second[0]):
        return False
    text, start = first.string, first.start()
    if (right.partials or text.endswith("= ", 0, start)) and right.value in left.partials:  # It takes a part at a time.
        return False
    if first[0][0] == "(" and "=" not in text[first.end() : second.start()]:  # "from the total (18 + 80) to get 58"
        return False
    value, stated, units = abs(left.partials[-1]), abs(right.value or 0.0), set(left.units) - {""}
    becomes_money = second[0][0] == "$" and "$" not in first[0]
    mixes = len(units) > 1 or ("" in left.units and set(right.units) != units) or becomes_money
    if units and mixes and ("+" in left.terms or "-" in left.terms):  # "2 adults + 3 children = $40"
        return False
    if _SPAN_OR_SHARE.fullmatch(first[0]) and left.operands[0] < left.operands[1] and (units or stated >= 1):
        return False
    if value and stated and (units or any(right.units) or "$" in first[0] + second[0] or 100 in left.operands):
        ratio = max(value / stated, stated / value)
        is_whole = ratio > 1.5 and math.isclose(ratio, round(min(ratio, 1e9)), rel_tol=0.005)
        return not (is_whole and (units - {"%"} or round(ratio) in _CONVERSIONS))
    return True


def _is_whole(first: re.Match[str], second: re.Match[str]) -> bool:
    text, start = first.string, first.start()
    opened = first[0].count("(") - first[0].count(")")
    if opened < 0 or second[0].count("(") > second[0].count(")"):  # the ends of two points or vectors
        return False
    led_into = _LED_INTO.search(text, max(start - 50, 0), start) and not (opened and text[start - 1] == " ")
    return not led_into and not _GOES_ON.match(text, second.end())


def _stated(side: _Expression, text: str) -> str:
    if side.partials or side.value is None:
        return _bare(text)
    return written(side.value) if side.units != ["%"] else f"{written(side.value * 100)}%"


def _equation(left: _Expression, right: _Expression, first: re.Match[str], second: re.Match[str]) -> Equation | None:
    unknowns, slope = left.unknowns | right.unknowns, left.slope - right.slope
    if left.value is None or right.value is None or len(unknowns) != 1 or abs(slope) < 1e-9:
        return None
    if any(left.units) or any(right.units[:-1]) or _OTHER_NOTATION.search(second[0]) or not _is_whole(first, second):
        return None
    is_solved = any(len(a.terms) == 1 and a.unknowns and not b.unknowns for a, b in ((left, right), (right, left)))
    text = f"{_bare(first[0])} = {_bare(second[0]) if right.unknowns else _stated(right, second[0])}"
    return Equation(text, min(unknowns), (right.value - left.value) / slope, left.operands + right.operands, is_solved)
