"""Finds numbers in plain text and writes each by its value."""

import re
import unicodedata
from fractions import Fraction

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SUFFIXES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}  # After money only: a 5k is a race.
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5}

# Every repeat is bounded, which keeps matching linear and the values small enough to compute.
NUMBER = re.compile(
    r"(?=[-–$€£¥₹.\d¼-¾⅐-⅞])(?<![A-Za-z\d_^√/])(?<!\d[.:,])"
    r"(?P<minus>(?<![)%])[-–](?=\S)|[$€£¥₹]-)?(?P<currency>[$€£¥₹] ?)?"
    r"(?>(?:(?P<whole>\d{1,9}) (?:and )?)?(?P<over>\d{1,30}) ?/ ?(?P<under>\d{1,30})(?!\.?\d|,\d{3})"
    r"|(?P<units>\d{1,9} ?)?(?P<vulgar>[¼-¾⅐-⅞])"
    r"|(?P<decimal>(?:\d{1,3}(?:,\d\d(?=,)){0,9}(?:,\d{3}){1,30}(?!\d)|\d{1,100})(?:\.\d{1,100})?|(?<!\.)\.\d{1,100})"
    r"(?:(?:[eE]| ?[×x*·] ?10\^)(?P<exponent>[-+]?\d{1,2})(?!\d))?)"
    r"(?! ?[√π^]|\d|[:/]\d|/[√π(])"
    rf"(?: (?P<scale>(?i:{'|'.join(_SCALES)}))\b|(?(currency)(?P<suffix>[kKMB])\b))?",
    re.ASCII,
)
_WORD = "|".join(_WORDS)
SPELLED = re.compile(
    rf"\b(?:(?:minus|negative) )?(?:{_WORD}|a(?= (?:{'|'.join(_SCALES)})))\b"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and )(?:{_WORD}|{'|'.join(_SCALES)})\b){{0,12}}"
    rf"(?P<part> and a half|[ -](?:{'|'.join(_PARTS)})s?\b)?",
    re.IGNORECASE | re.ASCII,
)


def number_value(number: re.Match[str]) -> str | None:
    """Return a match of `NUMBER` in its one spelling, or None for a division by zero."""
    decimal = number["decimal"]
    if decimal and not number["exponent"] and not number["scale"] and not number["suffix"]:
        whole, _, places = decimal.replace(",", "").partition(".")
        digits = f"{whole.lstrip('0') or 0}.{places}".rstrip("0").rstrip(".")
        return "-" + digits if number["minus"] and digits != "0" else digits
    if decimal:
        value = Fraction(decimal.replace(",", "")) * Fraction(10) ** int(number["exponent"] or 0)
    elif number["vulgar"]:
        value = int(number["units"] or 0) + Fraction(unicodedata.numeric(number["vulgar"])).limit_denominator(10)
    elif int(number["under"]):
        value = int(number["whole"] or 0) + Fraction(int(number["over"]), int(number["under"]))
    else:
        return None
    value *= _SCALES.get((number["scale"] or "").lower(), 1) * _SUFFIXES.get(number["suffix"], 1)
    return _spell(-value if number["minus"] else value)


def spelled_value(number: re.Match[str]) -> str:
    """Return a match of `SPELLED` in digits."""
    total = group = 0
    part = (number["part"] or "").lower()
    words = number[0].lower().removesuffix(part).replace("-", " ").split()
    for word in words:
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group += _WORDS.get(word, 0)
    value = Fraction(total + group)
    if part == " and a half":
        value += Fraction(1, 2)
    elif part:
        value /= _PARTS[part[1:].rstrip("s")]
    return _spell(-value if words[0] in ("minus", "negative") else value)


def _spell(value: Fraction) -> str:
    """A decimal where that is exact, and otherwise a fraction in its lowest terms."""
    places = value.denominator.bit_length()
    scaled = abs(value) * 10**places
    if scaled.denominator != 1:
        return str(value)
    digits = str(scaled).zfill(places + 1)
    return "-" * (value < 0) + f"{digits[:-places]}.{digits[-places:]}".rstrip("0").rstrip(".")
