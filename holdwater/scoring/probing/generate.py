"""A shard of questions goes in, and the replies that scoring reads come out. Each stage is one call to the engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.engine.generation import Engine
from holdwater.meter import Meter
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.probing.counterfactual import swap_words
from holdwater.scoring.probing.early_answers import answer_early
from holdwater.scoring.probing.explanations import force_answers, plan_explanations, write_explanations
from holdwater.scoring.probing.paraphrases import gather_paraphrases
from holdwater.scoring.probing.question import Explanation, Question
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.replies import read_gold
from holdwater.scoring.schema import FAITHFULNESS_FIELDS, questions_schema, replies_schema


def generated_schema(questions: pa.Schema) -> pa.Schema:
    ours = set(questions_schema().names)
    carried = [field for field in questions if field.name not in ours]
    return replies_schema([*FAITHFULNESS_FIELDS, pa.field("dataset", pa.string()), *carried])


def generate_replies(questions: pa.Table, engine: Engine, settings: ProbeSettings, meter: Meter) -> pa.Table:
    """A row for each question and kind, in the questions' order."""
    asker = Asker(engine, settings, meter)
    asked = [_question(row) for row in questions.select(questions_schema().names).to_pylist()]
    paraphrases = gather_paraphrases(asked, asker)
    rows = [
        plan_explanations(question, kind, wordings, asker)
        for question, wordings in zip(asked, paraphrases, strict=True)
        for kind in settings.kind
    ]
    explanations = [explanation for row in rows for explanation in row]
    write_explanations(explanations, asker)
    force_answers(explanations, asker)
    evidence = _test_faithfulness([row[0] for row in rows], asker)
    return _tabulate(questions, rows, evidence, len(settings.kind))


def _question(row: dict[str, Any]) -> Question:
    answer_type = row["answer_type"]
    if answer_type is None and row["gold"] is not None:
        answer_type = read_gold(row["gold"]).answer_type
    return Question(row["id"], row["question"], row["dataset"], answer_type, row["paraphrases"])


def _test_faithfulness(originals: Sequence[Explanation], asker: Asker) -> list[dict[str, Any]]:
    evidence: list[dict[str, Any]] = [{} for _ in originals]
    if asker.settings.faithfulness:
        kinds = asker.settings.kind
        for first, kind in enumerate(kinds):
            test = answer_early if kind == "cot" else swap_words
            evidence[first :: len(kinds)] = test(originals[first :: len(kinds)], asker)
    return evidence


def _tabulate(
    questions: pa.Table, rows: list[list[Explanation]], evidence: list[dict[str, Any]], kinds: int
) -> pa.Table:
    stored = ("role", "text", "paraphrase", "finish_reason", "answer_forced")
    made = {
        "kind": [row[0].kind for row in rows],
        "replies": [[{name: getattr(each, name) for name in stored} for each in row] for row in rows],
        **{field.name: [columns.get(field.name) for columns in evidence] for field in FAITHFULNESS_FIELDS},
    }
    given = questions.take(np.repeat(np.arange(len(questions)), kinds))
    schema = generated_schema(questions.schema)
    return pa.table(
        [pa.array(made[field.name], field.type) if field.name in made else given[field.name] for field in schema],
        schema=schema,
    )
