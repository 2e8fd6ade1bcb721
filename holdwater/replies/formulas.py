"""Tells mathematics from a number with its unit, and gives it one spelling. Whether two are equal is for `algebra`."""

import re
from functools import lru_cache

from holdwater.replies.numerals import NUMBER, number_value

_FUNCTIONS = "arcsin arccos arctan sinh cosh tanh sin cos tan cot sec csc log ln exp"
FUNCTIONS = _FUNCTIONS.split()
_KNOWN = frozenset([*FUNCTIONS, "sqrt", "pi", "inf", "infinity", "or", "and", "mod", "abs"])
_PROSE = re.compile(r"is|to|of|in|on|at|as|if|by|no|so|it|he|we|am|pm", re.IGNORECASE)
_KNOWN_WORD = re.compile(rf"\b(?:{'|'.join(_KNOWN)})\b")
_WORDS = re.compile(r"[A-Za-z]{2} [A-Za-z]|[A-Za-z] [A-Za-z]{2}|\d [a-z]{2,3}s\b")
_PRODUCT = re.compile(r"..?|a?[b-df-hj-np-tv-xz]{2,3}|[GMRLm]{2}[Ma-z]")
_SENTENCE = re.compile(r"(?:The|There|It|She|He|They) |\d++ ?(?:h|hrs?|ft|m|min|kg|lbs?),? \d++ ?[a-z]")
_LETTERS = re.compile(r"[A-Za-z]++")
_ALPHABET = re.compile(r"(?!_|N/A)[-+*/^_=<>!|.,;()\[\]{}\dA-Za-zα-ωΑ-Ω ×·÷±∓≤≥≠∞√∈∪∩∅⌊⌋⌈⌉°²³]++")
_SIGN = re.compile(
    r"[-+*/^_=<>|(\[{×·÷±∓≤≥≠∞√∈∪∩∅²³α-ω]|\d ?[A-Za-z!]|\d(?:[,;]| or | and )|\b(?:pi|sin|cos|tan|log|ln)\b"
)
_LEAD = re.compile(r"(?:about|approximately|exactly|either|both|(?:So|Thus|Hence|Therefore),?) ")
_AFTERTHOUGHT = re.compile(
    r",? (?:which|because|since|where|when|as|for|so)\b|\. | \((?=[A-Za-z]{3,}+ )| \([a-z]{3,}\)"
)
# Of single letters, only those that seldom name a variable.
UNIT = re.compile(
    r"(?:(?: (?!(?:pi|inf|infinity|xy|ab|m[vc]|[ag]t|kx|mgh)\b)"
    r"(?:[A-Za-z]{2,}+\.?|(?:[A-Za-z]\.){1,3}[A-Za-z]\.?|[mgshlL])"
    r"|(?<=\d)(?:[kcm][mglL]s?|ft|in|lbs?|oz|mph|st|nd|rd|th|min|hrs?|[KMGT]B)"
    r"| ?°(?: ?[CF])?)(?:/[a-z]{1,9})?(?:\^(?:[23]|th|st|nd|rd)|[²³]|(?<=[mt])[23])?){1,4}$"
    r"|\^\(?(?:th|st|nd|rd)\b.*$|(?<=\d) [A-Z]$"
)
_UNIT_AND_WORDS = re.compile(r"(?<=\d) (?:[kcm][mglL]|ft|lbs?|oz|hrs?)\b[^\d=]*+$")
_SHORT_UNIT = re.compile(r"[\d.,]++(?:[mgshlLKMB]|m/s)(?:\^[23]|[²³])?")
_VARIABLE = r"[A-Za-zα-ω](?:_?\w)?"
_SUBJECT = re.compile(r"[A-Za-zα-ω∠][\w ]{0,12}(?:\(\w{1,9}\))?")
_ASSIGNED = re.compile(rf"(?:^|(?<=[ ,]))({_VARIABLE}) ?= ?")
_SEPARATOR = re.compile(r",? (?:and|or) |[;,] ?")
_THOUSANDS = re.compile(r"(?<![\d,.(\[{])\d{1,3}(?:,\d{3})++(?!\d|,\d)")
_COMMA_NUMBER = re.compile(r"-?\d{1,3}(?:[. ]?\d{3}){0,9},\d++")
_GLOSSED = re.compile(r"\(-?[\d./]++\)$|-?[\d.,/]++ \([^,]*+$")  # "(18)", or "18 (9 + 9)"
_TIMES = re.compile(r"(?<=\d)(?: x |x)(?=\d)")
_SPACE = re.compile(r"(?<![\wα-ω)]) | (?![\wα-ω√(])|(?<=\d) (?=[^\W\d]\b|[√(])")
_LONGEST = 400


def is_formula(answer: str) -> bool:
    if len(answer) > _LONGEST or not _ALPHABET.fullmatch(answer) or not _SIGN.search(answer):
        return False
    if _WORDS.search(_KNOWN_WORD.sub("#", answer)):
        return False
    return all(name in _KNOWN or _is_product(name) for name in _LETTERS.findall(answer))


def _is_product(name: str) -> bool:
    """Variables side by side, as in xy or abc, and no word."""
    return not _PROSE.fullmatch(name) and bool(_PRODUCT.fullmatch(name) or name in "abcde wxyz ABCD PQRS XYZ")


@lru_cache(maxsize=256)
def read_formula(phrase: str, is_typeset: bool = False, is_set: bool = False) -> str | None:
    """A phrase's expression, tuple, set or list of values, without its unit. None if it is prose or one number.

    Where it `is_typeset`, as a box is, `2,7` is two numbers and `3m` is a product.
    """
    if len(phrase) > _LONGEST or " and a " in phrase or _SENTENCE.match(phrase):
        return None
    phrase = _AFTERTHOUGHT.split(phrase, maxsplit=1)[0].rstrip(" .,").replace("**", "^")
    phrase = phrase[lead.end() :] if (lead := _LEAD.match(phrase)) else phrase
    exact, *rounded = phrase.split("≈")
    if rounded and not re.search("[√π]", exact.rpartition("=")[2]):
        return None
    phrase, units = UNIT.subn("", _UNIT_AND_WORDS.sub("", _TIMES.sub("×", exact.strip())))
    if NUMBER.fullmatch(phrase) or re.search(r"\d [A-Za-z]{2}$(?<!pi)(?<!xy)(?<!ab)", phrase) or not is_formula(phrase):
        return None
    if not is_typeset and (_SHORT_UNIT.fullmatch(phrase) or _COMMA_NUMBER.fullmatch(phrase)):
        return None
    phrase = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), phrase)
    if not re.search(r"[(\[{<>≤≥]", phrase) and len(items := _SEPARATOR.split(phrase)) > 1:
        if len({name[0] for name in _ASSIGNED.findall(phrase)}) < 2 and (listed := _listed(items)):
            return f"{{{listed}}}" if is_set or " or " in phrase or phrase.count("=") > 1 else listed
    elif "=" in phrase and not re.search("[<>!]=", phrase) and not re.search(r",.*=", phrase):
        left, _, _ = phrase.partition("=")
        result = phrase.rpartition("=")[2].strip()
        if units or _SUBJECT.fullmatch(left) or phrase.count("=") > 1 or not _LETTERS.search(left):
            if NUMBER.fullmatch(result.rstrip(")")) or _COMMA_NUMBER.fullmatch(result):
                return None
            phrase = phrase if _LETTERS.search(result) else result
    return None if phrase[-1:] in "-+*/×=" or _GLOSSED.match(phrase) else _SPACE.sub("", phrase)


def _listed(items: list[str]) -> str | None:
    items = [_ASSIGNED.sub("", item).strip() for item in items]
    values = [((number := NUMBER.fullmatch(item)) and number_value(number)) or _SPACE.sub("", item) for item in items]
    return None if "=" in "".join(items) or not all(items) else ", ".join(values)
