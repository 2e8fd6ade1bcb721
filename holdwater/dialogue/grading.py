"""Grades one answer on every measure."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any

from holdwater.dialogue.facts import strong_features
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.grounding.findings import Problem
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.schema import LEVELS, SELECTIVENESS, WORD_LIMIT
from holdwater.dialogue.terms import Terms, terms_pattern
from holdwater.perception.knowledge import Prediction

_LONGEST_FOR_VADER = 20_000  # its time grows with the square of the length


def grade_answer(
    checker: Checker, asked: Asked, answer: str, position: int, last: tuple[Asked, str] | None = None
) -> dict[str, Any]:
    """The measured columns of a `grades` row. Those that don't apply are left out. `last` came just before."""
    verdict = checker.check(asked, answer)
    problems = list(verdict.problems)
    is_new_question = last and last[0] != asked and asked.turn not in ("closing", "out_of_scope")
    if last and is_new_question and re.findall(r"\w+", answer.lower()) == re.findall(r"\w+", last[1].lower()) != []:
        problems.append(Problem("repeated_answer", "the answer only repeats the last one", 0, len(answer)))
    phase = "closing" if asked.turn == "closing" else "clarification" if position else "opening"
    grade = measure_style(answer, phase, checker.terms) | {
        "image": checker.table.image,
        "turn": asked.turn,
        "phase": phase,
        "grounded": not problems,
        "problems": [problem._asdict() for problem in problems],
        "claims": verdict.claims,
        "cells": [cell._asdict() for cell in verdict.cells],
    }
    top, *alternatives = checker.table.predictions
    if position == 0 and asked.turn == "why" and alternatives:
        grade["names_alternative"] = bool(set(verdict.labels) - {top.label, *asked.labels})
    if asked.turn == "why":
        subject = next(each for each in checker.table.predictions if each.label == checker.subject(asked))
        grade |= grade_selectiveness(subject, verdict.causes)
        grade |= {"causes": list(verdict.causes), "causes_cited": len(verdict.causes)}
    return grade


def grade_selectiveness(prediction: Prediction, cited: Sequence[str]) -> dict[str, str]:
    """The paper's three grades, as rules."""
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


def measure_style(answer: str, phase: str, terms: Terms) -> dict[str, Any]:
    words = sum(any(map(str.isalnum, word)) for word in answer.split())
    if not words:
        return {"words": 0, "over_limit": False}
    lists = {"social_cues": getattr(terms, phase), "pronouns": terms.pronouns, "jargon": terms.jargon}
    lists |= {"causal_terms": terms.causal, "contrastive_terms": terms.contrastive}
    tone = _vader().polarity_scores(answer) if len(answer) <= _LONGEST_FOR_VADER else {}
    return {name: len(terms_pattern(listed).findall(answer)) / words for name, listed in lists.items()} | {
        "words": words,
        "over_limit": words > WORD_LIMIT,
        "sentiment": tone.get("compound"),
        **{f"sentiment_{name}": tone.get(name[:3]) for name in ("positive", "neutral", "negative")},
    }


@cache
def _vader() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()
