"""Flags of the functions that take plain keywords."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from holdwater.options import Option


class Flag(NamedTuple):
    kind: Any
    metavar: str | None
    help: str


def public(own: Mapping[str, Mapping[str, Flag]]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        known = inspect.signature(function).parameters
        function.options = {
            name: Option(name, kind, known[name].default, panel, each.help, each.metavar, False, None)
            for panel, flags in own.items()
            for name, each in flags.items()
            for kind in [Sequence[str] if each.kind == list[str] | None else each.kind]
        }
        return function

    return decorate
