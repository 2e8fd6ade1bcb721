"""The `fetch` command."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say
from holdwater.cli.options import Flag, with_options
from holdwater.runs.jobs.fetch import FetchSettings

_FLAGS = {
    "Models": {
        "nli": Flag(str | None, "NAME", "The NLI model, if not the default one."),
        "model": Flag(str | None, "NAME", "A language model, for run, narrate and chat."),
        "classifier": Flag(str | None, "NAME", "A classifier for scene, such as places365."),
        "segmenter": Flag(str | None, "NAME", "A segmenter for scene. Leave it out if you have --masks."),
        "backend": Flag(str, "NAME", "torch leaves out the ONNX exports."),
    }
}


@with_options(FetchSettings, own=_FLAGS)
def fetch(to: Annotated[str, typer.Option(metavar="DIR", help="The folder to fill.")], **options: Any) -> None:
    """Download and export models into a folder, for offline use."""
    for model in holdwater.fetch(to, **options):
        say(f"{model['name']} at {model['revision']}")
    say(f"Copy {to} to the other machine, with its links, and pass it there as --models DIR.")
