"""`select`: a run in, the replies worth keeping out."""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from holdwater.analysis.columns import holds_numbers
from holdwater.analysis.select import KEEPS, as_messages, select_replies
from holdwater.api.options import Flag, public
from holdwater.errors import InputError, SettingsError, require_choice, require_switch
from holdwater.paths import FilePath, full_path, replacing, written_by_run
from holdwater.runs.released import contents_of
from holdwater.runs.result import Run
from holdwater.runs.scores import scored_run
from holdwater.scoring.schema import KINDS
from holdwater.wording import counted

log = logging.getLogger(__name__)

_FLAGS = {
    "threshold": Flag(float | None, "T", "Keep only replies that score this or more."),
    "keep": Flag(str | None, "best|all|original", "Of each question. By default best, or all with --threshold."),
    "score": Flag(str, "COLUMN", "What to rank by. A column that only `scores` has is about the original."),
    "kind": Flag(str | None, "cot|tokens", "Only this kind of explanation."),
    "overwrite": Flag(bool, None, "Replace the file if it exists."),
}


@dataclass(frozen=True)
class Selection:
    """What `select` kept. Accuracies are of those with a gold, and None where there are none."""

    path: Path
    replies: int
    questions: int
    """Those with a reply that was kept."""
    all_questions: int
    accuracy: float | None
    originals_accuracy: float | None
    """Of every question's original, kept or not."""


@public({"Selection": _FLAGS})
def select(
    run: Run | FilePath,
    output: FilePath,
    *,
    threshold: float | None = None,
    keep: str | None = None,
    score: str = "trust",
    kind: str | None = None,
    overwrite: bool = False,
) -> Selection:
    """Writes each question's best reply, or all that reach a threshold, a shard at a time.

    `output` ends in .parquet, or in .jsonl for chat `messages` to fine-tune on.
    """
    require_switch("overwrite", overwrite)
    if kind is not None:
        require_choice("kind", kind, KINDS)
    if threshold is not None and not (isinstance(threshold, int | float) and math.isfinite(threshold)):
        raise SettingsError(f"--threshold must be a number, not {threshold!r}")
    if threshold is not None and score in ("trust", "confidence") and not 0 <= threshold <= 1:
        raise SettingsError(f"{score} runs from 0 to 1, so --threshold must too, not {threshold:g}")
    path, run = full_path(output), scored_run(run)
    if path.suffix not in (".parquet", ".jsonl"):
        raise SettingsError(f"--output must end in .parquet or .jsonl, not {path.name!r}")
    if run.path and written_by_run(path, run.path):
        raise SettingsError(f"{path} is one of the run's own files; choose another --output")
    if path.exists() and not overwrite:
        raise SettingsError(f"{path} exists; choose another --output, or pass --overwrite")
    keep, counts = _settled(keep, run, score, threshold), Counter[Any]()

    def kept() -> Iterator[pa.Table]:
        for scores, explanations in _shards(run, kind):
            replies = select_replies(scores, explanations, score, keep, threshold)
            if path.suffix == ".jsonl":
                has_question = pc.coalesce(replies["paraphrase"], replies["question"]).is_valid()
                counts["unasked"] += len(replies) - len(replies := replies.filter(has_question))
            counts.update(replies=len(replies), all_questions=len(scores))
            ranked = scores if keep == "original" and score in scores.column_names else explanations
            counts["unscored"] += ranked[score].null_count
            counts["questions"] += len(replies.group_by(["id", "kind"]).aggregate([]))
            for name, table in (("kept", replies), ("originals", scores)):
                if "correct" in table.column_names:
                    counts.update((name, mark) for mark in table["correct"].to_pylist())
            yield replies

    with replacing(path) as draft:
        (_write_parquet if path.suffix == ".parquet" else _write_messages)(kept(), draft)
        if counts["unasked"] and not counts["replies"]:
            raise InputError("chat messages need the questions' text, and this run has none; write .parquet instead")
    if counts["unasked"]:
        log.warning(f"Left out: {counted(counts['unasked'], 'replies')} whose question's text is not known.")
    if counts["unscored"] and (keep == "best" or threshold is not None):
        log.warning(f"No {score} for {counted(counts['unscored'], 'replies')}: such rank last, below any threshold.")
    marks = [(counts[name, True], counts[name, False]) for name in ("kept", "originals")]
    right = [correct / (correct + wrong) if correct + wrong else None for correct, wrong in marks]
    return Selection(path, counts["replies"], counts["questions"], counts["all_questions"], *right)


def _settled(keep: str | None, run: Run, score: str, threshold: float | None) -> str:
    by_reply, by_question = (
        [field.name for field in run.dataset(table).schema if holds_numbers(field.type)]
        for table in ("explanations", "scores")
    )
    if score == "trust" and score not in contents_of(run.manifest)["columns"]["explanations"]:
        raise InputError(f"this run has no trust; `holdwater score {run.path} -o NEW --measure trust` adds it")
    require_choice("score", score, dict.fromkeys([*by_reply, *by_question]))
    keep = keep or ("original" if score not in by_reply else "best" if threshold is None else "all")
    require_choice("keep", keep, KEEPS)
    if score not in by_reply and keep != "original":
        raise SettingsError(f"--score {score} is about a question's original, so it contradicts --keep {keep}")
    return keep


def _shards(run: Run, kind: str | None) -> Iterator[tuple[pa.Table, pa.Table]]:
    wanted = None if kind is None else pc.field("kind") == kind
    datasets = run.dataset("scores"), run.dataset("explanations")
    parts = zip(*(each.get_fragments() for each in datasets), strict=True) if run.path else [datasets]
    for scores, explanations in parts:
        yield scores.to_table(filter=wanted), explanations.to_table(filter=wanted)


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in filter(len, tables):
            writer.write_table(table)


def _write_messages(tables: Iterator[pa.Table], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for table in tables:
            file.writelines(json.dumps({"messages": as_messages(reply)}) + "\n" for reply in table.to_pylist())
