"""Questions to put to a model: a benchmark's file, a table or plain text."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

import pyarrow as pa

from holdwater.errors import require_count
from holdwater.inputs.benchmarks import rewrite_benchmarks
from holdwater.inputs.cells import BrokenRow, RawRow, as_choice, as_filled_text, as_gold, as_list, mended
from holdwater.inputs.intake import Intake, as_batch
from holdwater.inputs.scratch import bounded_lists
from holdwater.inputs.source import Source
from holdwater.inputs.tables import QUESTION_FORMATS
from holdwater.paths import FilePath
from holdwater.replies import ANSWER_TYPES
from holdwater.scoring.schema import questions_schema


@contextmanager
def open_questions(
    source: object,
    *,
    column: Mapping[str, str] | None = None,
    per_file: bool = False,
    subset: int | None = None,
    seed: int = 0,
    output: FilePath | None = None,
    as_released: bool = False,
) -> Iterator[Source]:
    """Read questions as rows of `questions_schema`. A subset is drawn from the readable ones, and keeps the rejects."""
    if subset is not None:
        require_count("subset", subset)
    ours = questions_schema()
    with Intake(source, ours.names, column, per_file, QUESTION_FORMATS, output) as intake:
        # A user who maps these columns wants the table read as it is, even if it looks like a benchmark.
        rewrite = iter if {"question", "gold"} & set(column or ()) else rewrite_benchmarks
        rows = intake.read(lambda cells: _checked(intake, cells), [["question"]], rewrite)
        readable = sum("cause" not in row for _, row in rows)
        drawn = None
        if subset is not None and subset < readable:
            drawn = set(random.Random(seed).sample(range(readable), subset))
        carried = intake.carried.fields(ours.names)
        schema = questions_schema(list(carried.values()))

        def batches() -> Iterator[pa.RecordBatch]:
            index = count()
            kept = ((row, size) for row, size in intake.spill if not drawn or "cause" in row or next(index) in drawn)
            return (as_batch(rows, ours, carried) for rows in bounded_lists(kept))

        if drawn is None:
            yield Source(schema, intake.count, intake.fingerprint(), batches)
        else:
            yield Source(schema, intake.count - readable + len(drawn), intake.fingerprint(subset, seed), batches)


def _checked(intake: Intake, cells: RawRow) -> dict[str, Any]:
    question = as_filled_text(cells.get("question"), "question")
    if question is None:
        raise BrokenRow("has no `question`")
    row: dict[str, Any] = {
        "question": question,
        "gold": as_gold(cells.get("gold"), intake.from_csv),
        "answer_type": as_choice(cells.get("answer_type"), "answer_type", ANSWER_TYPES),
        "dataset": as_filled_text(cells.get("dataset"), "dataset"),
    }
    if (paraphrases := as_list(cells.get("paraphrases"), "paraphrases")) is not None:
        # An empty one is dropped and counted when paraphrases are checked.
        row["paraphrases"] = [mended(text) if isinstance(text, str) else "" for text in paraphrases]
    row["id"] = intake.new_id(cells)  # last, so that a reject does not use up its id
    return row
