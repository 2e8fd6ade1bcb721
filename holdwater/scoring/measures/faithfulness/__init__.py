"""The paper's tests of faithfulness: early answering for chains, and the counterfactual test for ranked words."""

from typing import Any

import pyarrow as pa

from holdwater.scoring.measure import GENERATOR, Column, Measure
from holdwater.scoring.measures.faithfulness.counterfactual import SYNONYM, swap_words
from holdwater.scoring.measures.faithfulness.early_answers import answer_early
from holdwater.scoring.schema import TEXTS
from holdwater.scoring.shard import ParsedShard

_SWAPS = pa.list_(pa.struct([("word", pa.string()), ("synonym", pa.string())]))
_PROMPTS = {"synonym": SYNONYM}
_COUNTS = {
    "faithfulness_no_explanation": "questions with no faithfulness: the original is empty or unfinished",
    "faithfulness_no_answer": "questions with no faithfulness: the whole chain led to no answer",
    "faithfulness_no_synonym": "questions with no faithfulness: no top word could be replaced",
    "faithfulness_no_new_words": "questions with no faithfulness: the second reply ranked no words",
    "faithfulness_prompt_too_long": "questions with no faithfulness: a prompt did not fit the window",
    "faithfulness_cannot_continue": "questions with no faithfulness: the server can't continue a started reply",
}


class Faithfulness(Measure):
    name = "faithfulness"
    needs = (GENERATOR,)
    options = ("top_k",)
    prompts = _PROMPTS
    columns = (
        Column(name, pa.float64(), name, "how far the answer depends on the chain, or the words follow synonyms"),
        Column("early_answers", TEXTS, "early answers", "the answer after each part of the chain"),
        Column("replacements", _SWAPS, "replacements", "the words that were swapped for synonyms"),
        Column("counterfactual_words", TEXTS, "counterfactual words", "the ranking after the swap"),
    )
    counts = _COUNTS

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        assert shard.asker
        by_kind = {
            kind: iter(test([question for question in shard.questions if question.kind == kind], shard.asker))
            for kind, test in (("cot", answer_early), ("tokens", swap_words))
        }
        rows = [next(by_kind[question.kind]) for question in shard.questions]
        return {column.name: [row.get(column.name) for row in rows] for column in self.columns}
