"""The `report` command."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import holdwater
from holdwater.cli.console import say
from holdwater.cli.options import with_options
from holdwater.runs.folder import RunFolder


class ManyColumns(TyperCommand):
    """Reads `--by a b` as `--by a --by b`, up to the next option or run folder."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for argument in args:
            continues = spelled[-2:-1] == ["--by"] and not argument.startswith("-")
            is_column = continues and not RunFolder(argument).has_manifest()
            spelled += ["--by", argument] if is_column else [argument]
        return super().parse_args(ctx, spelled)


@with_options(holdwater.report)
def report(
    runs: Annotated[list[str], typer.Argument(help="Run folders. Several are compared side by side.")],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="DIR", help="Where it goes, if not in the first run.")
    ] = None,
    **options: Any,
) -> None:
    """Write report.html, with its figures as PNG and its tables as CSV."""
    made = holdwater.report(runs, output, **options)
    for title, findings in made.findings.items():
        say("\n  ".join([title, *findings]) + "\n")
    say(f"Report: {made.path}")
