"""Retrieval: the few rows of a knowledge table that a question needs, and their wording in a prompt."""

import math
from dataclasses import dataclass

from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.tokens import spoken
from holdwater.perception.knowledge import WEAK_UP_TO, KnowledgeTable, Prediction

_MOST_FEATURES = 10
_MOST_NAMED = 12


@dataclass(frozen=True)
class Facts:
    """Its size does not grow with the table's."""

    labels: tuple[Prediction, ...] = ()
    """Those whose probability is given, by rank."""
    importance: tuple[tuple[Prediction, tuple[str, ...]], ...] = ()
    removals: tuple[tuple[Prediction, str], ...] = ()


def by_importance(prediction: Prediction) -> list[str]:
    """The effect settles ties, as it is finer than the score."""
    return sorted(prediction.importance, key=lambda name: (-prediction.importance[name], -prediction.effect(name)))


def strong_features(prediction: Prediction) -> list[str]:
    return [name for name in by_importance(prediction) if prediction.importance[name] > WEAK_UP_TO]


def retrieve(table: KnowledgeTable, asked: Asked) -> Facts:
    top = table.predictions[0]
    named = tuple(each for each in table.predictions if each.label in asked.labels)
    features = asked.features[:_MOST_NAMED]
    if asked.turn == "closing":
        return Facts()
    if asked.turn == "out_of_scope":
        return Facts((top,))
    if asked.turn == "alternatives":
        return Facts(table.predictions)
    if asked.turn == "contrast":
        pair = named if len(named) > 1 else (top, *([each for each in named if each != top] or table.predictions[1:2]))
        return Facts(pair, tuple((each, features or _leading(each, 3)) for each in pair))
    subjects = named or (top,)
    shown = tuple(each for each in table.predictions if each in (top, *named) or not (named and features))
    if features:
        removals = tuple((each, name) for each in subjects for name in features)
        return Facts(shown[:1] if not named else shown, tuple((each, features) for each in subjects), removals)
    leading = tuple((each, _leading(each, _MOST_FEATURES)) for each in subjects)
    return Facts(shown, leading, tuple((each, name) for each, names in leading for name in names[:1]))


def _leading(prediction: Prediction, count: int) -> tuple[str, ...]:
    return tuple(strong_features(prediction)[:count])


def percent(probability: float) -> str:
    """Whole, as the CSV has it, unless that would round a small figure to nothing."""
    if 0 < probability < 0.01:
        return f"{round(100 * probability, 2):g}%"
    return f"{math.floor(round(100 * probability, 9) + 0.5)}%"


def movement(prediction: Prediction, feature: str) -> str:
    """What the probability does without the feature, such as "falls to 17%"."""
    after = percent(prediction.probability_without[feature])
    if after == percent(prediction.probability):
        return f"stays at {after}"
    return f"{'falls' if prediction.effect(feature) > 0 else 'rises'} to {after}"


def write_facts(table: KnowledgeTable, asked: Asked) -> str:
    """In the form of the system prompt's example."""
    facts, top = retrieve(table, asked), table.predictions[0]
    lines = []
    if facts.labels:
        others = [f"{spoken(each.label)}, {percent(each.probability)}" for each in facts.labels if each != top]
        alternatives = f" Alternatives: {'; '.join(others)}." if others else ""
        lines.append(f"Prediction: {spoken(top.label)}, {percent(top.probability)}.{alternatives}")
    for each, names in facts.importance:
        scores = ", ".join(f"{spoken(name)} {each.importance[name]}" for name in names)
        lines.append(f"Importance for {spoken(each.label)} (0-10): {scores or 'no feature stands out'}.")
    lines += [f"Without {spoken(name)}: {spoken(each.label)} {movement(each, name)}." for each, name in facts.removals]
    if asked.foreign and asked.turn != "closing":
        lines.append(f"Not in the table: {', '.join(asked.foreign[:_MOST_NAMED])}.")
    return "\n".join(lines)
