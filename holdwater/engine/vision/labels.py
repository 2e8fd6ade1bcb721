"""A model's label list, from a text file."""

import os
import re
from pathlib import Path

from holdwater.errors import ModelError, first_line

_PLACES_LINE = re.compile(r"/[a-z]/([^/\s]+)(?:/(\S+))? \d+")


def read_labels(path: str | os.PathLike[str], option: str) -> tuple[str, ...]:
    """A name on each line, in the order of the model's outputs."""
    try:
        lines = [line.strip() for line in Path(path).read_text("utf-8-sig").rstrip().split("\n")]
    except (OSError, ValueError) as error:
        raise ModelError(f"{option}: can't read {path} as text in UTF-8: {first_line(error)}") from error
    if "" in lines:
        raise ModelError(f"{option}: line {lines.index('') + 1} of {path} is empty, and each line must name a label")
    return tuple(map(_readable, lines))


def _readable(line: str) -> str:
    """Places365 writes `/a/apartment_building/outdoor 8`."""
    if not (found := _PLACES_LINE.fullmatch(line)):
        return line
    return (f"{found[1]} ({found[2]})" if found[2] else found[1]).replace("_", " ")
