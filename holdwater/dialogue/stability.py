"""Joins the two papers: how stable a scene's "why" answer is, and how its causes rank against the true order."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.questions import Asked
from holdwater.perception.knowledge import Prediction
from holdwater.replies import split_sentences


def as_chains(image: str, answers: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A row for CoTA, whose steps are the sentences of the answer and of its samples."""
    replies = [
        {"role": "sample" if each["is_sample"] else "original", "finish_reason": each["finish_reason"]}
        | {"steps": split_sentences(each["answer"])}
        for each in answers
    ]
    return {"id": image, "kind": "cot", "replies": replies}


def against_truth(checker: Checker, asked: Asked, answer: str, samples: list[str], k: int) -> dict[str, Any]:
    top = checker.table.predictions[0]
    own, *others = (checker.check(asked, text) for text in (answer, *samples))
    row = {
        "image": checker.table.image,
        "cited_features": list(own.causes),
        "true_features": _true_order(top, own.causes)[:k],
        "samples_grounded": fmean(each.grounded for each in others),
        "samples": samples,
    }
    if not top.importance:
        return row
    rank, overlap = _compare(top, own.causes, k)
    ranks = [_compare(top, each.causes, k)[0] for each in others]
    return row | {"token_rank": rank, "token_agreement": overlap, "samples_token_rank": fmean(ranks)}


def _true_order(prediction: Prediction, cited: Sequence[str]) -> list[str]:
    """Features of equal importance may be cited in either order."""
    places = {name: place for place, name in enumerate(cited)}
    scores = prediction.importance
    return sorted(scores, key=lambda name: (-scores[name], places.get(name, len(places)), -prediction.effect(name)))


def _compare(prediction: Prediction, cited: Sequence[str], k: int) -> tuple[float, float]:
    from holdwater.kernels.token_rank import compare_rankings  # it imports Numba, which `import holdwater` must not

    truth = _true_order(prediction, cited)
    words = np.array([*range(len(truth)), *map(truth.index, cited)], np.int32)
    rank, overlap = compare_rankings(words, np.array([0, len(truth), len(words)]), np.array([0]), np.array([1]), k)
    return float(rank[0]), float(overlap[0])
