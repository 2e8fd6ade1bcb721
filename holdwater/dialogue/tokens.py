"""Cuts text into words, marks and numbers that remember their place."""

import re
from dataclasses import dataclass
from functools import lru_cache

from holdwater.perception.knowledge import ORDINALS
from holdwater.replies.numerals import DIGITS, SPELLED, spelled_value

_TOKEN = re.compile(
    r"(?P<item>^[ \t]*(?:\d{1,2}[.)]|[-*•])(?=\s))"
    rf"|(?P<digits>{DIGITS})(?!\d|st\b|nd\b|rd\b|th\b)"
    rf"|(?P<spelled>{SPELLED.pattern})"
    r"|(?P<abbreviation>\b(?:e\.g|i\.e|vs|approx|etc)\.|\bw/o\b)"
    r"|(?P<word>[^\W_]+(?:['’](?:t|s|re|m|d|ll|ve)\b)?)"
    r"|(?P<mark>->|(?<=\s)-(?=\s)|(?<=[\d%])-(?=\d)|[.!?\n,;:()\[\]%/~≈<>=→—–&|])",
    re.IGNORECASE | re.MULTILINE,
)
_UNIT = re.compile(
    r"[ \u00a0\u202f-]?(?:(?P<PTS>(?:percentage[ -]|percent |% )?(?:points?|pts?|pp)\b)|(?P<PCT>%|per ?cent\b))", re.I
)
_SAME_AS = {
    **{"\n": ".", "!": ".", "[": "(", "]": ")", "—": "-", "–": "-", "|": ":", "=": ":", "&": "and"},
    **{"->": "to", "→": "to", "~": "about", "≈": "about", "<": "under", ">": "over"},
    **{"e.g.": "like", "i.e.": "namely", "vs.": "versus", "vs": "versus", "approx.": "about", "etc.": "etc"},
    **{"cannot": "can not", "can't": "can not", "won't": "will not", "w/o": "without", "u": "you", "r": "are"},
    **{f"{at + 1}{word[-2:]}": word for at, word in enumerate(ORDINALS)},
    **{f"{verb}nt": f"{verb} not" for verb in ("do", "does", "did", "is", "are", "was", "were", "would")},
    **{f"{word}s": f"{word} is" for word in ("what", "that", "there", "how")},
}
_ENDINGS = {"n't": " not", "'re": " are", "'m": " am", "'d": " would", "'ll": " will", "'ve": " have"}
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
_IRREGULAR |= {"buses": "bus", "leaves": "leaf", "feet": "foot", "teeth": "tooth", "knives": "knife"}


@dataclass(slots=True)
class Token:
    symbol: str
    """A lower-case word or mark; NUM, PCT or PTS for a number; FEAT, SCENE, THING or PLACE for a name."""
    start: int
    end: int
    name: str = ""
    """The table's own spelling of a FEAT or SCENE, or the words of a THING or PLACE, which the table lacks."""
    value: float = 0.0
    step: float = 1.0
    """The size of a number's last digit."""
    spelled: bool = False


def tokenise(text: str) -> list[Token]:
    tokens: list[Token] = []
    at = 0
    while found := _TOKEN.search(text, at):
        at = found.end()
        if found["digits"] or found["spelled"]:
            tokens.append(_number(found, text))
            at = tokens[-1].end
        elif not found["item"]:
            tokens += [Token(word, found.start(), at) for word in _plain(found[0])]
    return tokens


def _number(found: re.Match[str], text: str) -> Token:
    spelled = SPELLED.match(text, found.start())
    written = spelled_value(spelled) if spelled else (found["digits"] or "0").replace(",", "")
    over, _, under = written.partition("/")
    if spelled and spelled["part"] and float(over) / float(under or 1) < 1:  # "two thirds"
        return Token("PCT", *found.span(), value=100 * float(over) / float(under or 1), step=5)
    unit = _UNIT.match(text, found.end())
    symbol, end = (unit.lastgroup or "NUM", unit.end()) if unit else ("NUM", found.end())
    step = 10.0 ** -len(over.partition(".")[2])
    return Token(symbol, found.start(), end, value=float(over) / float(under or 1), step=step, spelled=bool(spelled))


@lru_cache(maxsize=1 << 14)
def _plain(written: str) -> tuple[str, ...]:
    word = written.lower().replace("’", "'")
    word = _SAME_AS.get(word, word)
    if word.endswith("'s"):
        word = word[:-2] + " is" * (word[:-2] in ("it", "he", "she", "that", "there", "here", "what", "who", "where"))
    for ending, full in _ENDINGS.items():
        if word.endswith(ending):
            word = word.removesuffix(ending) + full
    return tuple(word.split())


@lru_cache(maxsize=1 << 14)
def singular(word: str) -> str:
    """A key that a noun shares with its plural, and "centre" with "center". It need not be a word."""
    word = _IRREGULAR.get(word, word)
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    word = re.sub(r"lve$", "lf", re.sub(r"(?<=..t)re$", "er", word))
    return re.sub(r"(?<=..)ie$", "y", re.sub(r"(ss|sh|ch|x)e$", r"\1", word))


def spoken(name: str) -> str:
    """A table's name as one would say it: `SignSymbol` is "sign symbol", and "streetcar, tram" is "streetcar"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[_/]", " ", name.partition(",")[0]).split()
    return " ".join(word.lower() if word.istitle() and len(word) > 1 else word for word in words) or name
