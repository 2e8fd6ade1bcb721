"""Reads and checks the sums and equations that a step writes out, such as `16 eggs - 7 eggs = 9`.

It reads generously and accuses sparingly: whatever has an innocent reading is passed over.
"""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from holdwater.replies.algebra import FOUR_OPERATIONS, evaluate
from holdwater.replies.markup import simplify, unmarked
from holdwater.replies.numerals import DIGITS, digit_values

_SIGNS = {"plus": "+", "minus": "-", "–": "-", "divided by": "÷", " / ": "÷", "**": "^"}
_SIGNS |= dict.fromkeys(["times", "multiplied by", "of", "x", "X", "×", "·", "⋅"], "*")
_OPERATIONS = FOUR_OPERATIONS | {"^": math.pow, "√": lambda _, value: math.sqrt(value)}
_BEFORE_OPERAND: dict[str, list[float | str]] = {"-": ["~"], "√": [2.0, "√"]}
_AFTER_OPERAND: dict[str, list[float | str]] = {"(": ["*", "("]}
# Beside one of these, a sum is only a part of what is meant: "half of 10 + 2".
_OPERATING = (
    "of|times|twice|plus|minus|multiplied|divided|by|than|from|mod|modulo|half|double|triple|[mb]illion|thousand|"
    "hundred|dozens?|percent|squared|cubed|root|sqrt|log|ln|sin|cos|tan|remainder|over|negative|choose|factorial|[ap]m"
)
_NO_UNIT = f"{_OPERATING}|is|equals?|gives|makes|which|and|or|so|to|then|but|if|since|because|when|where|while|with"
_LABEL = r"\([A-Za-z]{2}(?:[A-Za-z' ]|\b[-/]\b)*+\)"
_UNITS = (
    rf"(?: ?/ ?[A-Za-z]{{2,}}+(?!\()|/[a-z]\b| (?=[A-Za-z])(?!(?:{_NO_UNIT}|[AP]M|[MB]illion)\b|[xX] [$(\d])"
    rf"[A-Za-z']++(?![(\d])| {_LABEL}){{0,5}}+"
)
_VARIABLE = r"[A-Za-z](?![\w(']|\.\w)"
_SUFFIX = r" ?%|°[CF]?|[$€£](?!\d)| €|(?:k[gm]|[cm]m|m[glL]|mph|lbs?|oz|ft|hrs?|mins?)\b"
_OPERAND = (
    rf"(?:-?√?\(){{0,20}}+(?:-?(?:[$€£¥₹√] ?)?-?(?>{DIGITS})(?:{_SUFFIX}|{_VARIABLE})?{_UNITS}|-?(?<![\w']){_VARIABLE})"
    rf"(?:\)++{_UNITS})?"
)
_OPERATOR = (
    r" ?(?:[-+×·⋅/÷–^]|\*\*?) ?| [xX] (?=[$(\d])|(?<=[\d)])(?=\()| (?:plus|minus|times|(?:multiplied|divided) by) |"
    r"(?:(?<=%)|(?<=/\d)|(?<=/\d\d)) of (?:the )?"
)
_EXPRESSION = re.compile(rf"(?<!\w)(?=[-($€£¥₹√\d.]|[A-Za-z] ?[-+*×/=)]){_OPERAND}(?:(?:{_OPERATOR}){_OPERAND})*+")
_START = re.compile(r"[-+*×/=()$€£¥₹√0-9]")  # A search for one character skips the prose quickly.
_TERM = re.compile(
    rf"({DIGITS})( ?%)?|(\*\*| / (?![A-Za-z]{{2}})|[-+*×·⋅÷–^√]|/(?! ?[A-Za-z]{{2}}|(?<=[a-z]/)[a-z])|"
    rf"\b(?:plus|minus|times|of|\w+ed by)\b|(?<= )[xX](?= [$(\d])|(?!{_LABEL})[()])|{_LABEL}|([A-Za-z][A-Za-z']*+)"
)
_LINK = re.compile(r"(?: ?[=≈] ?|,? (?:which |that )?(?:is equal to|equals?|is|gives(?: us)?|makes|to get) )")
_OPERATES = re.compile(r"[-+*×÷≈/·–x] ?[$(\d]|% of| (?:plus|minus|times|\w+ed by) [$\d]")
_USUAL = re.compile(r"[\x00-\x7f×÷]*+")
_AREA = re.compile(r"(?:(?<=[ \d][ckm]m)|(?<=[ \d](?:ft|in))|(?<=\d m))(?:\^[23]|[²³])")
_STEP_NUMBER = re.compile(r"tep(?<=\b[Ss]tep) ?\d{1,4}\b")
_ITEM_MARK = re.compile(r"^(?:\d{1,4}[.)]|[-*•])(?=\s)", re.MULTILINE)
_AMOUNT = rf"\$?(?:{DIGITS})"
_COMMANDS = {"add": "+", "sum": "+", "sub": "-", "mul": "×", "pro": "×", "div": "÷"}
_OTHER_WAYS = re.compile(r"\d(?:x\d| (?:\d+/|(?:and|to|from|by) \$?\d|[Rr] ?\d))")
_OTHER_MARKS = ("( ", " )", "[", "alf of", "remainder")
_LED_INTO = re.compile(
    r"(?i)(?:[-+*×·⋅/÷–^] ?(?:[a-z'.]++ ){0,4}[$€£]?|[^\s(:;=≈,→⇒“\"]|[\d)\]%] |\d(?:[:,]| : | to )|\b[b-z] |"
    rf"[^\x00-\x7f≈→⇒“] |\b(?:{_OPERATING}|(?:day|week|month|year|step|round|equation|page|grade|age)s?|if|whether) "
    r"(?:the |an? )?)\Z"
)
_ONLY_NAMED = re.compile(
    r"\b(?:a (?!half|third|quarter|\w+th |factor|multiple|re|power)\w+ of|(?:in|de)crease[sd]? by) \Z"
)
_GOES_ON = re.compile(
    r"(?i)[^\s.,;:)”\"✓]|[.,:]\d|\.\.| ?(?:[-+*×·⋅/÷–^√π…?\[\\]|\d|\((?:mod|base|[-\d]|[a-z]\b))|"
    rf",? (?!from [a-z]|times(?:[.,]| a | per )|of them)(?:{_OPERATING}|[ap]\.m|"
    r"and (?:a |\d+(?:/| (?:min|sec|cent|inch|ounce))))"
)
# A date, dots between thousands, a letter that may be an unknown, a product that may be a divisor, or "1-1/2".
_OTHER_NOTATION = re.compile(
    r"\d/\d++/\d|(?<![\d.,])0\d|\d\.\d\d0\b|\d (?![mghsL])[A-Za-z]\b(?! [$(\d])|[/÷] ?\d++\(|(?<![\d(])\d-\d/\d"
)
_PAIR = re.compile(r"\d++(?:([-–/])| [x×] )\d++\D*+")
_METRIC = {"km", "kilometer", "m", "meter", "metre", "cm", "centimeter", "kg", "kilogram", "g", "gram", "liter", "c"}
_IMPERIAL = {"mile", "mph", "yard", "feet", "foot", "ft", "inche", "lb", "pound", "ounce", "oz", "gallon", "f"}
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
    """Why it is false as it stands."""


class Equation(NamedTuple):
    """It is linear, in one unknown."""

    text: str
    unknown: str
    root: float
    is_solved: bool


class Working(NamedTuple):
    """What one step writes out. Its numbers are `rounded`."""

    text: str
    numbers: list[float]
    sums: list[Sum]
    equations: list[Equation]
    has_algebra: bool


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


@lru_cache(1 << 10)  # A question's replies share many steps.
def read_step(step: str) -> Working:
    is_unusual = not (step.isascii() or _USUAL.fullmatch(step))
    if is_unusual or "\\" in step or "**" in step or "<" in step:
        step = unmarked(simplify(step))  # Steps that were given already split still have their markup.
    text = unlabelled(_AREA.sub("", step) if is_unusual or "^" in step else step)
    held = numbers(text)
    if len(held) < 2 and "=" not in text:
        return Working(text, held, [], [], False)
    usual = text
    if is_unusual or _OTHER_WAYS.search(text) or any(map(text.__contains__, _OTHER_MARKS)):
        for pattern, rewritten in _REWRITINGS:
            usual = pattern.sub(rewritten, usual)
    start = ("=" in usual or _OPERATES.search(usual)) and _START.search(usual)
    found = [*_EXPRESSION.finditer(usual, max(start.start() - 2, 0)), None] if start else []
    equations: list[Equation] = []
    sums, has_algebra = [], "_" in text  # as in t_1
    for match, following in pairwise(found):
        assert match
        left = _expression(match[0])
        if not left.partials and not left.unknowns:
            continue
        has_algebra |= bool(left.unknowns) and len(left.terms) > 1
        link = following and _LINK.fullmatch(usual, match.end(), following.start())
        right = _expression(following[0]) if following and link else None
        if following and link and right and (left.unknowns or right.unknowns):
            equations += _equations(left, right, match, following) if "=" in link[0] else ()
        elif left.partials:
            result = fault = None
            if following and link and right and right.value is not None:
                result = None if right.partials else rounded(right.operands[0])
                if not _holds(left, right, "≈" in link[0]) and _is_plain(left, right, match, following):
                    fault = f"{_bare(match[0])} is {written(left.partials[-1])}, not {_stated(right, following[0])}."
            sums.append(Sum(tuple(map(rounded, left.operands)), tuple(map(rounded, left.partials)), result, fault))
    return Working(text, held, sums, equations, has_algebra)


def numbers(text: str) -> list[float]:
    """Those in digits, without their signs. A fraction is its two parts."""
    return list(map(rounded, digit_values(text)))


@lru_cache(1 << 14)
def rounded(value: float) -> float:
    """Its size. Chains round differently, so 3.33 and 3.333 are one number."""
    return round(abs(value), 2) if abs(value) >= 0.1 else float(f"{abs(value):.2g}")


def unlabelled(text: str) -> str:
    """Without a bullet, or the number of "Step 2" or "2.", which is no quantity."""
    if "tep" in text:
        text = _STEP_NUMBER.sub("tep", text)
    return text if text[:1].isalpha() else _ITEM_MARK.sub("", text)


def written(value: float) -> str:
    places = 2 if abs(value) >= 1 else 4
    return f"{value:z,.{places}f}".rstrip("0").rstrip(".") if 0.01 <= abs(value) < 1e15 else f"{value:zg}"


def _as_sum(command: re.Match[str]) -> str:
    verb, first, preposition, second = command.groups()
    if preposition == "from":
        first, second = second, first
    sign = _COMMANDS[verb[:3].lower()]
    return command[0] if sign in "-÷" and preposition in ("and", "to") else f": {first} {sign} {second}"


def _as_division(found: re.Match[str]) -> str:
    whole, divisor, times, left = map(int, found.groups())
    check = f"{whole} - {divisor} × {times} = {left};" if whole != divisor * times + left else ""
    return f"{whole} ÷ {divisor} = {times}; {check}"


_REWRITINGS: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), usual)
    for pattern, usual in [
        (r"(?<=\()\s|\s(?=\))", ""),
        (r"(?<![\w\]])\[ ?([-+*×÷/\d(). ]++)\]", r"(\1)"),
        (r"x(?<=\dx)(?<!\b0x)(?=\d)", " × "),
        (r"²(?<=[\d)]²)", "^2"),
        (r"³(?<=[\d)]³)", "^3"),
        (r"(?<![\w.,/^])(\d{1,3}) ([1-7])/([2-8])(?![\w/%]|[.,]\d| of)", r"(\1 + \2/\3)"),
        (rf"\b[Hh]alf of(?= {_AMOUNT} (?:is|=) )", "1/2 of"),
        (r"(?![万亿千百十倍余加减乘除的以])[\u3001-\u9fff，：；]", " ; "),
        (
            rf"(?i)\b(add|sum of|subtract|multiply|product of|divid)(?:e|ing)? ({_AMOUNT}) (and|to|from|by) ({_AMOUNT})"
            r"(?= (?:=|is|to get|gives|equals|which))",
            _as_sum,
        ),
        (
            r"(?<![\w.,])(\d{1,9}) ?(?:[/÷]|divided by) ?(\d{1,9}) ?(?:=|is) ?(\d{1,9}),? ?(?:with a )?"
            r"(?:remainder(?: of)?|[Rr]) ?(\d{1,9})(?![.,/]?\d)",
            _as_division,
        ),
    ]
]


def _evaluate(terms: Iterable[float | str]) -> list[float]:
    values = evaluate(terms, _OPERATIONS)
    return values if all(map(math.isfinite, values)) else []


def _bare(text: str) -> str:
    """Without the brackets of the prose around it."""
    surplus = text.count("(") - text.count(")")
    if surplus > 0 and text.startswith("(" * surplus):
        return text[surplus:]
    return text.rpartition(")")[0] if surplus < 0 else text


@lru_cache(1 << 13)
def _expression(text: str) -> _Expression:
    terms: list[float | str] = []
    operands, units, unknowns, last_place, drift = [], [], set[str](), 0.0, 0.0
    for found in _TERM.finditer(text := _bare(text) if len(text) <= _LONGEST else ""):
        digits, percent, sign, word = found.groups()
        follows_operand = bool(terms) and (isinstance(terms[-1], float) or terms[-1] in (")", *unknowns))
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
            terms += (_AFTER_OPERAND if follows_operand else _BEFORE_OPERAND).get(sign, [sign])
        elif word and len(word) == 1 and (not follows_operand or text[found.start() - 1].isdigit()):
            terms += ("*", word) if follows_operand else (word,)
            unknowns.add(word)
        elif word and units and not units[-1]:
            units[-1] = word.lower().removesuffix("s")
    if unknowns:
        partials, (value, slope) = [], _line(terms, unknowns)
    else:
        partials, slope = _evaluate(terms), 0.0
        value = partials[-1] if partials else None
    partials = partials[:-1] if len(operands) > 1 or "√" in terms else []  # A minus sign is no operation.
    return _Expression(terms, tuple(operands), unknowns, units, tuple(partials), value, slope, last_place, drift)


def _line(terms: list[float | str], unknowns: set[str]) -> tuple[float | None, float]:
    """The intercept and the slope."""
    values = [_evaluate(at if term in unknowns else term for term in terms)[-1:] for at in (1.0, 2.0, 7.0)]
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
    scale = max(map(abs, left.partials)) if {"*", "/", "÷", "^", "√"}.intersection(left.terms) else 0.0
    tolerance = max(rounding, min(drift, 0.05) * scale, (0.1 if is_rough else 1e-12) * abs(value))
    # In "3 + 4 = 7 * 2 = 14" the sign means "and then".
    carried = (right.operands[0], *right.partials) if right.partials else ()
    return abs(value - stated) <= tolerance or any(math.isclose(value, each, rel_tol=0.005) for each in carried)


def _is_plain(left: _Expression, right: _Expression, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether the two sides are whole, and can mean nothing but that their numbers are equal."""
    if not _is_whole(first, second) or _OTHER_NOTATION.search(first[0]) or _OTHER_NOTATION.search(second[0]):
        return False
    text, is_worded = first.string, "=" not in first.string[first.end() : second.start()]
    is_chained = text.endswith("= ", 0, first.start()) or text.startswith(" =", second.end())
    if (right.partials or is_chained) and right.value in left.partials:
        return False  # It takes a part at a time.
    if first[0][0] == "(" and is_worded:  # "from the total (18 + 80) to get 58"
        return False
    value, stated = abs(left.partials[-1]), abs(right.value or 0.0)
    units, result_units = set(left.units) - {""}, set(right.units) - {""}
    if result_units and not units and "+" in left.terms and stated == _tally(left.terms):
        return False
    becomes_money = second[0][0] == "$" and "$" not in first[0]
    if pair := _PAIR.fullmatch(first[0]):  # "3-5 = 40 minutes", "1/2 = 15 pupils" and "a 4x4 is $30" name a thing.
        is_span = pair[1] and left.operands[0] < left.operands[1] and (units or stated >= 1)
        if is_span or (is_worded and (becomes_money or (pair[1] and result_units))):
            return False
    if units and ("+" in left.terms or "-" in left.terms):  # "2 adults + 3 children = $40"
        is_converted = "*" in left.terms and left.units[0] and {left.units[0]} == result_units
        if not is_converted and (len(units) > 1 or ("" in left.units and result_units != units) or becomes_money):
            return False
    if any(units & one and result_units & other - units for one, other in ((_METRIC, _IMPERIAL), (_IMPERIAL, _METRIC))):
        return False
    changes_unit = units != result_units or (not units and ("$" in first[0] + second[0] or 100 in left.operands))
    if value and stated and changes_unit:  # "3 * 40 minutes = 2 hours"
        ratio = max(value / stated, stated / value)
        is_whole = ratio > 1.5 and math.isclose(ratio, round(min(ratio, 1e9)), rel_tol=0.005)
        return not (is_whole and (units - {"%"} or round(ratio) in _CONVERSIONS))
    return True


def _tally(terms: list[float | str]) -> float:
    """How many things are added, as in "25 + 10 + 7*1 = 9 coins"."""
    added = (list(run) for is_plus, run in groupby(terms, lambda term: term == "+") if not is_plus)
    return sum(first if "*" in rest and isinstance(first, float) else 1 for first, *rest in added)


def _is_whole(first: re.Match[str], second: re.Match[str]) -> bool:
    text, start = first.string, first.start()
    opened = first[0].count("(") - first[0].count(")")
    if opened < 0 or second[0].count("(") > second[0].count(")"):  # the ends of two points or vectors
        return False
    before = text[max(start - 50, 0) : start]
    is_led_into = _LED_INTO.search(before) and not _ONLY_NAMED.search(before) and not (opened and before[-1] == " ")
    return not is_led_into and not _GOES_ON.match(text, second.end())


def _stated(side: _Expression, text: str) -> str:
    if side.partials or side.value is None:
        return _bare(text)
    return f"{side.value:z,.15g}" if side.units != ["%"] else f"{side.value * 100:z,.15g}%"


def _equations(left: _Expression, right: _Expression, first: re.Match[str], second: re.Match[str]) -> list[Equation]:
    unknowns, slope = left.unknowns | right.unknowns, left.slope - right.slope
    if left.value is None or right.value is None or len(unknowns) != 1 or abs(slope) < 1e-9:
        return []
    if any(left.units) or any(right.units[:-1]) or _OTHER_NOTATION.search(second[0]) or not _is_whole(first, second):
        return []
    is_solved = any(len(a.terms) == 1 and a.unknowns and not b.unknowns for a, b in ((left, right), (right, left)))
    text = f"{_bare(first[0])} = {_bare(second[0]) if right.unknowns else _stated(right, second[0])}"
    return [Equation(text, min(unknowns), (right.value - left.value) / slope, is_solved)]
