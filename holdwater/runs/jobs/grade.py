"""`grade`: saved answers and their knowledge tables in, grades out."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from holdwater.perception.dialogue.grading import grade_answer
from holdwater.perception.dialogue.grounding import Checker
from holdwater.perception.dialogue.schema import GRADES, TURNS
from holdwater.perception.dialogue.settings import ImageSettings, TermSettings
from holdwater.runs.execute import execute
from holdwater.runs.inputs import open_rows
from holdwater.runs.job import Prepare, Work
from holdwater.runs.jobs.scene_source import Scenes, decode, encode, open_scenes
from holdwater.runs.result import Run
from holdwater.runs.settings import FilePath, RunSettings, sort_options
from holdwater.runs.source import Source
from holdwater.runs.stored_replies import require_apart

_REQUIRED, _OPTIONAL = ("question", "answer"), ("turn", "dialogue", "image")
# What a row takes from the rows before it, which may lie in another shard.
_CONTEXT = pa.field("context", pa.struct([("table", pa.string()), ("position", pa.int32()), ("earlier", pa.string())]))


@dataclass(frozen=True)
class ColumnSettings:
    column: Mapping[str, str] | None = None


GRADE_SETTINGS = (ImageSettings, TermSettings, ColumnSettings, RunSettings)


def grade(dialogue: Any, table: Any, output: FilePath | None = None, **options: Any) -> Run:
    """Grades saved answers against their knowledge table.

    `dialogue` has rows of `question` and `answer`, in any form that `score` takes. `table` is a knowledge CSV, a folder
    of those, or a scene run. The keywords are the flags of `holdwater grade`.
    """
    chosen, terms, columns, running = sort_options(options, *GRADE_SETTINGS)
    require_apart(table, output)
    scenes = open_scenes(table, chosen.image)
    with open_rows(dialogue, required=_REQUIRED, optional=_OPTIONAL, column=columns.column, output=output) as rows:
        source = _in_context(rows, scenes, is_picked=chosen.image is not None)
        return execute(GradeJob(source.schema, terms), source, output, running, device="cpu")


def _in_context(rows: Source, scenes: Scenes, is_picked: bool) -> Source:
    own = len(_REQUIRED) + len(_OPTIONAL)
    names = [*rows.schema.names[:own], *_carried_names(rows.schema.names[own:])]
    fields = [field.with_name(name) for field, name in zip(rows.schema, names, strict=True)]

    def batches() -> Iterator[pa.RecordBatch]:
        tables = {table.image: encode(table) for table in scenes}
        positions: Counter[tuple[str | None, str]] = Counter()
        questions: dict[tuple[str | None, str], str] = {}
        for batch in rows.batches():
            contexts, causes = [], []
            for row in batch.select([*_OPTIONAL, "question", "cause"]).to_pylist():
                image = next(iter(tables)) if len(tables) == 1 else row["image"] or row["dialogue"]
                key = row["dialogue"], image
                contexts.append({"table": tables.get(image), "position": positions[key], "earlier": questions.get(key)})
                cause = row["cause"]
                if is_picked and row["image"] and image not in (row["image"], Path(row["image"]).stem):
                    cause = f"is about {row['image']!r:.60}, and --image picks {image!r:.60}"
                causes.append(cause or _fault(row["turn"], image, tables))
                if not cause:
                    positions[key] += 1
                    questions[key] = row["question"]
            arrays = [
                *batch.columns[:-2],
                pa.array(contexts, _CONTEXT.type),
                batch["place"],
                pa.array(causes, pa.string()),
            ]
            yield pa.record_batch(arrays, names=[*names, "context", "place", "cause"])

    fingerprint = hashlib.sha256((rows.fingerprint + scenes.fingerprint).encode()).hexdigest()
    return Source(pa.schema([*fields, _CONTEXT]), rows.rows, fingerprint, batches)


def _carried_names(theirs: list[str]) -> list[str]:
    taken, names = {*GRADES.names, "context"}, []
    for name in theirs:
        while name.lower() in taken:
            name = "input_" + name
        taken.add(name.lower())
        names.append(name)
    return names


def _fault(turn: str | None, image: str | None, tables: Mapping[str, str]) -> str | None:
    if turn and turn not in TURNS:
        return f"has the `turn` {turn!r:.40}, which is not one of {', '.join(TURNS)}"
    if not image:
        return "has no `image` or `dialogue` to say which table it is about"
    return None if image in tables else f"is about {image!r:.60}, and --table has no such scene"


class GradeJob:
    name = "grade"
    prepare: Prepare | None = None

    def __init__(self, rows: pa.Schema, terms: TermSettings) -> None:
        self._carried = [field for field in rows if field.name not in (*GRADES.names, "context")]
        self.schemas = {"grades": pa.schema([*GRADES, *self._carried])}
        self.settings: dict[str, Any] = terms.binding()
        self.models: dict[str, dict[str, str | None]] = {}
        self._terms = terms.lists

    def process(self, work: Work) -> dict[str, pa.Table]:
        checkers: dict[str, Checker] = {}
        rows = []
        with work.meter.stage("grade"):
            for row in work.rows.select([*_REQUIRED, *_OPTIONAL, "context"]).to_pylist():
                table, position, earlier = row["context"].values()
                checker = checkers.get(table) or checkers.setdefault(table, Checker(decode(table), self._terms))
                before = checker.read_question(earlier) if earlier else None
                asked = checker.read_question(row["question"], row["turn"], before)
                rows.append(row | grade_answer(checker, asked, row["answer"], position) | {"position": position})
                work.meter.count("dialogues", position == 0)
        work.meter.count("answers", len(rows))
        grades = pa.Table.from_pylist(rows, GRADES)
        for field in self._carried:
            grades = grades.append_column(field, work.rows[field.name])
        return {"grades": grades}
