"""Finds dates in plain text and writes each as YYYY-MM-DD."""

import datetime
import re

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_ORDINAL = "(?:st|nd|rd|th)?"
DATE = re.compile(
    r"\b(?:(\d{1,2})([/.-])(\d{1,2})\2(\d{4})"
    r"|(\d{4})[/-](\d{1,2})[/-](\d{1,2})"
    rf"|({_MONTH}) (\d{{1,2}}){_ORDINAL},? (\d{{4}})"
    rf"|(\d{{1,2}}){_ORDINAL} (?:of )?({_MONTH}),? (\d{{4}}))(?!\d)",
    re.IGNORECASE | re.ASCII,
)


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
