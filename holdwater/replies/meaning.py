"""Whether two answers to a question mean the same. See docs/replies.md."""

import re
from functools import lru_cache
from itertools import pairwise

from holdwater.replies.algebra import equal_formulas
from holdwater.replies.formulas import is_formula
from holdwater.replies.quantities import has_open_number, split_period
from holdwater.replies.questions import Asked, asked_in
from holdwater.replies.terms import FUNCTION_WORDS, NEGATIONS, terms, words
from holdwater.replies.values import VERDICTS, type_of

_NUMBERS = re.compile(r"(?:-?\d[\d./]*+(?:-\d\d-\d\d)?(?:, |$))++")
_VARIABLES = re.compile(r"[a-zα-ω]|ab|xy")
# A name is the same without these, and not without those.
_GENERIC = frozenset(
    terms(
        "river lake ocean sea mount mountain island desert sir lord lady king queen president saint doctor mr mrs "
        "planet inc ltd company corporation team club fc university language film movie"
    )
)
_BEFORE = frozenset(terms("new north south east west northern southern eastern western anti vice great equatorial"))
_AFTER = frozenset(terms("junior senior"))
_OPPOSITES = ({"before", "after"}, {"over", "under"})
_SHORT = 4


def same_answer(a: str, b: str, question: str | None = None) -> bool:
    """Whether two answers, as `read_reply` gives them, mean the same. It is symmetric, and not transitive."""
    return a == b or likeness(a, b, question) == 1


def likeness(a: str, b: str, question: str | None = None) -> float:
    """1 for the same answer and 0 for another. Only free text that overlaps falls between."""
    return 1.0 if a == b else _likeness(min(a, b), max(a, b), question)


@lru_cache(maxsize=4096)
def _likeness(a: str, b: str, question: str | None) -> float:
    if (same := same_value(a, b)) is not None:
        return float(same)
    asked = asked_in(question)
    if holds(a, b, asked) or holds(b, a, asked):
        return 1.0
    left, right = (set(terms(each)) - asked.terms for each in (a, b))
    only_left, only_right = left - right, right - left
    # One name, number or "not" in place of another makes another answer, however much else is shared.
    if min(len(left), len(right)) < _SHORT or max(len(only_left), len(only_right)) <= 2 or NEGATIONS & (left ^ right):
        return 0.0
    return len(left & right) / len(left | right)


def same_value(a: str, b: str) -> bool | None:
    """None where one of them is free text."""
    if VERDICTS.get(a, a) == VERDICTS.get(b, b):
        return True
    (left, left_period), (right, right_period) = split_period(a), split_period(b)
    if left_period and right_period:
        return (left, left_period) == (right, right_period)
    if (left_period and right.isdigit()) or (right_period and left.isdigit()):
        return left == right
    if _NUMBERS.fullmatch(a) and _NUMBERS.fullmatch(b):
        dated = {type_of(a), type_of(b)} == {"date", "number"}
        return dated and min(a, b, key=len) == max(a, b, key=len)[:4]
    types = type_of(a), type_of(b)
    if "text" not in types or {"yes_no", "plausibility"}.intersection(types):
        return False
    maths = [
        kind == "number" or (kind != "date" and is_formula(each)) for each, kind in zip((a, b), types, strict=True)
    ]
    if all(maths) or (maths[0] and _VARIABLES.fullmatch(b)) or (maths[1] and _VARIABLES.fullmatch(a)):
        return a.casefold() == b.casefold() or ((is_formula(a) or is_formula(b)) and equal_formulas(a, b))
    if "number" in types and has_open_number(b if types[0] == "number" else a, asked_in(None)):
        return False
    return False if "choice" in types and a.casefold() != b.casefold() else None


def holds(text: str, name: str, asked: Asked) -> bool:
    """Whether `text` gives the answer `name`: in other spelling, in full, or within a sentence."""
    said, wanted = words(text), terms(name) or list(words(name))
    content = [word for word in said if word not in FUNCTION_WORDS] or list(said)
    is_choice = "or" in said and "or" not in words(name) and (len(content) < 2 * _SHORT or "either" in said)
    if not wanted or not said or is_choice or ("; " in text and any(holds(x, name, asked) for x in text.split("; "))):
        return False
    if _are_opposed(said, words(name)):
        return False
    if "".join(content) == "".join(wanted) or _abbreviates(wanted, content) or sorted(content) == sorted(wanted):
        return True
    if len(wanted) == 1 and wanted[0] in map("".join, pairwise(said)) and not NEGATIONS.intersection(said):
        return len(wanted[0]) > 2 * _SHORT
    if NEGATIONS.intersection(said) != NEGATIONS.intersection(wanted):
        return False
    new = [word for word in wanted if word not in asked.terms]
    if not new and len(content) > len(wanted) + 1 and not asked.terms.issuperset(content):
        return False  # It only repeats the question, as any sentence may.
    needed = [
        word
        for word in new or wanted
        if word not in _GENERIC and (len(word) > 1 or not word.isalpha() or not word.isascii())
    ]
    if not needed:
        return len(content) > len(wanted) + 1 and f" {' '.join(wanted)} " in f" {' '.join(content)} "
    if not set(said).issuperset(needed) or (
        _GENERIC & set(wanted) and len(said) < _SHORT and _GENERIC & set(said) - set(wanted)
    ):
        return False
    return any(
        _stands_alone(said, at, needed, wanted, "," in text, asked)
        for at, word in enumerate(said)
        if word == needed[-1]
    )


def _are_opposed(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    """Function words carry no meaning, except where one text has "before" and the other "after" in its place."""
    only_a, only_b = set(a).difference(b), set(b).difference(a)
    return any(pair & only_a and pair & only_b for pair in _OPPOSITES)


def _stands_alone(
    said: tuple[str, ...], last: int, needed: list[str], wanted: list[str], is_list: bool, asked: Asked
) -> bool:
    """Whether the name that ends at `last` is no mere part of another: "York" of "New York", "John" of "John Adams"."""
    first = max((at for at in range(last + 1) if said[at] == needed[0]), default=last)
    before, after = said[max(first - 1, 0) : first], [word for word in said[last + 1 :] if word not in wanted]
    if any(word in _BEFORE and word not in wanted and word not in asked.terms for word in before):
        return False
    if not after or is_list:
        return True
    if after[0] in _AFTER or (after[0].isdigit() and len(after[0]) < 3 and not needed[-1].isdigit()):
        return after[0] in asked.terms
    is_bare_name = len(said) < _SHORT - 1 + len(wanted) - 1 and not FUNCTION_WORDS.intersection(after)
    if not is_bare_name or not needed[-1].isalpha() or not needed[-1].isascii():
        return True
    return len(needed) > 1 or all(word in _GENERIC or word in asked.terms for word in after)


def _abbreviates(short: list[str], full: list[str]) -> bool:
    initials = "".join(word[0] for word in full)
    return (
        len(short) == 1
        and len(full) > 1
        and initials.isalpha()
        and short[0] in (initials, initials.replace("us", "usa"))
    )
