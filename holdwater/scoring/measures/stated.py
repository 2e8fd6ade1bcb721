"""The confidence that the model itself claims."""

import math
from typing import Any

import pyarrow as pa

from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.shard import ParsedQuestion, ParsedShard


class Stated(Measure):
    name = "stated"
    columns = (
        Column("verbalized_confidence", pa.float64(), "stated confidence", "the confidence that the model claims"),
        Column("verbalized_steps", pa.float64(), "stated step confidence", "the product of its claims for each step"),
    )

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        return {
            "verbalized_confidence": [question.original.verbalized_confidence for question in shard.questions],
            "verbalized_steps": [_product(question) for question in shard.questions],
        }


def _product(question: ParsedQuestion) -> float | None:
    stated = [confidence for confidence in question.original.step_confidences if confidence is not None]
    return math.prod(stated) if stated and question.kind == "cot" else None
