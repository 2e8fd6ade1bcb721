"""What the words around a number make of it: a quantity with its unit, a bound, or one of two guesses."""

import re

from holdwater.replies.numerals import NUMBER, SPELLED, number_value
from holdwater.replies.questions import Asked

_BEFORE = re.compile(
    r"(?:\b(?P<inclusive>at (?:least|most)|(?<!add )(?<!adds )(?<!ed )(?<!ing )(?<!sums )(?<!rounds )up to"
    r"|no (?:more|less|fewer) than)|\b(?:(?:more|less|fewer|greater) than|between|twice|half of)"
    r"|(?:^|\b(?:is|are|was|were|has|have|just|well) )(?:over|under|above|below)) $",
    re.IGNORECASE,
)
_AFTER = re.compile(r"(?P<inclusive>(?: [a-z]{1,20})? or (?:more|less|fewer|higher|lower)\b|\+(?! ?[\w$(.]))| to \$?\d")
# Only for a year that ends its sentence: "after 12 days" and "after 1500 steps" are answers.
_OPEN_YEAR = re.compile(r"\b(?:before|after|prior to|(?:earlier|later) than) (?:1\d|20)\d\d\W?$", re.IGNORECASE)
_RIVAL = re.compile(
    r"(?P<unit> [a-z]{1,20})??(?:,? \(?or|,(?= (?:maybe|perh|poss)))(?P<doubt> maybe| perhaps| possibly)? "
)
_ERA = r"B\.? ?C(?:\.?E)?|A\.? ?D|C\.?E|b\.?c(?:\.?e)?"
_PERIOD_AFTER = re.compile(rf"(?:(?:st|nd|rd|th) [Cc]entury)? ?({_ERA})\b|(?: o'clock)? ?((?i:[ap]\.?m))\b")
_PERIOD_BEFORE = re.compile(rf"\b({_ERA})\.? $")
_HOUR = re.compile(r"[1-9]|1[0-2]")
_SPELLINGS = {"bce": "bc", "ce": "ad"}
_WITH_PERIOD = re.compile(r"(\d++(?::(?!00)\d\d)?)(?::00)? ?(bc|ad|[ap]\.?m)")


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
    return is_alike and not text.startswith("%", other.end()) and number_value(other) != number_value(number)


def has_open_number(phrase: str, asked: Asked) -> bool:
    return any(is_open(number, asked) for number in NUMBER.finditer(phrase))


def with_period(value: str, number: re.Match[str]) -> str:
    """The value of a number that was found in a text, as `44 bc` or `3 pm` if the text says so."""
    text, start = number.string, number.start()
    mark = _PERIOD_AFTER.match(text, number.end()) or _PERIOD_BEFORE.search(text, max(start - 8, 0), start)
    # "154 pm" is a length.
    if not mark or not value.isdigit() or (mark.lastindex == 2 and not _HOUR.fullmatch(value)):
        return value
    period = re.sub(r"\W", "", mark[mark.lastindex or 0]).lower()
    return f"{value} {_SPELLINGS.get(period, period)}"


def split_period(answer: str) -> tuple[str, str | None]:
    """An answer without its period, and the period if it has one."""
    parts = _WITH_PERIOD.fullmatch(answer)
    return (parts[1], parts[2].replace(".", "")) if parts else (answer, None)
