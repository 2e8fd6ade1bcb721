"""What the words around a number make of it: a quantity with its unit, a bound, or one of two guesses."""

import re
from collections.abc import Hashable
from fractions import Fraction
from functools import lru_cache

from holdwater.replies.numerals import MONTHS, MULTIPLES, NUMBER, SPELLED, spell, value_of
from holdwater.replies.questions import Asked
from holdwater.replies.terms import FUNCTION_WORDS, words

# By what they measure and to which power: each unit's symbol, its size, and its other names.
_TABLE = {
    ("length", 1): "m 1 meter metre, in 0.0254 inch inche, ft 0.3048 foot feet, yd 0.9144 yard, mi 1609.344 mile",
    ("length", 3): "L 0.001 l liter litre, gal 0.003785411784 gallon, qt 0.000946352946 quart, "
    "pint 0.000473176473, cup 0.0002365882365",
    ("mass", 1): "g 1 gram gramme, lb 453.59237 pound, oz 28.349523125 ounce, tonne 1000000",
    ("time", 1): "s 1 sec second, min 60 minute, h 3600 hr hour, day 86400, week 604800",
    ("calendar", 1): "month 1, year 12 yr, decade 120",
    ("dollars", 1): "dollars 1 $ usd dollar, cents 0.01 ¢ cent",
    ("share", 1): "% 0.01 percent pct",
}
_ALONE = (
    "W 1 watt, J 1 joule, N 1 newton, Pa 1 pascal, Hz 1 hertz, V 1 volt, A 1 amp ampere, mol 1 mole, Ω 1 ohm, eV 1, B "
    "1 byte, "
    "K 1 kelvin, °C 1 C celsius, °F 1 F fahrenheit, ° 1 deg degree, rad 1 radian, euros 1 € eur euro, £ 1 gbp, "
    "¥ 1 yen, rupees 1 ₹ inr rupee"
)
_TABLE |= {(unit.split()[0], 1): unit for unit in _ALONE.split(", ")}
_METRIC = ("m", "g", "s", "L", "W", "J", "N", "Pa", "Hz", "V", "A", "mol", "eV", "B", "Ω")
_PREFIXES = "n nano -9, μ micro -6, m milli -3, c centi -2, k kilo 3, M mega 6, G giga 9"
_UNITS = [
    (prefix + symbol, [word + name for name in names], (kind, power, Fraction(size) * Fraction(10) ** int(exponent)))
    for (kind, power), units in _TABLE.items()
    for symbol, size, *names in map(str.split, units.split(", "))
    for prefix, word, exponent in [("", "", "0"), *map(str.split, _PREFIXES.split(", ") * (symbol in _METRIC))]
]
_SIZES = {symbol: size for symbol, _, size in _UNITS}
_SYMBOLS = {name: symbol for symbol, names, _ in _UNITS for name in (symbol, *names)} | {"ml": "mL", "kilo": "kg"}

_ONE_UNIT = (
    r"(?:(square|sq\.?|cubic) )?(°[CF]?|[%$€£¥₹¢]|[^\W\d_²³]++)(?:\^?([23²³])(?!\d)| (squared|cubed))?(?![\w'-])"
)
_UNIT = re.compile(rf"[ -]?{_ONE_UNIT}(?:(?: ?/ ?| per | an? (?=hour)){_ONE_UNIT})?")
_SHORTHAND = re.compile(r"per cent\b|mph\b|kph\b|(?:degrees? |° )(?=C\b|F\b|[Cc]elsius|[Ff]ahrenheit)")
_IN_FULL = {"per cent": "%", "mph": "mi/h", "kph": "km/h"}
_POWERS = {"sq": 2, "2": 2, "²": 2, "cu": 3, "3": 3, "³": 3}
_DIRECTION = re.compile(
    r" (?:to the |due )?((?:north|south)?(?:east|west)|north|south|(?:in|de)crease|profit|loss|(?:counter)?clockwise"
    r"|up(?:wards?)?|down(?:wards?)?|above|below|[NSEW])\b"
)
_OWN_UNIT = re.compile(r" ((?:[^\W\d]++[ /-]){0,2}?[^\W\d]++)(?: away| long)?\.?$")
_NO_UNITS = FUNCTION_WORDS | frozenset(words("total left remaining more each altogether all per exactly units"))
_FACTORS = re.compile(r"(?:(?:[ ·*/]|/\()(?:[kmc]?[mgsJ]|mol|K|L|h)(?:\^-?\d|[²³])?\)?(?![\w'])){1,4}")
_NEXT_PART = re.compile(r",? (?:and )?")
_ASKED_UNIT = re.compile(
    r"\b(?:[Hh]ow many(?: (?:more|fewer|less|total|extra))?|number of|[Ii]n(?! \w\b[^.?,)/^]))(?= )"
)
_ERA = r"B\.? ?C(?:\.?E)?|A\.? ?D|C\.?E|b\.?c(?:\.?e)?"
_PERIOD_AFTER = re.compile(rf"(?:(?:st|nd|rd|th) [Cc]entury)? ?({_ERA})\b|(?: o'clock)? ?((?i:[ap]\.? ?m))\b")
_PERIOD_BEFORE = re.compile(rf"\b({_ERA})\.? $")
_HOUR = re.compile(r"[1-9]|1[0-2]")

_BEFORE = re.compile(
    r"(?=[a-z<>≤≥≠])(?:\b(?P<inclusive>at (?:least|most)|(?<!add )(?<!adds )(?<!ed )(?<!ing )(?<!sums )(?<!rounds )"
    r"up to|no (?:more|less|fewer) than)|\b(?:(?:more|less|fewer|greater) than|between|twice|half of|not|never|except)"
    r"|n't|\b(?:not|never|cannot|can't) (?:be|have|equal(?: to)?|exactly)|\b(?:other than|anything but)|[<>≤≥≠]"
    r"|(?:^|\b(?:is|are|was|were|has|have|just|well) )(?:over|under|above|below|almost|nearly)) $",
    re.IGNORECASE,
)
_AFTER = re.compile(
    r"(?P<inclusive>(?: [a-z]{1,20})? or (?:more|less|fewer|higher|lower)\b|\+(?! ?[\w$(.]))"
    r"| to \$?\d| (?:plus|minus|(?:divided|multiplied) by|times \d|is (?:wrong|incorrect|not))\b| or$"
)
# Only for a year that ends its sentence: "after 12 days" and "after 1500 steps" are answers.
_OPEN_YEAR = re.compile(r"\b(?:before|after|prior to|(?:earlier|later) than) (?:1\d|20)\d\d\W?$", re.IGNORECASE)
_RIVAL = re.compile(
    r"(?P<unit>%| [a-z]{1,20})??(?:,? \(?or|,(?= (?:maybe|perh|poss)))(?P<doubt> maybe| perhaps| possibly)? "
)


def split_unit(answer: str) -> tuple[str, str | None]:
    """`5 [km]` as its value and its unit."""
    value, bracket, unit = answer.partition(" [")
    has_unit = bracket and " " not in value and re.fullmatch(r"[^\[\]'\"]++\]", unit)
    return (value, unit[:-1]) if has_unit else (answer, None)


def with_unit(value: str, number: re.Match[str], asked: Asked) -> str:
    """The value of a match of `NUMBER` or `SPELLED`, with its unit, or converted to the one that was asked for."""
    text, start, end = number.string, number.start(), number.end()
    sign = number.re is NUMBER and (number["currency"] or number["minus"] or "").strip(" -–")
    if multiple := asked.counted_in:
        share = Fraction(value) / MULTIPLES[multiple]
        is_whole_amount = sign and "illion" in multiple and share > 1
        if is_whole_amount or re.search(rf"{multiple}|illion|(?:\d[kKmMB]|[mb]n)$", number[0]):
            return f"{spell(share)} [{multiple}]"
    if not start and end == len(text) and not sign:
        return value
    period = not sign and (_PERIOD_AFTER.match(text, end) or _PERIOD_BEFORE.search(text, max(start - 8, 0), start))
    if period and value.isdigit() and (period.lastindex == 1 or _HOUR.fullmatch(value)):  # "154 pm" is a length.
        name = re.sub(r"\W", "", period[period.lastindex or 0]).lower()
        return f"{value} {name.replace('bce', 'bc').replace('ce', 'ad')}"
    unit, rest = read_unit((sign or "") + text[end : end + 120], asked)
    if not unit:
        own = None if asked.counted or (start and not rest.endswith((" away.", " long."))) else _OWN_UNIT.match(rest)
        if not own or not _NO_UNITS.isdisjoint(own[1].lower().split()):
            return value
        return (
            f"{own[1].lower()} {value}"
            if own[1].lower() in MONTHS
            else f"{value} [{own[1].lower() if own[1][3:] else own[1]}]"
        )
    # "1 hour 35 minutes" is one amount.
    while (gap := _NEXT_PART.match(rest)) and (part := number.re.match(rest, gap.end())):
        smaller, after = read_unit(rest[part.end() :], asked)
        if smaller == "day" and unit in ("year", "month"):  # They have no fixed number of days.
            return f"{value} {unit} {value_of(part)} day"
        if not smaller or (times := _ratio(unit, smaller)) is None or times <= 1:
            break
        total = Fraction(value) * times + Fraction(value_of(part) or 0) * (-1 if value[0] == "-" else 1)
        value, unit, rest = (spell(total / times), unit, after) if unit == "dollars" else (spell(total), smaller, after)
    if wanted := unit_asked(asked):
        pair = (unit, wanted) if "/" in unit and "/" in wanted else (unit.partition("/")[0], wanted.partition("/")[0])
        if times := Fraction(1) if pair[0] == pair[1] else _ratio(*pair):
            return value if times == 1 else spell(Fraction(value) * times)
    direction = _DIRECTION.match(rest)
    return f"{value} [{unit} {direction[1]}]" if direction else f"{value} [{unit}]"


@lru_cache(maxsize=1024)
def read_unit(text: str, asked: Asked) -> tuple[str | None, str]:
    """The symbol of the known unit that a text opens with, and the text after it."""
    text = _SHORTHAND.sub(lambda short: _IN_FULL.get(short[0], ""), text, count=1)
    found = _UNIT.match(text)
    symbol = found and _symbol_of(*found.groups()[:4])
    if not found or not symbol or re.match(r"[ -]?in \w", text):
        return None, text
    if found[6]:
        symbol += "/" + (_symbol_of(*found.groups()[4:]) or found[6].casefold())
    if factors := _FACTORS.match(text, found.end()):  # A unit such as kg m/s equals only itself.
        return symbol + factors[0].replace("·", " "), text[factors.end() :]
    return "£" if symbol == "lb" and re.search("£|sterling", asked.text) else symbol, text[found.end() :]


def _symbol_of(shape: str | None, name: str, digit: str | None, word: str | None) -> str | None:
    symbol = _SYMBOLS.get(name) or (len(name) > 1 and name[0].isupper() and _SYMBOLS.get(name.lower()))
    symbol = symbol or (len(name) > 2 and _SYMBOLS.get(name.lower().removesuffix("s")))
    power = _POWERS.get((shape or digit or word or "")[:2])
    return (f"{symbol}^{power}" if power else symbol) if symbol else None


@lru_cache(maxsize=1024)
def unit_asked(asked: Asked) -> str | None:
    """The unit in "How many minutes?" or "Give it in km", which a bare number then has."""
    request = asked.request
    units = (read_unit(request[lead.end() :][:60], asked)[0] for lead in _ASKED_UNIT.finditer(request))
    return next(filter(None, units), "%" if re.search(r"(?:hat|as a|the)(?: is the)? percent", request) else None)


@lru_cache(maxsize=1024)
def _size(unit: str) -> tuple[Hashable, Fraction]:
    """What a unit measures, and its size. One that is not known measures only itself, or its last noun."""
    if unit in MULTIPLES:
        return unit, Fraction(MULTIPLES[unit])
    if "/" in unit:
        (kind, size), (per, by) = map(_size, unit.split("/", 1))
        return (kind, per), size / by
    symbol, _, exponent = unit.partition("^")
    kind, power, size = _SIZES.get(symbol) or (re.sub(r".* (?=\w{4})|s$", "", symbol), 1, Fraction(1))
    times = int(exponent) if exponent in ("2", "3") else 1
    kind = kind if times > 1 or not exponent else unit
    return f"{kind}^{power * times}", size**times


def _ratio(unit: str, other: str) -> Fraction | None:
    (kind, size), (other_kind, other_size) = _size(unit), _size(other)
    return size / other_size if kind == other_kind else None


def quantity_keys(value: Hashable, unit: str, asked: Asked) -> list[Hashable]:
    """A quantity's key, and then those of what may stand for it: its number alone, or 0.5 for 50%."""
    direction = _DIRECTION.search(unit)
    unit = unit[: direction.start()] if direction else unit
    kind, size = _size(unit)
    key = (kind, value * size) if isinstance(value, Fraction) else (unit, value)
    keys: list[Hashable] = [(key, direction[1]), key] if direction else [key]
    top, _, per = unit.partition("/")
    if per and (top in ("dollars", "euros", "£") or re.fullmatch(r"day|[a-z]{4,}", per)):  # $5 an hour, but no speed
        keys += quantity_keys(value, top, asked)
    if isinstance(value, Fraction) and (unit in MULTIPLES or unit in ("%", "cents")):
        keys += [value * size] * (unit in MULTIPLES or not unit_asked(asked))
    is_other = top.partition("^")[0] in _SIZES and unit_asked(asked) not in (None, unit, unit.rstrip("CF"))
    is_chance = unit == "%" and asked.wants_share and isinstance(value, Fraction) and value <= 1
    return keys if is_other or is_chance else [*keys, value]


def is_open(number: re.Match[str], asked: Asked) -> bool:
    """For a match of `NUMBER` or `SPELLED`. "At least 5" does answer "How many does she need?"."""
    text, start = number.string, number.start()
    if bound := _BEFORE.search(text, max(start - 20, 0), start) or _AFTER.match(text, number.end()):
        return not (bound["inclusive"] and asked.wants_limit)
    if number.end() >= len(text) - 1 and _OPEN_YEAR.search(text, max(start - 20, 0)):
        return True
    if not (rival := _RIVAL.match(text, number.end())) or not (other := number.re.match(text, rival.end())):
        return False
    if rival["doubt"] or number.re is SPELLED:
        return True
    # "2 hours or 120 minutes" is one amount.
    is_alike = text.startswith(rival["unit"] or "", other.end()) and bool(number["currency"]) == bool(other["currency"])
    is_share = not rival["unit"] and text.startswith("%", other.end())
    return is_alike and not is_share and value_of(other) != value_of(number)


def has_open_number(phrase: str, asked: Asked) -> bool:
    return any(is_open(number, asked) for number in NUMBER.finditer(phrase))
