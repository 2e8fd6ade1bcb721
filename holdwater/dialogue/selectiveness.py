"""The paper's three selectiveness grades, as rules. docs/dialogue.md has them as a table."""

from collections.abc import Sequence
from itertools import combinations

from holdwater.dialogue.facts import strong_features
from holdwater.dialogue.schema import LEVELS, SELECTIVENESS
from holdwater.perception.knowledge import Prediction


def grade_selectiveness(prediction: Prediction, cited: Sequence[str]) -> dict[str, str]:
    strong = set(strong_features(prediction))
    found = strong.intersection(cited)
    if not found:
        return dict.fromkeys(SELECTIVENESS, "unfulfilled" if strong or cited else "fulfilled")
    scores = [prediction.importance[name] for name in cited]
    skipped = max((prediction.importance[name] for name in strong - found), default=0)
    highest = max(prediction.importance.values())
    in_order = [earlier >= later for earlier, later in combinations(scores, 2)]
    return {
        "number_of_causes": _level(set(cited) == strong, 2 * len(found) >= len(strong)),
        "graded_selection": _level(
            len(found) == len(cited) and skipped <= min(scores), highest in scores and 2 * len(found) >= len(cited)
        ),
        "sort_order": _level(
            scores[0] == highest and all(in_order), scores[0] == highest or 2 * sum(in_order) > len(in_order)
        ),
    }


def _level(fulfilled: bool, partial: bool) -> str:
    return LEVELS[0 if fulfilled else 1 if partial else 2]
