"""The `holdwater` command. An error that a user can act on is one line, and a non-zero exit."""

import io
import logging
import signal
import sys
from types import FrameType
from typing import Annotated, Any

import pyarrow as pa
import typer
from typer.core import TyperCommand, TyperGroup

from holdwater.cli import bench, decisions, explanations, report, scenes
from holdwater.cli.console import say
from holdwater.errors import HoldwaterError
from holdwater.runs.manifest import VERSION


def _with_bare_switches(base: Any) -> Any:
    """Typer's help shows `<bool>` after a switch, as if it took a value."""

    class Bare(base):
        def get_params(self, ctx: Any) -> Any:
            parameters = super().get_params(ctx)
            for each in parameters:
                if getattr(each, "is_flag", False):
                    each.metavar = ""
            return parameters

    return Bare


app = typer.Typer(cls=_with_bare_switches(TyperGroup), add_completion=False, pretty_exceptions_enable=False)
for command in (
    *(explanations.score, explanations.run, report.report, decisions.select, decisions.compare, decisions.calibrate),
    *(scenes.scene, scenes.chat, scenes.narrate, scenes.grade, bench.bench, bench.check, bench.fetch),
):
    app.command(cls=_with_bare_switches(report.ManyColumns if command is report.report else TyperCommand))(command)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context, show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Tells whether a model's explanations hold water."""
    if show_version:
        say(VERSION)
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a log's encoding may lack a character of the user's text
        sys.stdout.reconfigure(errors="replace")
    logging.getLogger("holdwater").addHandler(logging.StreamHandler())
    logging.getLogger("holdwater").propagate = False
    try:
        status = app(prog_name="holdwater", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        # An interrupt that lands in a library's native code can come out as any error.
        status = 130 if received else _report(error)
    if received and status:
        say("Stopped. Finished shards are kept, and the same command continues.", stderr=True)
        status = 128 + received[0]
    sys.exit(status)


def _report(error: BaseException) -> int:
    if isinstance(error, HoldwaterError):
        message, status = str(error), 1
    elif isinstance(error, OSError) and error.filename:  # such as a folder that the user may not enter
        message, status = f"{error.filename}: {error.strerror}", 1
    elif isinstance(error, pa.ArrowInvalid) and "Parquet" in str(error):  # a summary scans the run's files lazily
        message, status = f"a file of the run is damaged: {error}", 1
    elif hasattr(error, "format_message"):  # a usage error; Typer keeps their class private
        message, status = f"{error.format_message()} See --help.", 2
    else:
        raise error
    say("error: " + " ".join(message.splitlines()), stderr=True)
    return status
