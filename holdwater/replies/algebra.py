"""Gives each formula a key that only equal formulas share: its structure, and its values at two fixed points.

So each formula is worked out once, and not once for each rival. Rational values are exact. What can't be worked out
is its own key, and so equals only what is written the same.
"""

import math
import operator
import random
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cache, partial, reduce
from typing import Any

from holdwater.replies.formulas import FUNCTIONS

# ~ negates, and a comma is a binomial's. A function, a root and a factorial take two operands, as the rest do.
_PRECEDENCE = {"(": 0, ")": 1, ",": 1, "+": 2, "-": 2, "*": 3, "÷": 3, "/": 4, "~": 5, "^": 6, "√": 7, "!": 7}
_PRECEDENCE |= dict.fromkeys(FUNCTIONS, 7)
# What stands before its operand finishes no earlier operation, and powers group to the right.
_FINISHES = _PRECEDENCE | dict.fromkeys([*"(~√", *FUNCTIONS], 8) | {"^": 7}
_FUNCTION, _LETTER = "|".join(FUNCTIONS), rf"(?!{'|'.join(FUNCTIONS)}|or|and|mod|abs)[^\W\d_](?:_(?:\d++|\w|\(\w++\)))?"
_TOKEN = re.compile(
    rf"(?P<number>\d++ \d++/\d++|[\d.]++)|(?P<function>√|{_FUNCTION})(?:\[(\d)\]|_(\d++|\w))?|(?P<letter>{_LETTER})|\S"
)
_REPEATING = re.compile(r"(\d*+\.(\d*+))\((\d++)\)")
# sin^2 3x is sin(3x)^2. Letters side by side stay together, as in 1/ab.
_ARGUMENT = re.compile(rf"((?:{_FUNCTION})(?:_\w++)?)(\^\d)? ?(?:\(([^()]*+)\)|([\d.]*+(?:{_LETTER})*+(?:\^\d)?))")
_TOGETHER = re.compile(rf"(?<=[/^√])(?:{_LETTER}){{2,}}+(?:\^\d)?")
_SPELLINGS = {"infinity": "∞", "inf": "∞", "(+∞": "(∞", ",+∞": ",∞", "sqrt": "√", "pi": "π", "²": "^2", "³": "^3"}
_SPELLINGS |= {"<=": "≤", ">=": "≥", "×": "*", "·": "*"}
FOUR_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, **dict.fromkeys("/÷", operator.truediv)}
_MIRRORED = {">": "<", "≥": "≤", "<": ">", "≤": "≥"}
_SCORE = re.compile(r"\d++(?:-\d++)++")  # Or a span of years, and no difference.
_LARGEST_BITS, _PRIME = 40_000, 2**255 - 19
# Irrational values stay between 2^-330 and 2^330, so that no term is lost in the digits that are compared.
_RANGE_BITS, _DIGITS, _DIGITS_COMPARED = 330, 330, 260


def evaluate(terms: Iterable[Any], operations: Mapping[str, Callable[[Any, Any], Any]]) -> list[Any]:
    """The value after each operation, and then the whole. There is none where it is malformed or has no value."""
    partials, values, waiting = [], [], ["("]
    try:
        for term in (*terms, ")"):
            if not isinstance(term, str):
                values.append(term)
                continue
            while _PRECEDENCE[waiting[-1]] >= _FINISHES[term]:
                sign, right = waiting.pop(), values.pop()
                values.append(-right if sign == "~" else operations[sign](values.pop(), right))
                partials.append(values[-1])
            if term == ")":
                waiting.pop()
            else:
                waiting.append(term)
    except (LookupError, ArithmeticError, ValueError, TypeError):
        return []
    return partials + values if not waiting and len(values) == 1 else []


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
        values = [_rounded(_value(text, point)) for point in (0, 1)]
    except (ArithmeticError, ValueError, TypeError, IndexError):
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
    first, second = (_value(f"{left}-({right})", point) for point in (0, 1))
    if first == second:
        raise ValueError("no variable")
    return sign, _rounded(_apply(operator.truediv, first, second)), sign == "=" or first > 0


def _value(formula: str, point: int) -> Any:
    """Each variable has a fixed value of its own, which is negative at the second point."""
    if formula.count("C(") == formula.count(","):
        formula = formula.replace("C(", "(")
    elif "," in formula:
        raise ValueError("a tuple")
    formula = _REPEATING.sub(
        lambda found: f"({found[1]}0+{found[3]}/{'9' * len(found[3])}/10^{len(found[2])})", formula
    )
    formula = _ARGUMENT.sub(_bracket_argument, formula)
    return evaluate(_terms(_TOGETHER.sub(r"(\g<0>)", formula), point), _OPERATIONS)[-1]


def _bracket_argument(call: re.Match[str]) -> str:
    function, power, argument = call[1], call[2] or "", call[3] or call[4]
    return f"{function}({argument}){power}" if argument else call[0]


def _terms(formula: str, point: int) -> Iterator[Any]:
    follows_value = False
    for found in _TOKEN.finditer(formula):
        token = found["function"] or found[0]
        if follows_value and (found["letter"] or found["function"] or token == "("):
            yield "*"
        if found["number"]:
            yield sum(map(Fraction, token.split()))
        elif token in ("π", "e", "i"):
            yield +getattr(_floats(), {"π": "pi", "i": "j"}.get(token, token))
        elif found["letter"]:
            yield Fraction(random.Random(f"{token}{point}").randrange(9_000, 30_000), (10_007, -7_919)[point])
        elif found["function"]:
            yield from (_value(found[3] or found[4] or ("2" if token == "√" else "10"), point), token)
        elif token == "!":
            yield from (token, None)
        elif follows_value or token != "+":
            yield "~" if token == "-" and not follows_value else token
        follows_value = bool(found["number"] or found["letter"]) or token in ")!"


def _apply(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if isinstance(a, int) or isinstance(b, int):
        return _remainder(operation(Fraction(a), Fraction(b)))
    if not isinstance(a, Fraction) or not isinstance(b, Fraction):
        return _inexact(_chopped(operation(_inexact(a), _inexact(b))))
    return value if _bits(value := operation(a, b)) <= _LARGEST_BITS else _remainder(value)


def _remainder(value: Fraction) -> int:
    """A value that is too long to keep is known by its remainder, which is an `int` where others are `Fraction`."""
    return value.numerator * pow(value.denominator, -1, _PRIME) % _PRIME


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(base, Fraction) or not isinstance(exponent, Fraction) or exponent.denominator != 1:
        return _inexact(_inexact(base) ** _inexact(exponent))
    if (_bits(base) - 1) * abs(exponent) > _LARGEST_BITS:
        return pow(_remainder(base), int(exponent), _PRIME)
    return _apply(operator.mul, base**exponent, Fraction(1))


def _root(degree: Fraction, value: Any) -> Any:
    return -_power(-value, 1 / degree) if degree % 2 and value < 0 else _power(value, 1 / degree)


def _binomial(top: Any, count: Any) -> Any:
    factors = (_apply(operator.truediv, top - at, Fraction(at + 1)) for at in range(_count(count, 100)))
    return reduce(_OPERATIONS["*"], factors, Fraction(1))


def _call(name: str, base: Any, argument: Any) -> Any:
    value = getattr(_floats(), name.replace("arc", "a"))(_inexact(argument), *[_inexact(base)] * (name == "log"))
    return _inexact(value if name == "exp" else _chopped(value))


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {name: partial(_call, name) for name in FUNCTIONS}
_OPERATIONS |= {sign: partial(_apply, operation) for sign, operation in FOUR_OPERATIONS.items()}
_OPERATIONS |= {"^": _power, "√": _root, ",": _binomial, "!": lambda value, _: Fraction(math.factorial(_count(value)))}


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _count(value: Any, most: int = 3_000) -> int:
    if not isinstance(value, Fraction) or value.denominator != 1 or not 0 <= value <= most:
        raise ValueError("no small whole number")
    return int(value)


def _inexact(value: Any) -> Any:
    value = _floats().mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value
    if isinstance(value, int) or (value and not abs(_floats().mag(value)) < _RANGE_BITS):
        raise OverflowError
    return value


def _chopped(value: Any) -> Any:
    """What is left of sin(π) or √2·√2 - 2 is zero."""
    return _floats().chop(value, 10.0 ** (_RANGE_BITS // 10 - _DIGITS_COMPARED))


def _rounded(value: Any) -> Hashable:
    if isinstance(value, Fraction | int):
        return value if isinstance(value, Fraction) else ("remainder", value % _PRIME)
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
