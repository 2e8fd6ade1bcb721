"""`select`: a run in, the replies worth keeping out."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from annotated_types import Gt

from holdwater.analysis.columns import holds_numbers
from holdwater.analysis.select import PAIRS, Candidates, Keep, prompt_of, reply_of
from holdwater.errors import InputError, SettingsError, require_choice
from holdwater.options import Settings, option, public
from holdwater.paths import FilePath, full_path, replacing, require_outside_runs
from holdwater.runs.result import Run
from holdwater.runs.scores import scored_run
from holdwater.wording import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SelectSettings(Settings):
    panel = "Selection"
    threshold: float | None = option(None, "Keep only replies that score this or more.", "T")
    keep: Keep | None = option(None, "Of each question: best by default, or all with --threshold.")
    score: str = option("trust", "What to rank by. A column that only `scores` has is about the original.", "COLUMN")
    kind: Literal["cot", "tokens"] | None = option(None, "Only this kind of explanation.")
    pairs: bool = option(False, "Write prompt, chosen and rejected, for DPO.")
    margin: Annotated[float, Gt(0)] = option(0.25, "With --pairs, the least by which chosen outscores rejected.")
    thinking: bool = option(True, "Keep each reply's thinking in its text.")
    overwrite: bool = option(False, "Replace the file if it exists.")

    def check(self) -> None:
        if self.score in ("trust", "confidence") and not 0 <= (self.threshold or 0) <= 1:
            raise SettingsError(f"{self.score} runs from 0 to 1, so --threshold must too, not {self.threshold:g}")
        if self.pairs and self.keep not in (None, "best"):
            raise SettingsError(f"--pairs takes each question's best reply, so it contradicts --keep {self.keep}")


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
    rejected_accuracy: float | None = None
    """With `pairs`, where the other figures are of the chosen replies."""


@public()
def select(run: Run | FilePath, output: FilePath, *, settings: SelectSettings) -> Selection:
    """Writes each question's best reply, or all that reach a threshold, a shard at a time.

    `output` ends in .parquet, or in .jsonl for chat `messages` to fine-tune on. Pairs go to either.
    """
    path, run = full_path(output), scored_run(run)
    _require_writable(path, run, settings.overwrite)
    keep, counts = _settled(run, settings), Counter[Any]()
    tables = _exports(run, settings, keep, settings.pairs or path.suffix == ".jsonl", counts)
    with replacing(path) as draft:
        (_write_parquet if path.suffix == ".parquet" else _write_lines)(tables, draft)
        if counts["unasked"] and not counts["replies"]:
            raise InputError("messages and pairs need the questions' text, and this run has none; write plain .parquet")
    score = settings.score
    if counts["unasked"]:
        log.warning(f"Left out: {counted(counts['unasked'], 'replies')} whose question's text is not known.")
    if _read_as_chats(run) and "input_files" not in run.manifest:  # as in the folders of earlier releases
        log.warning("This run has only the last turn of each conversation. Score its input again to export them whole.")
    if counts["hopeless"] and not settings.pairs:
        cause = "whose answer no other reply shares" if score == "trust" else f"whose {score} is 0"
        log.warning(f"Passed over: {counted(counts['hopeless'], 'replies')} {cause}. --threshold 0 admits such.")
    if counts["unscored"] and (keep == "best" or settings.threshold is not None):
        log.warning(f"No {score} for {counted(counts['unscored'], 'replies')}: such rank last, below any threshold.")
    marks = [(counts[name, True], counts[name, False]) for name in ("kept", "originals", "rejected")]
    right = [correct / (correct + wrong) if correct + wrong else None for correct, wrong in marks]
    return Selection(path, counts["replies"], counts["questions"], counts["all_questions"], *right)


def _exports(run: Run, settings: SelectSettings, keep: str, as_turns: bool, counts: Counter[Any]) -> Iterator[pa.Table]:
    for scores, explanations in _shards(run, settings.kind):
        candidates = Candidates(scores, explanations, settings.score, keep, settings.threshold)
        picked = candidates.pairs(settings.margin) if settings.pairs else [candidates.kept()]
        sides = [candidates.table(rows, settings.thinking) for rows in picked]
        if as_turns:
            is_asked = pa.array([bool(prompt_of(reply)) for reply in sides[0].to_pylist()], pa.bool_())
            sides = [side.filter(is_asked) for side in sides]
            counts["unasked"] += is_asked.false_count
        counts.update(candidates.counts, replies=len(sides[0]), all_questions=len(scores))
        counts["questions"] += len(sides[0].group_by(["id", "kind"]).aggregate([]))
        for name, table in zip(("originals", "kept", "rejected"), (scores, *sides), strict=False):
            if "correct" in table.column_names:
                counts.update((name, mark) for mark in table["correct"].to_pylist())
        yield _as_turns(*sides) if as_turns else sides[0]


def _require_writable(path: Path, run: Run, overwrite: bool) -> None:
    if path.suffix not in (".parquet", ".jsonl"):
        raise SettingsError(f"--output must end in .parquet or .jsonl, not {path.name!r}")
    require_outside_runs(path)
    if path.exists() and not overwrite:
        raise SettingsError(f"{path} exists; choose another --output, or pass --overwrite")
    if path.exists() and _may_be_input(path, run):
        raise SettingsError(f"{path} may be the run's input, which is never replaced; choose another --output")


def _may_be_input(path: Path, run: Run) -> bool:
    """Where the run's own list of files can't tell, any table may be its input that does not look like a selection."""
    files = [Path(file) for file in run.manifest.get("input_files", ())]
    if files and all(file.exists() for file in files):
        return any(map(path.samefile, files))
    try:
        if path.suffix == ".parquet":
            names = pq.read_schema(path).names
        else:
            with path.open("rb") as file:
                names = list(json.loads(next(filter(bytes.strip, file), b"")))
    except (OSError, ValueError, TypeError):
        return False
    if names == ["messages"]:
        return _read_as_chats(run)
    return names != PAIRS.names and names[:6] != ["id", "kind", "question", "gold", "role", "position"]


def _read_as_chats(run: Run) -> bool:
    return "chat messages" in run.manifest.get("formats", ())


def _settled(run: Run, settings: SelectSettings) -> str:
    score, keep = settings.score, "best" if settings.pairs else settings.keep
    by_reply, by_question = (
        [field.name for field in run.dataset(table).schema if holds_numbers(field.type)]
        for table in ("explanations", "scores")
    )
    if score == "trust" and score not in run.manifest["columns"]["explanations"]:
        raise InputError(f"this run has no trust; `holdwater score {run.path} -o NEW --measure trust` adds it")
    require_choice("score", score, dict.fromkeys([*by_reply, *by_question]))
    keep = keep or ("original" if score not in by_reply else "best" if settings.threshold is None else "all")
    if score not in by_reply and keep != "original":
        other = "--pairs" if settings.pairs else f"--keep {keep}"
        raise SettingsError(f"--score {score} is about a question's original, so it contradicts {other}")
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


def _write_lines(tables: Iterator[pa.Table], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for table in tables:
            file.writelines(json.dumps(row) + "\n" for row in table.to_pylist())


def _as_turns(kept: pa.Table, rejected: pa.Table | None = None) -> pa.Table:
    replies = kept.to_pylist()
    if rejected is None:
        return pa.table({"messages": [prompt_of(reply) + reply_of(reply) for reply in replies]})
    columns = map(prompt_of, replies), map(reply_of, replies), map(reply_of, rejected.to_pylist())
    return pa.table(dict(zip(PAIRS.names, map(list, columns), strict=True)), PAIRS)
