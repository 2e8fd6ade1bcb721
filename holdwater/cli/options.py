"""Makes a command's flags from its function's keywords, so that the two can't drift apart."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from holdwater.api.options import Flag
from holdwater.errors import SettingsError, flag

Command = Callable[..., None]
_OUTPUT = typer.Option("--output", "-o", metavar="DIR", help="The run folder. A run in it is continued.")
Output = Annotated[str, _OUTPUT]
OutputUnlessDry = Annotated[str | None, _OUTPUT]
Model = Annotated[str, typer.Option(metavar="NAME", help="A Hugging Face model, or a folder.")]

_NEGATABLE = {"thinking", "progress"}


def with_options(function: Any) -> Callable[[Command], Command]:
    """Gives a command a flag for each keyword of a public function, and passes them as its `**options`."""
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    defaults["progress"], flags = True, function.flags

    def decorate(command: Command) -> Command:
        def invoke(**given: Any) -> None:
            mappings = {name: _mapping(name, given[name]) for name, (_, each) in flags.items() if each.kind is dict}
            command(**given | mappings)

        declared = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        parameters = [
            *declared,
            *(_parameter(name, panel, each, defaults[name]) for name, (panel, each) in flags.items()),
        ]
        invoke.__dict__["__signature__"] = inspect.Signature(parameters)
        invoke.__name__, invoke.__doc__ = command.__name__, command.__doc__
        invoke.__annotations__ = {each.name: each.annotation for each in parameters}
        return invoke

    return decorate


def _parameter(name: str, panel: str, about: Flag, default: Any) -> inspect.Parameter:
    spelling = f"{flag(name)}/{flag('no_' + name)}" if name in _NEGATABLE else flag(name)
    option = typer.Option(spelling, metavar=about.metavar, help=about.help, rich_help_panel=panel)
    kind = list[str] | None if about.kind is dict else about.kind
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _mapping(name: str, pairs: list[str] | None) -> dict[str, str] | None:
    mapping = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals or key in mapping:
            raise SettingsError(f"{flag(name)} takes NAME=VALUE, with each NAME once, not {pair!r}")
        mapping[key] = value
    return mapping or None
