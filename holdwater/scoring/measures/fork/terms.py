"""The numbers and words of a text, as sets.

Every reply of a run passes through here, so it splits bytes, which is several times faster than a pattern.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

_DIGITS = bytes(byte if byte in b"0123456789.," else 32 for byte in range(256))
_LETTERS = bytes(byte if byte > 127 or chr(byte).isalpha() else 32 for byte in range(256)).lower()
_BOTH = bytes(byte if byte in b"0123456789" else _LETTERS[byte] for byte in range(256))
_DECIMAL = re.compile(rb"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}")
_TYPESET_THOUSANDS = re.compile(r"(?:\{,\}|\\[,!]|,\\!|\u00a0|\u2009|\u202f)(?=\d{3}(?!\d))")
_LABEL = re.compile(r"tep(?<=\b[Ss]tep) ?\d{1,4}\b")
_NUMBERING = re.compile(r"^\d{1,4}[.)](?=\s)", re.MULTILINE)
_PERCENTAGE = re.compile(r"(?<![\d.])\d{1,4}(?:\.\d{1,9})?(?= ?(?:\\?%|per ?cent))")
_SPELLED = {
    word: value
    for value, word in enumerate(b"zero one two three four five six seven eight nine ten eleven twelve".split())
}
_SPELLED_WORDS, SPELLABLE = frozenset(_SPELLED), frozenset(_SPELLED.values())
COMMON = frozenset(
    b"a about all also an and any are as at be because been being but by can could did do does each for from had has "
    b"have he hence her him his how however i if in into is it its let many may much of on or s she since so step such "
    b"t than that the their them then there therefore these they this those thus to us was we were what when which "
    b"while who will with would".split()
)


def numbers(text: str) -> set[float]:
    """Those in digits, by value and without their signs. A fraction is its two parts."""
    if "\\" in text or "{" in text or "\u202f" in text or "\u2009" in text or "\u00a0" in text:
        text = _TYPESET_THOUSANDS.sub(",", text)
    return set().union(*map(_values, text.encode().translate(_DIGITS).split()))


def spelled_numbers(said: Iterable[bytes]) -> set[float]:
    """Among some words. Prose seldom spells out a number above twelve."""
    return {_SPELLED[word] for word in _SPELLED_WORDS.intersection(said)}


def given_numbers(question: str) -> set[float]:
    """With those that only restate a percentage: 20% gives 0.2, 0.8, 80, 1.2 and 120."""
    given = numbers(question) | spelled_numbers(words(question))
    if "%" in question or "cent" in question:
        for percentage in map(float, _PERCENTAGE.findall(question)):
            forms = (100, percentage, abs(100 - percentage), 100 + percentage)
            given.update(rounded(form / per) for form in forms for per in (1, 100))
    return given


def words(text: str) -> list[bytes]:
    return text.encode().translate(_LETTERS).split()


def tokens(text: str) -> list[bytes]:
    """Words and runs of digits."""
    return text.encode().translate(_BOTH).split()


def content_words(text: str) -> set[bytes]:
    return set(words(text)) - COMMON


def unlabelled(text: str) -> str:
    """Without the number of "Step 2" or "2.", which is no quantity."""
    if "tep" in text:
        text = _LABEL.sub("tep", text)
    return _NUMBERING.sub("", text) if text[:1].isdigit() else text


def rounded(value: float) -> float:
    """Chains round differently, so 3.33 and 3.333 are one number."""
    return round(value, 2) if value >= 0.1 else float(f"{value:.2g}")


@lru_cache(1 << 14)
def _values(digits: bytes) -> tuple[float, ...]:
    return tuple(rounded(float(found.replace(b",", b""))) for found in _DECIMAL.findall(digits))
