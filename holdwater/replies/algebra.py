"""Whether two formulas are equal, by `math-verify`, which runs in a process of its own.

Its own time-outs need the main thread, count wall time, and can't interrupt a huge power. A limit on the CPU time of
a child has none of these faults.
"""

import atexit
import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from holdwater.errors import HoldwaterError
from holdwater.replies.arithmetic import equal_sums
from holdwater.replies.formulas import FUNCTIONS

CPU_SECONDS = 5.0

# Towers of powers, and the like, would only use up the limit.
_HUGE = re.compile(r"\d\)?\^\(?\d++\)?\^\(?\d++\)?\^|\^\(?\d{6}|\d{6}\)?!|!\)?!\)?!|\^\(?\d++\^\(?\d\d")
_TOKEN = re.compile(
    rf"\d++ \d++/\d++|\d*+\.\d*+\(\d++\)|[\d.]++|√\[\w\]|{'|'.join(FUNCTIONS)}|sqrt|pi|inf(?:inity)?|or|and|[<>!]=|."
)
_SIGNS = (
    "×times ·cdot *cdot ÷div ±pm ∓mp ≤le ≥ge ≠ne ∞infty ∈in ∪cup ∩cap ∅emptyset ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil πpi "
    "αalpha βbeta γgamma δdelta θtheta λlambda μmu σsigma φphi ωomega"
)
_COMMANDS = {
    **{sign[0]: f"\\{sign[1:]} " for sign in _SIGNS.split()},
    **{name: f"\\{name} " for name in [*FUNCTIONS, "pi"]},
    **{"inf": "\\infty ", "infinity": "\\infty ", "<=": "\\le ", ">=": "\\ge ", "!=": "\\ne ", "or": ",", "and": ","},
    **{"{": "\\{", "}": "\\}", "°": ""},
}
_MATRIX = re.compile(r"\[([^\[\];]*+(?:;[^\[\];]*+)++)\]")
_BINOMIAL = re.compile(r"C\(([^(),]++),([^(),]++)\)")


def equal_formulas(a: str, b: str) -> bool:
    if (equal := equal_sums(a, b)) is not None:
        return equal
    return not _HUGE.search(a) and not _HUGE.search(b) and _judged(*sorted((a, b)))


@lru_cache(maxsize=1 << 16)
def _judged(a: str, b: str) -> bool:
    verdict = _judge.ask(to_latex(a), to_latex(b))
    if verdict is None:
        logging.getLogger(__name__).warning("%s and %s count as different: comparing them takes too long", a, b)
    return bool(verdict)


def to_latex(formula: str) -> str:
    """Undo `latex_to_text`, and so read also what a model writes as plain text."""
    if matrix := _MATRIX.fullmatch(formula):
        rows = (" & ".join(map(to_latex, row.split(","))) for row in matrix[1].split(";"))
        return "\\begin{pmatrix}" + " \\\\ ".join(rows) + "\\end{pmatrix}"
    tokens = _TOKEN.findall(formula.replace("²", "^2").replace("³", "^3"))[::-1]
    return _BINOMIAL.sub(r"\\binom{\1}{\2}", "".join(_pieces(tokens)))


def _pieces(tokens: list[str], in_brackets: bool = False) -> Iterator[str]:
    """Use up `tokens`, which are last first, to their end or to the closing bracket."""
    depth = 0
    while tokens:
        depth += (tokens[-1] in ("(", "[")) - (tokens[-1] in (")", "]"))
        if in_brackets and depth < 0:
            tokens.pop()
            return
        yield _piece(tokens)


def _piece(tokens: list[str]) -> str:
    token = tokens.pop()
    if token in ("^", "_"):
        return f"{token}{{{_operand(tokens, takes_power=token == '^')}}}"
    if token == "/":
        return f"\\cdot\\frac{{1}}{{{_operand(tokens, takes_power=True)}}}"
    if token == "sqrt" or token[0] == "√":
        return f"\\sqrt{token.removeprefix('sqrt').removeprefix('√')}{{{_operand(tokens)}}}"
    if mixed := re.fullmatch(r"(\d++) (\d++)/(\d++)", token):
        return f"({mixed[1]}+\\frac{{{mixed[2]}}}{{{mixed[3]}}})"
    if repeating := re.fullmatch(r"(\d*+\.(\d*+))\((\d++)\)", token):
        return f"(0{repeating[1]}0+\\frac{{{int(repeating[3])}}}{{{'9' * len(repeating[3])}{'0' * len(repeating[2])}}})"
    return _COMMANDS.get(token, token)


def _operand(tokens: list[str], takes_power: bool = False) -> str:
    """What a root, a power or a division applies to: a bracket, a number, or a run of letters."""
    if not tokens:
        return ""
    if tokens[-1] in ("-", " "):
        return tokens.pop() + _operand(tokens, takes_power)
    if tokens[-1] == "(":
        tokens.pop()
        operand = "".join(_pieces(tokens, in_brackets=True))
        operand = f"({operand})" if tokens[-1:] in (["^"], ["!"]) else operand
    elif tokens[-1] in FUNCTIONS:
        operand = f"{_piece(tokens)}({_operand(tokens)})"
    else:
        operand = _piece(tokens)
        while operand.isalpha() and tokens and len(tokens[-1]) == 1 and tokens[-1].isascii() and tokens[-1].isalpha():
            operand += tokens.pop()
    return operand + _piece(tokens) if takes_power and tokens[-1:] in (["^"], ["!"]) else operand


class _Judge:
    """The child, started when first needed, and again after a pair has used up its time."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._child: subprocess.Popen[str] | None = None
        self._turn = threading.Lock()

    def ask(self, a: str, b: str) -> bool | None:
        with self._turn:
            child = self._child = self._child or _start_child()
            assert child.stdin
            assert child.stdout
            line = ""
            try:
                with suppress(BrokenPipeError):
                    print(json.dumps([a, b, CPU_SECONDS]), file=child.stdin, flush=True)
                line = child.stdout.readline()
            finally:
                if not line:  # After an interrupt too, or the next pair would get this one's verdict.
                    self.stop()
            if line:
                return bool(json.loads(line))
            if child.returncode != -signal.SIGPROF:
                raise HoldwaterError(f"the process that runs math-verify ended with status {child.returncode}")
            return None

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=1)
            child.kill()
            child.wait()


def _start_child() -> "subprocess.Popen[str]":
    # Run as a script, which spares it the import of holdwater. It must find the libraries that this process would.
    command = [sys.executable, "-P", str(Path(__file__).with_name("algebra_child.py"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)


_judge = _Judge()
atexit.register(_judge.stop)
os.register_at_fork(after_in_child=_judge.forget)
