"""How a feature weighs on a label, and how that is put. Importance (Eq. 1) has no sign, so this rests on effects."""

from holdwater.perception.knowledge import WEAK_UP_TO, KnowledgeTable, Prediction, rounded


def by_importance(prediction: Prediction) -> list[str]:
    """The effect settles ties, as it is finer than the score."""
    return sorted(prediction.importance, key=lambda name: (-prediction.importance[name], -prediction.effect(name)))


def by_size(prediction: Prediction) -> list[str]:
    """The largest effect first, whichever its sign."""
    return sorted(prediction.importance, key=lambda name: -size(prediction, name))


def strong_features(prediction: Prediction) -> list[str]:
    return [name for name in by_importance(prediction) if prediction.importance[name] > WEAK_UP_TO]


def size(prediction: Prediction, feature: str) -> float:
    return round(abs(prediction.effect(feature)), 9)


def weights(prediction: Prediction, sense: str) -> dict[str, float]:
    """By the table's `score`, by `support` or `opposition`, or else by the size of the effect."""
    sign, scores = {"support": 1, "opposition": -1}.get(sense), prediction.importance
    effects = {name: sign * round(prediction.effect(name), 9) if sign else size(prediction, name) for name in scores}
    return dict(scores) if sense == "score" else effects


def chances(table: KnowledgeTable, gone: str | None = None) -> dict[str, float]:
    return {each.label: each.probability_without[gone] if gone else each.probability for each in table.predictions}


def is_small(prediction: Prediction, feature: str) -> bool:
    return size(prediction, feature) <= max(prediction.probability / 10, min(0.035, prediction.probability / 4))


def is_large(prediction: Prediction, feature: str) -> bool:
    bar = min(size(prediction, by_size(prediction)[0]) / 2, prediction.probability / 4)
    return size(prediction, feature) >= bar and not is_small(prediction, feature)


def leader(table: KnowledgeTable, gone: str) -> Prediction:
    return max(table.predictions, key=lambda each: each.probability_without[gone])


def percent(probability: float) -> str:
    """Whole, as the CSV has it, unless that would round a small figure to nothing."""
    if 0 < probability < 0.01:
        return f"{round(100 * probability, 2):g}%"
    return f"{rounded(100 * probability)}%"


def points(one: float, other: float) -> float:
    """Between the two figures as they are shown."""
    gap = abs(float(percent(one)[:-1]) - float(percent(other)[:-1]))
    return round(gap, 2 if gap < 10 else 0)


def movement(prediction: Prediction, feature: str, with_start: bool = False) -> str:
    """What the probability does without the feature, such as "falls to 17%"."""
    start, end = percent(prediction.probability), percent(prediction.probability_without[feature])
    way = "falls" if prediction.effect(feature) > 0 else "rises"
    return f"stays at {end}" if start == end else f"{way}{f' from {start}' * with_start} to {end}"
