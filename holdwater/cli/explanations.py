"""The `score` and `run` commands."""

from collections import Counter
from typing import Annotated, Any

import pyarrow as pa
import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Model, Output, with_options
from holdwater.cli.summary import show_ending
from holdwater.runs.jobs.generate import RUN_SETTINGS
from holdwater.runs.jobs.score import SCORE_SETTINGS

_ROWS_SHOWN = 12
_MEASURES = {
    "temperature_agreement": "samples",
    "paraphrase_agreement": "paraphrases",
    "answer_agreement": "answers",
    "verbalized_confidence": "stated",
    "faithfulness": "faithful",
    "confidence": "confidence",
}
_LEGEND = {
    "temperature_agreement": "samples: how well the explanation agrees with those sampled again, from 0 to 1",
    "paraphrase_agreement": "paraphrases: how well it agrees with those given for reworded questions",
    "answer_agreement": "answers: the share of those probes that reach the same answer",
    "verbalized_confidence": "stated: the confidence that the model claims",
    "faithfulness": "faithful: how far the answer depends on the chain, or the words follow a swap of synonyms",
    "confidence": "confidence: the calibrated probability that the answer is right",
}


@with_options(*SCORE_SETTINGS)
def score(
    files: Annotated[list[str], typer.Argument(help="Files, folders or globs of replies, or one run folder.")],
    output: Output,
    **options: Any,
) -> None:
    """Score saved explanations."""
    _summarise(holdwater.score(files, output, **options))


@with_options(*RUN_SETTINGS)
def run(
    questions: Annotated[list[str], typer.Argument(help="A benchmark's file, a table, or a question on each line.")],
    model: Model,
    output: Output,
    **options: Any,
) -> None:
    """Generate explanations and their probes, then score them."""
    _summarise(holdwater.run(questions, model, output, **options))


def _summarise(result: holdwater.Run) -> None:
    stats = result.stats
    if stats["questions"]:
        _show_scores(result)
    say("Scored {questions:,} questions, {explanations:,} explanations, {nli_pairs:,} NLI pairs.".format(**stats))
    show_ending(result)


def _show_scores(result: holdwater.Run) -> None:
    means = _means_by_kind(result)
    shown = [name for name in _MEASURES if any(name in kind for kind in means.values())]
    header = [_MEASURES[name] for name in shown]
    if result.stats["questions"] <= _ROWS_SHOWN:
        rows = [
            [
                _shortened(row["question"] or row["id"], 30),
                row["kind"],
                row["answer"] and _shortened(row["answer"], 12),
                row["correct"],
                *(row[name] for name in shown),
                row["status"],
            ]
            for row in result.scores.to_pylist()
        ]
        show_table(["question", "kind", "answer", "correct", *header, "status"], rows)
    rows = [[kind, *(found.get(name) for name in ("questions", "correct", *shown))] for kind, found in means.items()]
    show_table(["mean of", "questions", "correct", *header], rows)
    for name in shown:
        say(_LEGEND[name])
    say()


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _means_by_kind(result: holdwater.Run) -> dict[str, dict[str, Any]]:
    """In one pass, with no more than a batch in memory."""
    names = [name for name in ("correct", *_MEASURES) if name in result.dataset("scores").schema.names]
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
