"""The `scene` command."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Output, with_options
from holdwater.cli.summary import show_ending
from holdwater.wording import counted

_ROWS_SHOWN = 12


@with_options(holdwater.scene)
def scene(
    images: Annotated[list[str], typer.Argument(help="Image files, folders or globs.")], output: Output, **options: Any
) -> None:
    """Find which parts of each image drive a classifier."""
    result = holdwater.scene(images, output, **options)
    explained = result.stats.get("images", 0)
    if explained:
        columns = ["image", "label", "probability", "top_feature", "top_effect"]
        first = result.dataset("scenes").head(_ROWS_SHOWN, columns=columns).to_pylist()
        title = f"The first {_ROWS_SHOWN} images" if explained > _ROWS_SHOWN else None
        header = ["image", "prediction", "probability", "top feature", "effect"]
        show_table(header, [list(row.values()) for row in first], title)
        say("effect: how far the probability falls when that feature is removed")
        if any(row["top_feature"] is None for row in first):
            say("no top feature: no removal lowers the probability by more than noise")
        say()
    say(f"Explained {counted(explained, 'images')} from {counted(result.stats.get('views', 0), 'views')}.")
    if empty := result.stats.get("images_no_detection"):
        say(f"The detector found no object in {empty:,} of them, so their features are places, such as top left.")
    show_ending(result)
