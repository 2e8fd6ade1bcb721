"""Makes a command's flags from its function's keywords, so that the two can't drift apart."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from holdwater.errors import SettingsError, flag
from holdwater.options import Option

Command = Callable[..., None]
_OUTPUT = typer.Option("--output", "-o", metavar="DIR", help="The run folder. A run in it is continued.")
Output = Annotated[str, _OUTPUT]
OutputUnlessDry = Annotated[str | None, _OUTPUT]
Model = Annotated[str, typer.Option(metavar="NAME", help="A Hugging Face model, or a folder.")]

_NEGATABLE = {"thinking", "progress"}
_METAVARS: dict[Any, str] = {int: "N", float: "X", str: "FILE"}


def with_options(function: Any) -> Callable[[Command], Command]:
    """Gives a command a flag for each keyword of a public function, and passes them as its `**options`."""
    options: dict[str, Option] = function.options

    def decorate(command: Command) -> Command:
        def invoke(**given: Any) -> None:
            mappings = {name: _mapping(name, given[name]) for name, each in options.items() if Mapping in each.kinds}
            command(**given | mappings)

        declared = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        parameters = [*declared, *map(_parameter, options.values())]
        invoke.__dict__["__signature__"] = inspect.Signature(parameters)
        invoke.__name__, invoke.__doc__ = command.__name__, command.__doc__
        invoke.__annotations__ = {each.name: each.annotation for each in parameters}
        return invoke

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    name, first = option.name, option.kinds[0]
    kind: Any = list[str] if option.repeats else first if first in (bool, int, float) else str
    about = typer.Option(
        f"{flag(name)}/{flag('no_' + name)}" if name in _NEGATABLE else flag(name),
        metavar=option.metavar or _METAVARS.get(first, "NAME"),
        help=option.meaning + " Repeatable." * option.repeats,
        rich_help_panel=option.panel,
    )
    default = True if name == "progress" else option.default
    annotation: Any = Annotated[kind | None if default is None else kind, about]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _mapping(name: str, pairs: list[str] | None) -> dict[str, str] | None:
    mapping = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals or key in mapping:
            raise SettingsError(f"{flag(name)} takes NAME=VALUE, with each NAME once, not {pair!r}")
        mapping[key] = value
    return mapping or None
