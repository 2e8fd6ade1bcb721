"""Finds numbers and dates in plain text and writes each by its value."""

import datetime
import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from itertools import chain

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES = {"hundred thousand": 10**5, "lakh": 10**5, "crore": 10**7, "millionen": 10**6, "millones": 10**6, **_SCALES}
MULTIPLES: dict[str, int | Fraction] = {"dozen": 12, "mn": 10**6, "bn": 10**9, **_SCALES}
MULTIPLES |= {f"{word}s": value for word, value in MULTIPLES.items()}
MULTIPLES |= {
    f"{word}s": Fraction(1, by) for word, by in [("third", 3), ("fifth", 5), ("tenth", 10), ("hundredth", 100)]
}
_SUFFIXES = {
    "k": 10**3,
    "K": 10**3,
    "m": 10**6,
    "M": 10**6,
    "B": 10**9,
    "bn": 10**9,
}  # After money only: a 5k is a race.
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}

_AMOUNTS = {"half": "0.5", "twice": "2", "double": "2", "thrice": "3", "triple": "3", "dozen": "12"}

# A number in digits, without its sign: 7, 1,250.5 or .5
DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30}"
_ONLY_DIGITS = bytes(byte if byte in b"0123456789.," else 32 for byte in range(256))
_TYPESET_THOUSANDS = re.compile(r"(?:\{,\}|\\[,!]|,\\!|\u00a0|\u2009|\u202f)(?=\d{3}(?!\d))")
# Every repeat is bounded, which keeps matching linear and the values small enough to compute.
NUMBER = re.compile(
    r"(?=[-–$€£¥₹.\d¼-¾⅐-⅞])(?<![A-Za-z\d_^√/])(?<!\d[.:,])"
    r"(?P<minus>(?<![)%])[-–](?=\S)|[$€£¥₹]-)?(?P<currency>[$€£¥₹] ?)?"
    r"(?>(?:(?P<whole>\d{1,9}) (?:and )?)?(?P<over>\d{1,30}) ?/ ?(?P<under>\d{1,30})(?!\.?\d|,\d{3})"
    r"|(?P<units>\d{1,9} ?)?(?P<vulgar>[¼-¾⅐-⅞])"
    r"|(?P<decimal>(?:\d{1,3}(?:,\d\d(?=,)){0,9}(?:,\d{3}){1,30}(?!\d)|\d{1,999})(?:\.\d{1,100})?|(?<!\.)\.\d{1,100})"
    r"(?:(?:[eE]| ?[×x*·] ?10\^)(?P<exponent>[-+]?\d{1,3})(?!\d))?)"
    r"(?! ?[√π]| ?\^(?!\(?(?:th|st|nd|rd))|\d|[.:/]\d|/[√π(])"
    r"(?P<half> and a half\b)?"
    rf"(?: (?P<scale>(?i:{'|'.join(MULTIPLES)}))\b|(?(currency)(?P<suffix>[kKmMB]|bn)\b))?",
    re.ASCII,
)
_DIGIT, _SCALE, _PART = "|".join(_SMALL.split()[1:10]), "|".join(_SCALES), f"(?:{'|'.join(_PARTS)})s?"
# One number only: in "twelve five-dollar bills" it ends after the twelve.
_TO_99 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT})\b(?!-(?!{_SCALE})))?|{_SMALL.replace(' ', '|')})\b"
SPELLED = re.compile(
    r"\b(?P<minus>(?:minus|negative) )?"
    rf"(?:(?P<share>half|quarter|(?:a|{_DIGIT})[ -]{_PART})(?: of)?(?: an?)?(?= (?:{_SCALE}|dozen))"
    rf"|(?P<whole>(?:{_TO_99}|a(?= (?:{_SCALE}|dozen\b)))"
    rf"(?:[ -](?:{_SCALE})\b(?:(?:,? and |[ -]){_TO_99}(?![ -]{_PART}))?){{0,8}})"
    rf"(?: point(?P<places>(?: (?:zero|{_DIGIT})\b){{1,9}})"
    rf"| and (?P<plus>(?:a|{_DIGIT})[ -]{_PART})\b|[ -](?P<part>{_PART})\b)?)"
    rf"(?: (?P<scale>{_SCALE}|dozen)\b)?",
    re.IGNORECASE | re.ASCII,
)
_GROUPED = re.compile(
    r"[1-9](?<![\w.,/].)\d{0,2}(?:(?:[ ']\d{3}){1,9}+(?![\d/-])|(?:\.\d{3}){2,9}+(?!\d)|\.\d{3}(?=,\d))"
)
_MINUS = re.compile(r"(?:[Nn]egative|^[Mm]inus|(?<=is )minus) (?=\d)")
_DECIMAL_COMMA = re.compile(r"(?<![\w.,(\[])(0(?=,)|\d{4,30}+|\d{1,3}+(?!,\d{3}(?!\d))),(\d{1,30}+)(?![,.]\d)")
MONTHS = re.findall(r"\w+", "january february march april may june july august september october november december")
_MONTHS = [month[:3] for month in MONTHS]
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_ORDINAL = "(?:st|nd|rd|th)?"
DATE = re.compile(
    r"\b(?:(\d{1,2})([/.-])(\d{1,2})\2(\d{4})"
    r"|(\d{4})[/-](\d{1,2})[/-](\d{1,2})"
    rf"|({_MONTH}) (\d{{1,2}}){_ORDINAL},? (\d{{4}})"
    rf"|(\d{{1,2}}){_ORDINAL} (?:of )?({_MONTH}),? (\d{{4}}))(?!\d)",
    re.IGNORECASE | re.ASCII,
)


def digit_values(text: str) -> list[float]:
    """The value of each match of `DIGITS`, in raw text too. Splitting bytes is several times faster than a search."""
    if "\\" in text or "{" in text or not text.isascii():
        text = _TYPESET_THOUSANDS.sub(",", text)
    return list(chain.from_iterable(map(_values_of_run, text.encode(errors="replace").translate(_ONLY_DIGITS).split())))


@lru_cache(1 << 14)
def _values_of_run(run: bytes) -> list[float]:
    return [float(digits.replace(",", "")) for digits in re.findall(DIGITS, run.decode())]


def numbers_in(text: str) -> set[str]:
    """Every number exactly, with its sign, whether it is in digits or in words."""
    numbers = {number_value(found) or found[0] for found in NUMBER.finditer(text)}
    rest = NUMBER.sub(" ; ", text)
    numbers.update(map(spelled_value, SPELLED.finditer(rest)))
    rest = SPELLED.sub(" ; ", rest)
    numbers.update(_AMOUNTS[word] for word in re.findall(r"\w+", rest.casefold()) if word in _AMOUNTS)
    return numbers | set(re.findall(r"\d+", rest))  # those of times, dates and names such as B52


def with_usual_separators(text: str) -> str:
    """Write `3 450`, `7,5`, `1.280,50` and `minus 5` as `NUMBER` reads them."""
    text = _MINUS.sub("-", text) if "inus " in text or "egative " in text else text
    text = _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text)
    return _DECIMAL_COMMA.sub(r"\1.\2", text) if "," in text else text


def number_value(number: re.Match[str]) -> str | None:
    """Return a match of `NUMBER` in its one spelling, or None for a division by zero."""
    decimal = number["decimal"]
    if decimal and not number["exponent"] and not number["scale"] and not number["suffix"] and not number["half"]:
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
    value += Fraction(bool(number["half"]), 2)
    value *= MULTIPLES.get((number["scale"] or "").lower(), 1) * _SUFFIXES.get(number["suffix"], 1)
    return spell(-value if number["minus"] else value)


def spelled_value(number: re.Match[str]) -> str:
    """Return a match of `SPELLED` in digits."""
    total = group = 0
    for word in re.findall("[a-z]+", (number["whole"] or "").lower()):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group += NUMBER_WORDS.get(word, word == "a")
    value = Fraction(total + group)
    if fraction := number["share"] or number["plus"]:
        *count, part = re.findall("[a-z]+", fraction.lower())
        # "A million and a half" adds half a million.
        last = _SCALES.get((number["whole"] or "").lower().rpartition(" ")[2], 1)
        value += last * Fraction(NUMBER_WORDS.get("".join(count), 1), _PARTS[part.rstrip("s")])
    elif number["part"]:
        value /= _PARTS[number["part"].lower().rstrip("s")]
    elif number["places"]:
        value += Fraction("0." + "".join(str(NUMBER_WORDS[word]) for word in number["places"].lower().split()))
    value *= MULTIPLES.get((number["scale"] or "").lower(), 1)
    return spell(-value if number["minus"] else value)


def value_of(number: re.Match[str]) -> str | None:
    return spelled_value(number) if number.re is SPELLED else number_value(number)


def spell(value: Fraction) -> str:
    """A decimal where that is exact, and otherwise a fraction in its lowest terms."""
    places = value.denominator.bit_length()
    scaled = abs(value) * 10**places
    if scaled.denominator != 1:
        return str(value)
    digits = str(scaled).zfill(places + 1)
    return "-" * (value < 0) + f"{digits[:-places]}.{digits[-places:]}".rstrip("0").rstrip(".")


def date_value(date: re.Match[str]) -> str | None:
    """Return a match of `DATE` by day, or None where there is no such day."""
    if date[1]:
        year, month, day = int(date[4]), int(date[1]), int(date[3])
        if month > 12 or date[2] == ".":
            month, day = day, month
    elif date[5]:
        year, month, day = int(date[5]), int(date[6]), int(date[7])
    else:
        name = date[8] or date[12]
        year, month, day = int(date[10] or date[13]), _MONTHS.index(name[:3].lower()) + 1, int(date[9] or date[11])
    try:
        return datetime.date(year, month, day).isoformat()
    except ValueError:
        return None
