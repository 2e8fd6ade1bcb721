"""Questions to put to a model: a benchmark's file, a table or plain text."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

import pyarrow as pa

from holdwater.errors import require_count
from holdwater.runs.inputs.benchmarks import rewrite_benchmarks
from holdwater.runs.inputs.cells import (
    ANSWER_TYPES,
    BrokenRow,
    Record,
    as_choice,
    as_filled_text,
    as_gold,
    as_list,
    mended,
)
from holdwater.runs.inputs.intake import Intake, flat_arrays, record_batch
from holdwater.runs.inputs.scratch import bounded_lists
from holdwater.runs.inputs.tables import QUESTION_FORMATS
from holdwater.runs.settings import FilePath
from holdwater.runs.source import Source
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
) -> Iterator[Source]:
    """Read questions as rows of `questions_schema`. A subset is drawn from the readable ones, and keeps the rejects."""
    if subset is not None:
        require_count("subset", subset)
    ours = questions_schema()
    with Intake(source, ours.names, column, per_file, QUESTION_FORMATS, output) as intake:
        # Who maps these has said how the table is to be read.
        rewrite = iter if {"question", "gold"} & set(column or ()) else rewrite_benchmarks
        rows = intake.read(lambda cells: _checked(intake, cells), [["question"]], rewrite)
        readable = sum(cause is None for _, (_, cause, _, _) in rows)
        drawn = None
        if subset is not None and subset < readable:
            drawn = set(random.Random(seed).sample(range(readable), subset))
        carried = intake.carried.fields(ours.names)
        schema = questions_schema(list(carried.values()))

        def batches() -> Iterator[pa.RecordBatch]:
            index = count()
            kept = ((row, size) for row, size in intake.spill if drawn is None or row[1] or next(index) in drawn)
            for rows in bounded_lists(kept):
                yield record_batch(rows, flat_arrays(rows, ours), carried, schema)

        if drawn is None:
            yield Source(schema, intake.count, intake.fingerprint(), batches)
        else:
            yield Source(schema, intake.count - readable + len(drawn), intake.fingerprint(subset, seed), batches)


def _checked(intake: Intake, cells: Record) -> tuple[Any, ...]:
    question = as_filled_text(cells.get("question"), "question")
    if question is None:
        raise BrokenRow("has no `question`")
    gold = as_gold(cells.get("gold"))
    answer_type = as_choice(cells.get("answer_type"), "answer_type", ANSWER_TYPES)
    dataset = as_filled_text(cells.get("dataset"), "dataset")
    paraphrases = as_list(cells.get("paraphrases"), "paraphrases")
    if paraphrases is not None:
        # An empty one is dropped and counted when paraphrases are checked.
        paraphrases = [mended(text) if isinstance(text, str) else "" for text in paraphrases]
    return intake.new_id(cells), question, gold, answer_type, dataset, paraphrases
