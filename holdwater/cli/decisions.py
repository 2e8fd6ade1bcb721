"""The `calibrate`, `select` and `compare` commands."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import with_options
from holdwater.wording import counted


@with_options(holdwater.calibrate)
def calibrate(
    run: Annotated[str, typer.Argument(help="A run folder whose questions have gold answers.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The JSON file for --calibration.")],
    **options: Any,
) -> None:
    """Fit a confidence and a gate from the scores of labelled questions."""
    made = holdwater.calibrate(run, output, **options)
    for figures in made.validation.to_pylist():
        weights = [row for row in made.weights.to_pylist() if row["kind"] == figures["kind"]]
        rows = [[row["feature"], row["weight"]] for row in sorted(weights, key=lambda row: -abs(row["weight"]))]
        say(f"Kind {figures['kind']}: {figures['correct']:,} correct and {figures['wrong']:,} wrong answers")
        show_table(["feature", "log-odds per deviation"], rows)
        _show_validation(figures)
        say(_gate_in_words(figures))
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


def _gate_in_words(figures: dict[str, Any]) -> str:
    rate = f"{100 * figures['error_rate']:g}%"
    if figures["threshold"] is not None:
        return (
            f"To keep errors under {rate}, keep the answers that are `accepted`, from confidence "
            f"{figures['threshold']:.4f}. On labels that the fit did not use, that is {figures['coverage']:.0%} of "
            f"the answers, and {figures['risk']:.1%} of those were wrong."
        )
    failure = f"No threshold can be shown to keep errors under {rate}, so no answer will be accepted."
    if more := figures["more_labels"]:
        return f"{failure} It would take about {more:,} more labels like these, or a higher --error-rate."
    return f"{failure} Even the surest answers err too often for more labels to help: try more probes or measures."


@with_options(holdwater.select)
def select(
    run: Annotated[str, typer.Argument(help="A run folder.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="A .parquet, or a .jsonl of messages.")],
    **options: Any,
) -> None:
    """Write the replies worth keeping."""
    kept = holdwater.select(run, output, **options)
    questions = counted(kept.all_questions, "questions")
    unit = "pairs" if options.get("pairs") else "replies"
    say(f"Kept {counted(kept.replies, unit)}, to {kept.questions:,} of {questions}.")
    if kept.rejected_accuracy is not None:
        say(f"{kept.accuracy:.1%} of the chosen replies are correct, and {kept.rejected_accuracy:.1%} of the rejected.")
    elif kept.accuracy is not None:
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
            header = ["score", "questions", rows[0]["a"], rows[0]["b"], "difference", "95% interval", "adjusted p"]
            show_table([*header, "verdict"], [_cells(row) for row in rows])
    if len(found.table) > 1:
        say(f"The verdicts and p allow for all {len(found.table):,} tests. Each interval stands alone.")


def _cells(row: dict[str, Any]) -> list[object]:
    interval = None if row["low"] is None else "{low:+.3f} to {high:+.3f}".format(**row)
    means = f"{row['mean_a']:.3f}", f"{row['mean_b']:.3f}", f"{row['difference']:+z.3f}"
    p = "< 0.001" if row["p_adjusted"] < 0.001 else f"{row['p_adjusted']:.3f}"
    return [row["score"], row["questions"], *means, interval, p, row["verdict"]]
