"""Settles formulas of the four operations exactly, which spares them the seconds that `algebra` takes to start."""

import ast
import operator
import random
import re
from fractions import Fraction

from holdwater.replies.formulas import FUNCTIONS

# Any other sign, a constant, a function, a binomial, a mixed number or a repeating decimal.
_BEYOND = re.compile(rf"[^-+*/×·÷().,;= \dA-Za-z]|[ei]|{'|'.join(FUNCTIONS)}|sqrt|abs|mod|C\(|\d \d|\.\d*+\(")
_OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def equal_sums(a: str, b: str) -> bool | None:
    """None where it takes algebra to tell. A value never equals a list or an equation."""
    if re.fullmatch(r"\d++-\d++ \d++-\d++", f"{a} {b}"):
        return False  # Spans of years, or the scores of games.
    if _BEYOND.search(a) or _BEYOND.search(b):
        return None
    left, right = _value(a), _value(b)
    return None if left is None and right is None else left == right


def _value(formula: str) -> Fraction | None:
    source = re.sub(r"[\d.]++|[A-Za-z]++", _operand, formula).translate(str.maketrans("×·÷", "**/", " "))
    try:
        return _evaluate(ast.parse(source.replace(")(", ")*("), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return None


def _operand(found: re.Match[str]) -> str:
    """A variable stands for a huge number of its own, at which only equal expressions have the same value."""
    product = "*".join(f"'{random.Random(name).getrandbits(64)}'" for name in found[0].lower() if name.isalpha())
    return f"({product or repr(found[0])})"


def _evaluate(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(str(digits)):
            return Fraction(digits)
        case ast.UnaryOp(prefix, operand):
            return _evaluate(operand) * (-1 if isinstance(prefix, ast.USub) else 1)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            return Fraction(_OPERATIONS[type(sign)](_evaluate(left), _evaluate(right)))
    raise ValueError("no arithmetic")
