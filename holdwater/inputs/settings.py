"""The options that say how an input is read."""

from collections.abc import Mapping
from dataclasses import dataclass

from holdwater.options import Count, Settings, option


@dataclass(frozen=True)
class InputSettings(Settings):
    panel = "Input"
    column: Mapping[str, str] | None = option(None, "Read our column NAME from theirs.", "NAME=THEIRS")
    per_file: bool = option(False, "Put each file's name before its ids.")
    subset: Count | None = option(None, "Take a random N of the questions, drawn by --seed.")
