"""Grades one answer on every measure."""

from typing import Any

from holdwater.perception.dialogue.grounding import Checker
from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.selectiveness import grade_selectiveness
from holdwater.perception.dialogue.style import measure_style


def grade_answer(checker: Checker, asked: Asked, answer: str, position: int) -> dict[str, Any]:
    """The measured columns of a `grades` row. Those that don't apply are left out."""
    verdict = checker.check(asked, answer)
    phase = "closing" if asked.turn == "closing" else "clarification" if position else "opening"
    grade = measure_style(answer, phase, checker.terms) | {
        "image": checker.table.image,
        "turn": asked.turn,
        "phase": phase,
        "grounded": verdict.grounded,
        "problems": [problem._asdict() for problem in verdict.problems],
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
