"""Splits text into numbers and words, and finds the words that carry its meaning."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

from holdwater.replies.numerals import DIGITS, SPELLED, spelled_value

_FUNCTION_WORDS = """
a an the this that these those it its he she they them his her their him we our you your my me us i s there here
is are was were be been being has have had do does did will would can could should must may might
of in on at to for from by with as into onto about during through within
and or but so then than also both either too very just only such if while because since thus hence therefore however
who whom whose which what where when why how called named known titled located answer question
according based sure well yes okay certainly probably likely actually indeed think believe
"""
# "US" and "May" can be answers, and "I" numbers a king.
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split()) - {"us", "may", "i"}
NEGATIONS = frozenset(["no", "not", "never", "neither", "nor", "non", "without", "except"])

_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"  # Han and Hangul
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff"  # Thai, Lao, Tibetan, Burmese, Khmer and kana
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # vowel signs, which `\w` leaves out
# A run of letters in a script with spaces, or one sign of a script of syllables.
WORD = rf"[{_SYLLABLES}]|(?:[^\W\d_{_SYLLABLES}{_UNSPACED}]|[{_MARKS}])++"
_TERM = re.compile(rf"({DIGITS}|{WORD})|([{_UNSPACED}]++)")
# A hyphen between words, and the marks of prose, say nothing. Any other sign is a word.
_WORD = re.compile(
    rf"(?:(?<![\w.])-)?\d++(?:[.:/]\d++)*+|{WORD}|[{_UNSPACED}]|(?<![\w ])-|(?<!\w{3})-(?![\w ])"
    rf"|[^\w\s.:!?'\"“”‘«»。–—-]"
)
_DOTTED = re.compile(
    r"(?<=\b[A-Za-z])\.(?: (?=\w\.))?(?=[A-Za-z]\b)|(?<=\d),(?=\d{3}\b)|['’]s\b|['’]|(?<=\d)(?:st|nd|rd|th)\b"
)
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_ROMAN = "i ii iii iv 5 vi vii viii ix 10 xi xii xiii xiv xv xvi"  # V and X are more often letters.
_SPELLINGS = {
    **{
        "st": "saint",
        "mt": "mount",
        "dr": "doctor",
        "jr": "junior",
        "sr": "senior",
        "jnr": "junior",
        "grey": "gray",
        "&": "and",
    },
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
def written_words(text: str) -> tuple[str, ...]:
    """Every word and sign, with numbers in digits."""
    text = _DOTTED.sub("", text.replace("can't", "not").replace("cannot", "not").replace("n't", " not"))
    return tuple(_WORD.findall(SPELLED.sub(spelled_value, unicodedata.normalize("NFC", text))))


def words(text: str) -> tuple[str, ...]:
    """`written_words` without case, and in one spelling."""
    return tuple(_SPELLINGS.get(word, word) for word in map(str.casefold, written_words(text)))


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, by which a reply is seen to repeat its question."""
    return list(chain.from_iterable(map(_stems_of_run, text.split())))


@lru_cache(1 << 15)
def _stems_of_run(run: str) -> list[str]:
    return [stem(word) for word in words(run) if word not in FUNCTION_WORDS and (len(word) > 1 or word.isalnum())]


def unaccented(word: str) -> str:
    """Only Latin letters are ever typed without their marks."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)).translate(_LETTERS)
    return bare if bare.isascii() else word


@lru_cache(1 << 14)
def stem(word: str) -> str:
    word = unaccented(word)
    if len(word) < 4 or word in FUNCTION_WORDS or not word.isalpha() or word.endswith(("ss", "us", "is")):
        return word
    return re.sub(r"(?:(?<=[ox])|(?<=ch|sh|ss))es$|s$", "", re.sub(r"(?<=..)ies$", "y", word))
