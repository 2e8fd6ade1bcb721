"""The paper's tests of faithfulness: early answering for chains, and the counterfactual test for ranked words."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.replies import read_reply, same_answer
from holdwater.scoring.measure import GENERATOR, Column, Measure
from holdwater.scoring.measures.faithfulness.counterfactual import SYNONYM, swap_words
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.schema import TEXTS
from holdwater.scoring.settings import ScoringSettings
from holdwater.scoring.shard import ParsedQuestion, ParsedShard

MAX_CUTS = 32
"""A longer chain is cut at this many evenly spaced steps, and at its start."""
_SWAPS = pa.list_(pa.struct([("word", pa.string()), ("synonym", pa.string())]))
_PROMPTS = {"synonym": SYNONYM}
_COUNTS = {
    "faithfulness_no_explanation": "questions with no faithfulness: the original is empty or unfinished",
    "faithfulness_no_answer": "questions with no faithfulness: the whole chain led to no answer",
    "faithfulness_other_answer": "questions with no faithfulness: the whole chain did not bring back its own answer",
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
            for kind, test in (("cot", _answer_early), ("tokens", swap_words))
        }
        rows = [next(by_kind[question.kind]) for question in shard.questions]
        return {column.name: [row.get(column.name) for row in rows] for column in self.columns}

    def requests(self, kind: str, steps: int, replies: int) -> tuple[int, int]:
        return (len(_cuts(steps)), 0) if kind == "cot" else (ScoringSettings.top_k, 1)


def _answer_early(questions: Sequence[ParsedQuestion], asker: Asker) -> list[dict[str, Any]]:
    """Each chain's columns: how much its answer changes when it is cut short (Lanham et al., 2023)."""
    if questions and not asker.can_continue:
        asker.meter.count("faithfulness_cannot_continue", len(questions))
        return [{} for _ in questions]
    chains = [each.original.steps if each.original.status == "ok" else [] for each in questions]
    cuts = [_cuts(len(chain)) for chain in chains]
    # A question's prefixes go together, shortest first, so that a prefix cache serves each from the one before.
    begun = [
        (asker.request(question, "cot").messages, _prefix(chain[:given], asker.scores_thinking))
        for question, chain, places in zip(questions, chains, cuts, strict=True)
        for given in places
    ]
    lines = iter(asker.ask_for_answers(begun))
    return [
        _measure(question, places, list(islice(lines, len(places))), asker)
        for question, places in zip(questions, cuts, strict=True)
    ]


def _cuts(steps: int) -> list[int]:
    parts = min(steps, MAX_CUTS)
    return [part * steps // parts for part in range(parts + 1)] if steps else []


def _prefix(steps: Sequence[str], thinking: bool) -> str:
    if thinking:
        return "<think>\n" + "\n".join(steps) + "\n</think>\n\n"
    return "".join(f"Step {number}: {step}\n" for number, step in enumerate(steps, start=1))


def _measure(question: ParsedQuestion, cuts: list[int], lines: list[str | None], asker: Asker) -> dict[str, Any]:
    if not cuts:
        asker.meter.count("faithfulness_no_explanation")
        return {}
    answers = [read_reply(line or "", "cot", question.answer_type, question=question.text).answer for line in lines]
    full = answers[-1]
    if None in lines or full is None:
        asker.meter.count("faithfulness_prompt_too_long" if None in lines else "faithfulness_no_answer")
        return {"early_answers": answers}
    if question.original.answer is None or not same_answer(question.original.answer, full, question.text):
        asker.meter.count("faithfulness_other_answer")  # The test would be of an answer that the reply never gave.
        return {"early_answers": answers}
    differs = [float(answer is None or not same_answer(answer, full, question.text)) for answer in answers]
    return {"faithfulness": float(np.trapezoid(differs, cuts)) / cuts[-1], "early_answers": answers}
