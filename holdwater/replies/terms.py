"""Splits text into numbers and words, and finds the words that carry its meaning."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

from holdwater.replies.numerals import DIGITS, SPELLED, spelled_value

_FUNCTION_WORDS = """
a an the this that these those it its he she they them his her their him we our you your my me us i s there here
is are was were be been being has have had do does did will would can could should must may might
of in on at to for from by with as into onto about over under between during after before through within
and or but so then than also both either too very just only such if while because since thus hence therefore however
who whom whose which what where when why how called named known titled located answer question
according based sure well yes okay certainly probably likely actually indeed think believe
"""
# "US" and "May" can be answers, and "I" numbers a king.
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split()) - {"us", "may", "i"}
NEGATIONS = frozenset(["not", "never", "neither", "nor", "non"])

_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"  # Han and Hangul
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff"  # Thai, Lao, Tibetan, Burmese, Khmer and kana
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # vowel signs, which `\w` leaves out
# A run of letters in a script with spaces, or one sign of a script of syllables.
WORD = rf"[{_SYLLABLES}]|(?:[^\W\d_{_SYLLABLES}{_UNSPACED}]|[{_MARKS}])++"
_TERM = re.compile(rf"({DIGITS}|{WORD})|([{_UNSPACED}]++)")
_WORD = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]|(?<![\w.])-?\d++(?:[.:/]\d++)*+(?![^\W\d])|[^\W_\u3040-\u30ff\u4e00-\u9fff]++[+#]*+"
)
_DOTTED = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=\d),(?=\d{3}\b)|['’]s\b|['’]|(?<=\d)(?:st|nd|rd|th)\b")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "&": " and "})
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_ROMAN = "i ii iii iv - vi vii viii ix - xi xii xiii xiv xv xvi"  # V and X are more often letters.
_SPELLINGS = {
    **{"st": "saint", "mt": "mount", "dr": "doctor", "jr": "junior", "sr": "senior", "grey": "gray"},
    **{word: str(value) for series in (_ORDINALS, _ROMAN) for value, word in enumerate(series.split(), 1)},
}


def split_terms(text: str) -> list[str]:
    """The numbers in digits and the words, in order and lower case. A script with no spaces gives pairs of letters."""
    return list(chain.from_iterable(map(_terms_of_run, text.lower().split())))


@lru_cache(1 << 15)
def _terms_of_run(run: str) -> list[str]:
    found = []
    for term, unspaced in _TERM.findall(run):
        found += [term.replace(",", "")] if term else [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
    return found


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    """Every word, without case, accents, or the ending of a plural. Numbers are in digits."""
    text = text.casefold()
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not "\u0300" <= c <= "\u036f")
    text = _DOTTED.sub(
        "", text.translate(_LETTERS).replace("can't", "not").replace("cannot", "not").replace("n't", " not")
    )
    return tuple(map(_stem, _WORD.findall(SPELLED.sub(spelled_value, text))))


def terms(text: str) -> list[str]:
    return [word for word in words(text) if word not in FUNCTION_WORDS]


def _stem(word: str) -> str:
    if word in _SPELLINGS:
        return _SPELLINGS[word]
    if len(word) < 4 or word in FUNCTION_WORDS or word in NEGATIONS or not word.isalpha():
        return word
    if word.endswith(("ies", "oes", "xes", "ches", "shes", "sses")):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    return word[:-2] + "i" if word.endswith("ie") else word[:-1] + "i" if word.endswith("y") and len(word) > 3 else word
