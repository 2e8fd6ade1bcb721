"""Gives each formula a key that only equal formulas share: its structure, and its values at two fixed points.

So each formula is worked out once, and not once for each rival. Rational values are exact. What is too large, or has a
sign that is not known here, is its own key, and so equals only what is written the same.
"""

import math
import operator
import random
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any

from holdwater.replies.formulas import FUNCTIONS

_TOKEN = re.compile(
    rf"\d++ \d++/\d++|\d*+\.\d*+\(\d++\)|[\d.]++|√(?:\[\d\])?|{'|'.join(FUNCTIONS)}|C\((?=[^()]*,)|or|and|mod|abs"
    r"|[^\W\d_](?:_(?:\d++|\w|\(\w++\)))?|."
)
_SPELLINGS = {"infinity": "∞", "inf": "∞", "(+∞": "(∞", ",+∞": ",∞", "sqrt": "√", "pi": "π", "²": "^2", "³": "^3"}
_SPELLINGS |= {"<=": "≤", ">=": "≥", "×": "*", "·": "*", "÷": "/"}
_MIRRORED = {">": "<", "≥": "≤", "<": ">", "≤": "≥"}
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SCORE = re.compile(r"\d++(?:-\d++)++")  # Or a span of years, and no difference.
_LARGEST_BITS = 40_000
# Irrational values stay between 2^-330 and 2^330, so that no term is lost in the digits that are compared.
_RANGE_BITS, _DIGITS, _DIGITS_COMPARED = 330, 330, 260


def formula_key(formula: str) -> Hashable:
    """One rational value is a `Fraction`, and a list is a comma with its items' keys."""
    for spelling, sign in _SPELLINGS.items():
        formula = formula.replace(spelling, sign)
    return _key(re.sub(r"^\w∈", "", formula))


def unordered(keys: Iterable[Hashable]) -> Hashable:
    return frozenset(Counter(keys).items())


def _key(text: str) -> Hashable:
    text = text.strip()
    if len(items := _split(text, ",")[::2]) > 1:
        return unordered(map(_key, items)) if all("=" in item for item in items) else (",", tuple(map(_key, items)))
    if len(items := _split(text, "∪")[::2]) > 1:
        return "∪", unordered(map(_key, items))
    if text.count("±") == 1:
        return unordered(_key(text.replace("±", sign)) for sign in "+-")
    try:
        if len(sides := _split(text, "=<>≤≥")) > 1:
            return _relation(sides)
        if text[0] in "([{" and (items := _split(text[1:-1], ",;")) and (text[0] != "(" or len(items) > 1):
            keys = tuple(map(_key, items[::2]))
            return unordered(keys) if text[0] == "{" else (text[0] + "".join(items[1::2]) + text[-1], keys)
        values = [_rounded(_Evaluation(text, point).whole()) for point in (0, 1)]
    except (ArithmeticError, ValueError, TypeError, IndexError, RecursionError):
        return text
    return text if _SCORE.fullmatch(text) else values[0] if values[0] == values[1] else ("at", *values)


def _split(text: str, signs: str) -> list[str]:
    """The pieces between `signs` outside brackets, with each sign between them. None if the brackets don't match."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            return []
        if character in signs and not depth:
            pieces += [character, ""]
        else:
            pieces[-1] += character
    return pieces


def _relation(sides: list[str]) -> Hashable:
    """Bounds on one variable are an interval. Any other relation is known by its difference, up to a factor."""
    if sides[1] in ">≥":
        sides = [_MIRRORED.get(side, side) for side in reversed(sides)]
    free = [at for at, side in enumerate(sides) if len(side.strip()) == 1 and side.strip().isalpha() and side != "π"]
    if len(free) == 1 and set(sides[1::2]) <= {"<", "≤"}:
        (*low, opens), (closes, *high) = sides[: free[0]] or ["-∞", "<"], sides[free[0] + 1 :] or ["<", "∞"]
        return _key(f"{'[' if opens == '≤' else '('}{''.join(low)},{''.join(high)}{']' if closes == '≤' else ')'}")
    left, sign, right = sides
    first, second = (_Evaluation(f"{left}-({right})", point).whole() for point in (0, 1))
    if first == second:
        raise ValueError("no variable")
    return sign, _rounded(_apply("/", first, second)), sign == "=" or first > 0


class _Evaluation:
    """A formula's value where each variable has a fixed value of its own, which is negative at the second point."""

    def __init__(self, formula: str, point: int) -> None:
        self.tokens, self.point = ["", *reversed(_TOKEN.findall(formula))], point

    def whole(self, closer: str = "") -> Any:
        value = self.product()
        while sign := self.take("+", "-"):
            value = _apply(sign, value, self.product())
        if self.tokens.pop() != closer:
            raise ValueError("an unknown sign")
        return value

    def take(self, *signs: str) -> str | None:
        while self.tokens[-1] == " ":
            self.tokens.pop()
        return self.tokens.pop() if self.tokens[-1] in signs else None

    def product(self) -> Any:
        value = self.power()
        while (sign := self.take("*", "/")) or self.tokens[-1][:1].isalpha() or self.tokens[-1][:1] in ("(", "√"):
            value = _apply(sign or "*", value, self.operand() if sign == "/" else self.power())
        return value

    def operand(self, takes_factors: bool = False) -> Any:
        """What a division, power or root applies to. Letters side by side stay together, as in 1/ab and sin 2x."""
        self.take()
        joins, value = takes_factors or self.tokens[-1].isalpha(), self.power()
        while joins and len(self.tokens[-1]) == 1 and self.tokens[-1].isalpha():
            value = _apply("*", value, self.power())
        return value

    def power(self) -> Any:
        if sign := self.take("+", "-"):
            return _apply(sign, Fraction(0), self.power())
        value = self.atom()
        if self.tokens[-1] == "!" and self.tokens.pop():
            value = Fraction(math.factorial(_count(value)))
        return _power(value, self.operand()) if self.tokens[-1] == "^" and self.tokens.pop() else value

    def atom(self) -> Any:
        token = self.tokens.pop()
        if token == "(":
            return self.whole(")")
        if token == "C(":
            top, count = self.whole(","), _count(self.whole(")"), 100)
            return math.prod([_apply("/", top - at, Fraction(at + 1)) for at in range(count)], start=Fraction(1))
        if token[0] == "√":
            value, degree = self.operand(), int(token[2:3] or 2)
            sign = -1 if degree % 2 and value < 0 else 1
            return sign * _power(sign * value, Fraction(1, degree))
        if token in FUNCTIONS:
            return self.function(token)
        if token in ("π", "e", "i"):
            return +getattr(_floats(), {"π": "pi", "i": "j"}.get(token, token))
        if re.fullmatch(r"[^\W\d_](?:_.+)?", token):
            return Fraction(
                random.Random(f"{token}{self.point}").randrange(9_000, 30_000), (10_007, -7_919)[self.point]
            )
        if repeating := re.fullmatch(r"(.*\.(\d*))\((\d+)\)", token):
            return Fraction(f"0{repeating[1]}0") + Fraction(f"{repeating[3]}/{'9' * len(repeating[3])}") / 10 ** len(
                repeating[2]
            )
        return sum(map(Fraction, token.split()), Fraction(0))

    def function(self, name: str) -> Any:
        base = self.atom() if name == "log" and self.take("_") else Fraction(10)
        exponent = _count(self.atom()) if self.take("^") else 1
        argument = _inexact(self.whole(")") if self.take("(") else self.operand(takes_factors=True))
        value = getattr(_floats(), name.replace("arc", "a"))(argument, *[_inexact(base)] * (name == "log"))
        return _power(_inexact(value if name == "exp" else _chopped(value)), Fraction(exponent))


def _apply(sign: str, a: Any, b: Any) -> Any:
    if not isinstance(a, Fraction) or not isinstance(b, Fraction):
        return _inexact(_chopped(_OPERATIONS[sign](_inexact(a), _inexact(b))))
    if _bits(a) + _bits(b) > 2 * _LARGEST_BITS:
        raise OverflowError
    return _OPERATIONS[sign](a, b)


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(base, Fraction) or not isinstance(exponent, Fraction) or exponent.denominator != 1:
        return _inexact(_inexact(base) ** _inexact(exponent))
    if (_bits(base) - 1) * abs(exponent) > _LARGEST_BITS:
        raise OverflowError
    return base**exponent


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _count(value: Any, most: int = 3_000) -> int:
    if not isinstance(value, Fraction) or value.denominator != 1 or not 0 <= value <= most:
        raise ValueError("no small whole number")
    return int(value)


def _inexact(value: Any) -> Any:
    value = _floats().mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value
    if value and not abs(_floats().mag(value)) < _RANGE_BITS:
        raise OverflowError
    return value


def _chopped(value: Any) -> Any:
    """What is left of sin(π) or √2·√2 - 2 is zero."""
    return _floats().chop(value, 10.0 ** (_RANGE_BITS // 10 - _DIGITS_COMPARED))


def _rounded(value: Any) -> Hashable:
    if isinstance(value, Fraction):
        return value
    if (value := _chopped(value)).imag:
        return "i", _rounded(value.real), _rounded(value.imag)
    digits = Fraction(_floats().nstr(value.real, _DIGITS_COMPARED))
    simple = digits.limit_denominator(10**50)
    return simple if abs(simple - digits) * 10 ** (_DIGITS_COMPARED - 2) <= abs(digits) else digits


@cache
def _floats() -> Any:
    import mpmath

    context = mpmath.MPContext()
    context.dps = _DIGITS
    return context
