"""Holds the scripted dialogue for many scenes at once, a turn at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from holdwater.engine.generation import Engine
from holdwater.meter import Meter
from holdwater.perception.dialogue.facts import by_importance, write_facts
from holdwater.perception.dialogue.prompt import Exchange, Turn, ask
from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.schema import TURNS
from holdwater.perception.dialogue.settings import PromptSettings, SampleSettings
from holdwater.perception.dialogue.tokens import spoken
from holdwater.perception.knowledge import KnowledgeTable
from holdwater.scoring.probing.question import Question

SPOKEN = pa.schema(
    [
        ("scene", pa.int32()),  # its place in the shard
        ("position", pa.int32()),
        ("is_sample", pa.bool_()),
        ("answer", pa.string()),
        ("finish_reason", pa.string()),
    ]
)
_ORDER = (*TURNS[:3], "out_of_scope", "what_if", "closing")


def script(table: KnowledgeTable) -> list[tuple[str, Asked]]:
    """Less the turns that need an alternative or a feature, where the table has none."""
    top, *others = table.predictions
    label = spoken(top.label)
    questions = {
        "why": (f"The display shows '{label}'. Why that prediction?", Asked("why", labels=(top.label,))),
        "out_of_scope": ("What time of day was this?", Asked("out_of_scope")),
        "closing": ("Ok, thanks!", Asked("closing")),
    }
    for second in others[:1]:
        questions["alternatives"] = ("What else could it be?", Asked("alternatives"))
        both = Asked("contrast", labels=(top.label, second.label))
        questions["contrast"] = (f"How do '{label}' and '{spoken(second.label)}' differ in their features?", both)
    for feature in by_importance(top)[:1]:
        questions["out_of_scope"] = (f"How far away is the {spoken(feature)}?", Asked("out_of_scope", (feature,)))
        questions["what_if"] = (f"What if the {spoken(feature)} were gone?", Asked("what_if", (feature,), removes=True))
    return [questions[turn] for turn in _ORDER if turn in questions]


def hold_dialogues(
    tables: Sequence[KnowledgeTable],
    engine: Engine,
    prompt: PromptSettings,
    sampling: SampleSettings,
    seed: int,
    meter: Meter,
) -> pa.Table:
    """The model's own answers, which are also its history. Samples of the first answer ride in the first batch."""
    scripts = [script(table) for table in tables]
    histories: list[tuple[Exchange, ...]] = [()] * len(tables)
    rows: list[dict[str, Any]] = []
    for position in range(max(map(len, scripts), default=0)):
        batch: list[tuple[int, Turn]] = []
        for scene, (table, questions) in enumerate(zip(tables, scripts, strict=True)):
            for question, asked in questions[position : position + 1]:
                turn = Turn(prompt.system, histories[scene], write_facts(table, asked), question, prompt.max_tokens)
                batch.append((scene, turn))
                for sample in range(0 if position else sampling.samples):
                    own_seed = Question(table.image, question, None, None, None).seed(seed, "why", sample)
                    batch.append((scene, replace(turn, temperature=sampling.temperature, seed=own_seed)))
        for (scene, turn), reply in zip(batch, ask(engine, [turn for _, turn in batch], meter), strict=True):
            is_sample = turn.temperature > 0
            rows.append(dict(zip(SPOKEN.names, (scene, position, is_sample, *reply[:2]), strict=True)))
            if not is_sample:
                histories[scene] = (*turn.history[reply.forgotten :], Exchange(turn.question, reply.text))
                meter.count("histories_shortened", reply.forgotten > 0)
    return pa.Table.from_pylist(sorted(rows, key=lambda row: row["scene"]), SPOKEN)
