"""Compares a stated figure with the cells that it may stand for."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from holdwater.perception.dialogue.cues import cue
from holdwater.perception.dialogue.facts import percent
from holdwater.perception.dialogue.findings import Cell, Findings, importance_cell, probability_cell, without_cell
from holdwater.perception.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import Prediction

HEDGES = "about|around|roughly|approximately|nearly|almost|some|close to|near|circa"
FLOORS = "over|above|more than|at least|higher than|exceeds?|between"
CEILINGS = "under|below|less than|at most|lower than"
_HEDGED = cue(rf"(?:{HEDGES}) (?:an? )?$")
_FLOOR = cue(rf"(?:{FLOORS}) $")
_CEILING = cue(rf"(?:{CEILINGS}|between \S+ and) $")
_ROUNDING = 1e-9


class _Reading(NamedTuple):
    value: float
    """In percent, points or importance."""
    says: str
    cells: tuple[Cell, ...]


class Stated(NamedTuple):
    token: Token
    value: float
    """In percent, points or importance."""
    step: float
    before: str

    def matches(self, true: float) -> bool:
        if _CEILING.search(self.before):
            return true <= self.value + _ROUNDING
        if _FLOOR.search(self.before):
            return true >= self.value - _ROUNDING
        off = abs(true - self.value) - _ROUNDING
        is_cut_short = 0 < true - self.value < self.step - _ROUNDING  # 52.7 as 52
        is_rounded = abs(true - round(true)) < _ROUNDING  # a CSV's 52 may have been 52.3
        if off <= max(self.step, is_rounded) / 2 or is_cut_short:
            return True
        slack = 5 if self.value % 10 == 0 else 2.5 if self.value % 5 == 0 else 1.5
        return bool(_HEDGED.search(self.before)) and off <= min(slack, max(self.value / 5, 1))


def is_bound(before: str) -> bool:
    return bool(_FLOOR.search(before) or _CEILING.search(before))


def compare(
    stated: Stated, roles: list[str], predictions: list[Prediction], names: list[str], findings: Findings
) -> str | None:
    """Flags a figure that fits none of its readings, and otherwise gives the label that it fits."""
    table = findings.table
    readings = [each for role in roles for each in _readings(role, predictions, names, table.predictions)]
    right = next((each for each in readings if stated.matches(each.value)), None)
    if not readings:
        findings.checked()
        findings.flag("wrong_number", "the table has no such figure", stated.token)
        return None
    findings.checked(*(right or readings[0]).cells)
    if right:
        findings.quoted.update(right.cells)
        return right.cells[0].label
    exact = stated._replace(before="")
    others = _readings(roles[0], [*predictions, *table.predictions], list(table.features), table.predictions)
    elsewhere = next((each for each in others if exact.matches(each.value)), None)
    if elsewhere and roles[0] in ("importance", "without", "probability"):
        findings.flag("misplaced_number", f"{readings[0].says}, while {elsewhere.says}", stated.token)
    else:
        findings.flag("wrong_number", readings[0].says, stated.token)
    return None


def _readings(
    role: str, subjects: list[Prediction], names: list[str], ranked: tuple[Prediction, ...]
) -> Iterator[_Reading]:
    for each in subjects:
        label, whole, cell = spoken(each.label), 100 * each.probability, probability_cell(each)
        if role == "probability":
            yield _Reading(whole, f"{label} has {percent(each.probability)}", (cell,))
        elif role == "gap":
            for other in (other for other in ranked if other is not each):
                for gap in _differences(each.probability, other.probability):
                    says = f"{label} and {spoken(other.label)} are {gap:.0f} points apart"
                    yield _Reading(gap, says, (cell, probability_cell(other)))
        elif role == "sum":
            for chosen in (chosen for size in range(1, 5) for chosen in combinations(ranked[:5], size)):
                total, cells = 100 * sum(one.probability for one in chosen), tuple(map(probability_cell, chosen))
                if len(chosen) > 1:
                    yield _Reading(total, "", cells)
                if chosen == ranked[: len(chosen)]:  # what is left for all the others
                    yield _Reading(100 - total, "", cells)
        else:
            yield from (reading for name in names for reading in _feature_readings(role, each, name))


def _feature_readings(role: str, each: Prediction, name: str) -> Iterator[_Reading]:
    label, feature, without = spoken(each.label), spoken(name), each.probability_without[name]
    cells = (probability_cell(each), without_cell(each, name))
    if role == "importance":
        score = each.importance[name]
        yield _Reading(score, f"{feature} has importance {score} for {label}", (importance_cell(each, name),))
    elif role == "without":
        yield _Reading(100 * without, f"{label} has {percent(without)} without {feature}", cells[1:])
    elif role == "effect":
        for change in _differences(each.probability, without):
            yield _Reading(change, f"removing {feature} moves {label} by {change:.0f} points", cells)
    elif each.probability:
        yield _Reading(100 * abs(each.effect(name)) / each.probability, "", cells)


def _differences(one: float, other: float) -> list[float]:
    """The exact one, and that between the rounded figures which the model was shown."""
    return [100 * abs(one - other), abs(float(percent(one)[:-1]) - float(percent(other)[:-1]))]
