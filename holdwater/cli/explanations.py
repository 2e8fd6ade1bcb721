"""The `score` and `run` commands."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import pyarrow as pa
import typer

import holdwater
from holdwater.analysis.columns import vacuous
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Model, OutputUnlessDry, with_options
from holdwater.cli.summary import show_ending
from holdwater.runs.scores import scores_of
from holdwater.wording import clipped, counted

_ROWS_SHOWN, _SCORES_SHOWN = 12, 5
_ACCURACIES = {
    "correct": "the share of answers that equal the gold",
    "majority_correct": "the same, for the answer that most replies give",
}


@with_options(holdwater.score)
def score(
    files: Annotated[list[str], typer.Argument(help="Files, folders or globs of replies, or one run folder.")],
    output: OutputUnlessDry = None,
    **options: Any,
) -> None:
    """Score saved explanations.

    A row per question has original, and lists in samples or paraphrased.
    A row per reply has id, text and role: original, sample or paraphrased.
    Either may have id, question, gold, kind and answer_type.
    Logs of lm-eval, Inspect and batch jobs, and chat messages, are read too.
    """
    _do(partial(holdwater.score, files), output, options)


@with_options(holdwater.run)
def run(
    questions: Annotated[list[str], typer.Argument(help="A benchmark's file, a table, or a question on each line.")],
    model: Model,
    output: OutputUnlessDry = None,
    **options: Any,
) -> None:
    """Generate explanations and their probes, then score them.

    A table has question, and may have id, gold, answer_type and paraphrases.
    """
    _do(partial(holdwater.run, questions, model), output, options)


def _do(job: Callable[..., holdwater.Run], output: str | None, options: dict[str, Any]) -> None:
    if output is None and not options["dry_run"]:
        raise typer.BadParameter("a run folder is needed, except by --dry-run.", param_hint="'--output' / '-o'")
    result = job(output, **options)
    if not options["dry_run"]:
        _summarise(result)


def _summarise(result: holdwater.Run) -> None:
    stats = result.stats
    if stats["questions"]:
        _show_scores(result)
    units = {"questions": "questions", "explanations": "explanations", "nli_pairs": "NLI pairs"}
    say(f"Scored {', '.join(counted(stats[name], unit) for name, unit in units.items())}.")
    show_ending(result)


def _show_scores(result: holdwater.Run) -> None:
    scores, ours = scores_of(result), result.manifest["columns"]["scores"]
    means = _means_by_kind(result, [*(name for name in _ACCURACIES if name in ours), *scores])
    means = {kind: {name: own[name] for name in own.keys() - vacuous(own)} for kind, own in means.items()}
    known = [column for name, column in scores.items() if any(name in kind for kind in means.values())]
    if result.stats["questions"] <= _ROWS_SHOWN:
        shown = known[:_SCORES_SHOWN]
        names = ["correct", *(column.name for column in shown), "status"]
        questions = result.scores.to_pylist()
        rows = [
            [clipped(row["question"] or row["id"], 30), row["kind"], row["answer"] and clipped(row["answer"], 12)]
            + [row[name] for name in names]
            for row in questions
        ]
        show_table(["question", "kind", "answer", "correct", *(column.label for column in shown), "status"], rows)
        for row in questions:
            for note in row.get("audit_notes") or ():
                if note["step"] is not None and note["step"] == row["audit_step"]:
                    say(f"{clipped(row['id'], 30)}, step {note['step'] + 1}: {note['note']}")
    meanings = {"questions": "", **_ACCURACIES} | {column.name: column.meaning for column in known}
    rows = [[name, *(found.get(name) for found in means.values()), meaning] for name, meaning in meanings.items()]
    rows = [row for row in rows if any(mean is not None for mean in row[1:-1])]
    show_table(["mean of", *means, "meaning"], rows)


def _means_by_kind(result: holdwater.Run, names: list[str]) -> dict[str, dict[str, Any]]:
    """In one pass, with no more than a batch in memory."""
    aggregates = [([], "count_all"), *((name, how) for name in names for how in ("sum", "count"))]
    totals: dict[str, Counter[str]] = {}
    for batch in result.dataset("scores").scanner(columns=["kind", *names]).to_reader():
        for row in pa.table(batch).group_by("kind").aggregate(aggregates).to_pylist():
            totals.setdefault(row.pop("kind"), Counter()).update({key: value or 0 for key, value in row.items()})
    return {
        kind: {"questions": sums["count_all"]}
        | {name: sums[f"{name}_sum"] / sums[f"{name}_count"] for name in names if sums[f"{name}_count"]}
        for kind, sums in sorted(totals.items())
    }
