"""Small helpers for the sentences that commands and pages print."""

import re
from collections.abc import Sequence

# The first plural noun of a phrase, and a verb that agrees with it.
_PLURAL = re.compile(r"^((?:[\w-]+ )??[\w-]+?)(ies|(?<=ch)es|s)\b( that (?:have|lack)\b)?")


def counted(count: int, things: str, width: int = 0) -> str:
    """`things` is in the plural, as in `replies cut off`. A `width` sets the number in a column."""
    if count == 1 and (found := _PLURAL.match(things)):
        verb = f"{found[3]}s".replace("haves", "has") if found[3] else ""
        things = found[1] + "y" * (found[2] == "ies") + verb + things[found.end() :]
    return f"{count:>{width},}  {things}" if width else f"{count:,} {things}"


def series(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else items[0]


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
