"""The `select` and `compare` commands."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import with_options
from holdwater.wording import counted


@with_options(holdwater.select)
def select(
    run: Annotated[str, typer.Argument(help="A run folder.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="A .parquet, or a .jsonl of messages.")],
    **options: Any,
) -> None:
    """Write the replies worth keeping."""
    kept = holdwater.select(run, output, **options)
    questions = counted(kept.all_questions, "questions")
    say(f"Kept {counted(kept.replies, 'replies')}, to {kept.questions:,} of {questions}.")
    if kept.accuracy is not None:
        say(f"{kept.accuracy:.1%} of them are correct, against {kept.originals_accuracy:.1%} of all the originals.")
    say(f"Selection: {kept.path}")


@with_options(holdwater.compare)
def compare(
    a: Annotated[str, typer.Argument(help="A run folder.")],
    b: Annotated[str | None, typer.Argument(help="Another, unless you give --by.")] = None,
    **options: Any,
) -> None:
    """Test the differences between two runs, question by question."""
    found = holdwater.compare(a, b, **options)
    for title, findings in found.findings.items():
        say("\n  ".join([title, *findings]))
        rows = [row for row in found.table.to_pylist() if title == "{b} against {a}, {kind}".format(**row)]
        if rows:
            header = ["score", "questions", rows[0]["a"], rows[0]["b"], "difference", "95% interval", "p", "verdict"]
            show_table(header, [_cells(row) for row in rows])
    if len(found.table) > 1:
        say("Each test stands alone, so about one in twenty finds a difference where there is none.")


def _cells(row: dict[str, Any]) -> list[object]:
    interval = None if row["low"] is None else "{low:+.3f} to {high:+.3f}".format(**row)
    means = f"{row['mean_a']:.3f}", f"{row['mean_b']:.3f}", f"{row['difference']:+z.3f}"
    p = "< 0.001" if row["p"] < 0.001 else f"{row['p']:.3f}"
    return [row["score"], row["questions"], *means, interval, p, row["verdict"]]
