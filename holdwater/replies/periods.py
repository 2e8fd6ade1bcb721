"""Keeps the era of a year and the half of the day with their number. Unlike a unit, they change what it says."""

import re

_ERA = r"B\.? ?C(?:\.?E)?|A\.? ?D|C\.?E|b\.?c(?:\.?e)?"
_AFTER = re.compile(rf"(?:(?:st|nd|rd|th) [Cc]entury)? ?({_ERA})\b|(?: o'clock)? ?((?i:[ap]\.?m))\b")
_BEFORE = re.compile(rf"\b({_ERA})\.? $")
_HOUR = re.compile(r"[1-9]|1[0-2]")
_SPELLINGS = {"bce": "bc", "ce": "ad"}
_WITH_PERIOD = re.compile(r"(\d++(?::(?!00)\d\d)?)(?::00)? ?(bc|ad|[ap]\.?m)")


def with_period(value: str, number: re.Match[str]) -> str:
    """The value of a number that was found in a text, as `44 bc` or `3 pm` if the text says so."""
    text, start = number.string, number.start()
    mark = _AFTER.match(text, number.end()) or _BEFORE.search(text, max(start - 8, 0), start)
    # "154 pm" is a length.
    if not mark or not value.isdigit() or (mark.lastindex == 2 and not _HOUR.fullmatch(value)):
        return value
    period = re.sub(r"\W", "", mark[mark.lastindex or 0]).lower()
    return f"{value} {_SPELLINGS.get(period, period)}"


def split_period(answer: str) -> tuple[str, str | None]:
    """An answer without its period, and the period if it has one."""
    parts = _WITH_PERIOD.fullmatch(answer)
    return (parts[1], parts[2].replace(".", "")) if parts else (answer, None)
