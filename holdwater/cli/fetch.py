"""The `fetch` command."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say
from holdwater.cli.options import with_options


@with_options(holdwater.fetch)
def fetch(to: Annotated[str, typer.Option(metavar="DIR", help="The folder to fill.")], **options: Any) -> None:
    """Download and export models into a folder, for offline use."""
    for model in holdwater.fetch(to, **options):
        say(f"{model['name']} at {model['revision']}")
    say(f"Copy {to} to the other machine, with its links, and pass it there as --models DIR.")
