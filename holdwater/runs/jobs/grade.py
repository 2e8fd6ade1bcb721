"""`grade`: saved answers and their knowledge tables in, grades out."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from holdwater.dialogue.grading import grade_answer
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.schema import GRADES, TURNS
from holdwater.dialogue.settings import terms_binding
from holdwater.dialogue.terms import Terms
from holdwater.inputs import Source
from holdwater.runs.job import Job, Work
from holdwater.runs.jobs.scene_source import Scenes, decode, encode
from holdwater.scoring.schema import renamed_apart

REQUIRED, OPTIONAL = ("question", "answer"), ("turn", "dialogue", "image")
# What a row takes from the rows before it, which may lie in another shard.
_EARLIER = pa.struct([(name, pa.string()) for name in (*REQUIRED, "turn")])
_CONTEXT = pa.field("context", pa.struct([("table", pa.string()), ("position", pa.int32()), ("earlier", _EARLIER)]))


def in_context(rows: Source, scenes: Scenes, is_picked: bool) -> Source:
    own = len(REQUIRED) + len(OPTIONAL)
    fields = [*list(rows.schema)[:own], *renamed_apart(list(rows.schema)[own:], [*GRADES.names, "context"])]
    names = [field.name for field in fields]

    def batches() -> Iterator[pa.RecordBatch]:
        tables = {table.image: encode(table) for table in scenes}
        positions: Counter[tuple[str | None, str]] = Counter()
        latest: dict[tuple[str | None, str], dict[str, Any]] = {}
        for batch in rows.batches():
            contexts, causes = [], []
            for row in batch.select([*OPTIONAL, *REQUIRED, "cause"]).to_pylist():
                image = next(iter(tables)) if len(tables) == 1 else row["image"] or row["dialogue"]
                key = row["dialogue"], image
                contexts.append({"table": tables.get(image), "position": positions[key], "earlier": latest.get(key)})
                cause = row["cause"]
                if is_picked and row["image"] and image not in (row["image"], Path(row["image"]).stem):
                    cause = f"is about {row['image']!r:.60}, and --image picks {image!r:.60}"
                causes.append(cause or _fault(row["turn"], image, tables))
                if not cause:
                    positions[key] += 1
                    latest[key] = {name: row[name] for name in _EARLIER.names}
            arrays = [
                *batch.columns[:-2],
                pa.array(contexts, _CONTEXT.type),
                batch["place"],
                pa.array(causes, pa.string()),
            ]
            yield pa.record_batch(arrays, names=[*names, "context", "place", "cause"])

    fingerprint = hashlib.sha256((rows.fingerprint + scenes.fingerprint).encode()).hexdigest()
    return Source(pa.schema([*fields, _CONTEXT]), rows.rows, fingerprint, batches)


def _fault(turn: str | None, image: str | None, tables: Mapping[str, str]) -> str | None:
    if turn and turn not in TURNS:
        return f"has the `turn` {turn!r:.40}, which is not one of {', '.join(TURNS)}"
    if not image:
        return "has no `image` or `dialogue` to say which table it is about"
    return None if image in tables else f"is about {image!r:.60}, and --table has no such scene"


class GradeJob(Job):
    name = "grade"

    def __init__(self, rows: pa.Schema, terms: Terms) -> None:
        self._carried = [field for field in rows if field.name not in (*GRADES.names, "context")]
        self.schemas = {"grades": pa.schema([*GRADES, *self._carried])}
        self.settings: dict[str, Any] = terms_binding(terms)
        self.models: dict[str, dict[str, str | None]] = {}
        self._terms = terms

    def process(self, work: Work) -> dict[str, pa.Table]:
        checkers: dict[str, Checker] = {}
        rows = []
        with work.meter.stage("grade"):
            for row in work.rows.select([*REQUIRED, *OPTIONAL, "context"]).to_pylist():
                table, position, earlier = row["context"].values()
                checker = checkers.get(table) or checkers.setdefault(table, Checker(decode(table), self._terms))
                last = earlier and (checker.read_question(earlier["question"], earlier["turn"]), earlier["answer"])
                asked = checker.read_question(row["question"], row["turn"], last and last[0])
                rows.append(row | grade_answer(checker, asked, row["answer"], position, last) | {"position": position})
                work.meter.count("dialogues", position == 0)
        work.meter.count("answers", len(rows))
        grades = pa.Table.from_pylist(rows, GRADES)
        for field in self._carried:
            grades = grades.append_column(field, work.rows[field.name])
        return {"grades": grades}
