"""The `report` and `calibrate` commands."""

import math
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import holdwater
from holdwater.cli.console import say, show_table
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


@with_options(holdwater.calibrate)
def calibrate(
    run: Annotated[str, typer.Argument(help="A run folder whose questions have gold answers.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The JSON file for --calibration.")],
    **options: Any,
) -> None:
    """Fit one confidence from the scores of labelled questions."""
    made = holdwater.calibrate(run, output, **options)
    for figures in made.validation.to_pylist():
        weights = [row for row in made.weights.to_pylist() if row["kind"] == figures["kind"]]
        rows = [[row["feature"], row["weight"]] for row in sorted(weights, key=lambda row: -abs(row["weight"]))]
        say(f"Kind {figures['kind']}: {figures['correct']:,} correct and {figures['wrong']:,} wrong answers")
        show_table(["feature", "log-odds per deviation"], rows)
        _show_validation(figures)
        say()
    for kind, cause in made.skipped.items():
        say(f"Kind {kind} gets no confidence: {cause}.")
    say(f"Calibration: {made.path}")


def _show_validation(figures: dict[str, Any]) -> None:
    say(
        "Cross-validated, with folds split by question: AUROC {auroc:.3f} ({auroc_low:.3f} to {auroc_high:.3f}), "
        "calibration error {calibration_error:.3f}.".format(**figures)
    )
    say(f"Answer agreement alone has AUROC {figures['answer_agreement_auroc']:.3f}.")
    if figures["auroc_low"] <= 0.5:
        say("On these labels the confidence is no better than chance.")
    elif figures["auroc"] < figures["answer_agreement_auroc"]:
        say("On these labels the confidence ranks answers no better than answer agreement does.")
    rate = f"{100 * figures['error_rate']:g}%"
    if figures["threshold"] is None:
        say(f"No threshold can be shown to keep errors under {rate}; try more labels, or a higher --error-rate.")
    else:
        threshold = math.floor(figures["threshold"] * 1e4) / 1e4  # rounding up would drop the answers right at it
        say(
            f"To keep errors under {rate}, keep confidence >= {threshold:.4f}: "
            f"that is {figures['coverage']:.0%} of the answers, and {figures['risk']:.1%} of those were wrong."
        )
