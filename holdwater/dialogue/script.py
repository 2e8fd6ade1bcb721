"""Holds the scripted dialogue for many scenes at once, a turn at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from holdwater.dialogue.compose import compose
from holdwater.dialogue.conversation import Exchange, Turn, ask
from holdwater.dialogue.facts import by_importance, movement, percent, strong_features
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.settings import PromptSettings, SampleSettings
from holdwater.dialogue.tokens import spoken
from holdwater.engine.generation import Engine
from holdwater.meter import Meter
from holdwater.perception.knowledge import KnowledgeTable
from holdwater.scoring.probing.question import Question

SPOKEN = pa.schema(  # `scene` is its place in the shard
    {"scene": "int32", "position": "int32", "is_sample": "bool", "answer": "string", "finish_reason": "string"}
)
_TURNS = ("why", "alternatives", "contrast", "out_of_scope", "what_if", "against", "largest_effect", "trust", "closing")


def script(table: KnowledgeTable) -> list[tuple[str, Asked]]:
    """Less the turns that need an alternative or a feature, where the table has none."""
    top, *others = table.predictions
    label = spoken(top.label)
    questions = {
        "why": (f"The display shows '{label}'. Why that prediction?", Asked("why", labels=(top.label,))),
        "out_of_scope": ("What time of day was this?", Asked("out_of_scope")),
        "trust": ("Should I trust it?", Asked("trust", topics=frozenset({"trust"}))),
        "closing": ("Ok, thanks!", Asked("closing")),
    }
    for second in others[:1]:
        questions["alternatives"] = ("What else could it be?", Asked("alternatives"))
        both = Asked("contrast", labels=(top.label, second.label))
        questions["contrast"] = (f"How do '{label}' and '{spoken(second.label)}' differ in their features?", both)
    for feature in by_importance(top)[:1]:
        questions["out_of_scope"] = (f"How far away is the {spoken(feature)}?", Asked("out_of_scope", (feature,)))
        questions["what_if"] = (f"What if the {spoken(feature)} were gone?", Asked("what_if", (feature,), removes=True))
        questions["against"] = ("What speaks against it?", Asked("against", topics=frozenset({"against"})))
        questions["largest_effect"] = ("What changes it most?", Asked("largest_effect", topics=frozenset({"largest"})))
    return [questions[turn] for turn in _TURNS if turn in questions]


def write_facts(table: KnowledgeTable, asked: Asked) -> str:
    """A scripted question's rows, in the form of the system prompt's example where that has one for them."""
    if asked.turn in ("against", "largest_effect", "trust"):
        return " ".join(compose(table, asked))
    shown = table.predictions[: {"contrast": 2, "out_of_scope": 1, "what_if": 1}.get(asked.turn)]
    top, others = shown[0], "; ".join(f"{spoken(each.label)}, {percent(each.probability)}" for each in shown[1:])
    alternatives = f" Alternatives: {others}." if others else ""
    lines = [f"Prediction: {spoken(top.label)}, {percent(top.probability)}.{alternatives}"]
    for each in {"contrast": shown, "why": [top], "what_if": [top]}.get(asked.turn, ()):
        strong = [name for name in strong_features(each) if name in each.standouts]
        names = asked.features or strong[: 3 if asked.turn == "contrast" else 10]
        scores = ", ".join(f"{spoken(name)} {each.importance[name]}" for name in names)
        lines.append(f"Importance for {spoken(each.label)} (0-10): {scores or 'no feature stands out'}.")
        if names and asked.turn != "contrast":
            lines.append(f"Without {spoken(names[0])}: {spoken(each.label)} {movement(each, names[0])}.")
    return "" if asked.turn == "closing" else "\n".join(lines)


def hold_dialogues(
    tables: Sequence[KnowledgeTable], engine: Engine, prompt: PromptSettings, sampling: SampleSettings, meter: Meter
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
                    own_seed = Question(table.image, question, None, None, None).seed(sampling.seed, "why", sample)
                    batch.append((scene, replace(turn, temperature=sampling.temperature, seed=own_seed)))
        for (scene, turn), reply in zip(batch, ask(engine, [turn for _, turn in batch], meter), strict=True):
            is_sample = turn.temperature > 0
            rows.append(dict(zip(SPOKEN.names, (scene, position, is_sample, *reply[:2]), strict=True)))
            if not is_sample and reply.finish_reason != "failed":
                histories[scene] = (*turn.history[reply.forgotten :], Exchange(turn.question, reply.text))
                meter.count("histories_shortened", reply.forgotten > 0)
    return pa.Table.from_pylist(sorted(rows, key=lambda row: row["scene"]), SPOKEN)
