"""Compares a stated figure with the cells that it may stand for."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from holdwater.dialogue.cues import cue
from holdwater.dialogue.facts import percent, points
from holdwater.dialogue.grounding.clauses import Clause
from holdwater.dialogue.grounding.findings import Cell, Findings, chance_cell, importance_cell
from holdwater.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import KnowledgeTable, Prediction

HEDGES = "about|around|roughly|approximately|nearly|almost|some|close to|near|circa"
FLOORS = "over|above|more than|at least|higher than|exceeds?|between"
CEILINGS = "under|below|less than|at most|lower than|within"
_HEDGED = cue(rf"(?:{HEDGES}) (?:an? )?$")
_FLOOR = cue(rf"(?:{FLOORS}) $")
_CEILING = cue(rf"(?:{CEILINGS}|between \S+ and) $")
_BOUND_AFTER = cue(r"^or (?:(?P<ceiling>less|lower|below|under)|more|higher|above|over)")
_NONE_ABOVE = cue(r"(?:none|neither|not) (?:\w+ ){0,4}(?:above|over|more than|higher than) $")
_OUT_OF = cue(r"^(?:out of|/|of|in) NUM")
_ROUNDING = 1e-9


class _Reading(NamedTuple):
    value: float
    """In percent, points or importance."""
    says: str
    cells: tuple[Cell, ...]


class Stated(NamedTuple):
    token: Token
    value: float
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


def out_of(clause: Clause, place: int) -> float | None:
    found = _OUT_OF.search(clause.after(place)) if clause.symbols[place] == "NUM" else None
    return clause.tokens[place + len(found[0].split())].value if found else None


def stated_at(clause: Clause, place: int, sort: str) -> Stated:
    """On the table's scale, so that 0.52 is 52 percent and 8/10 is 8."""
    token, before = clause.tokens[place], clause.before(place)
    before += "at most " * bool(_NONE_ABOVE.search(before))
    if bound := _BOUND_AFTER.search(clause.after(place)):
        before += "at most " if bound["ceiling"] else "at least "
    full = 10 if sort == "score" else 100
    if whole := out_of(clause, place):
        is_rough = whole < full and not (_FLOOR.search(before) or _CEILING.search(before))  # "one in four"
        return Stated(token, token.value * full / whole, 1, before + "about " * is_rough)
    is_share = token.symbol == "NUM" and token.step < 1 and token.value <= 1
    scale = full if is_share else full / 100 if token.symbol == "PCT" else 1
    return Stated(token, round(token.value * scale, 9), token.step * scale, before)


def compare(stated: Stated, roles: list[str], of: list[Prediction], names: list[str], findings: Findings) -> str | None:
    """Flags a figure that fits none of its readings, and otherwise gives the label that it fits."""
    table = findings.table
    readings = [each for role in roles for each in _readings(role, of, names, table)]
    right = next((each for each in readings if stated.matches(each.value)), None)
    shown = right or (readings or [_Reading(0, "the table has no such figure", ())])[0]
    findings.checked(*shown.cells)
    if right:
        return right.cells[0].label
    exact, is_cell = stated._replace(before=""), roles[0] in ("importance", "without", "probability")
    others = _readings(roles[0], [*of, *table.predictions] * is_cell, list(table.features), table)
    elsewhere = next((f", while {each.says}" for each in others if exact.matches(each.value)), "")
    findings.flag("misplaced_number" if elsewhere else "wrong_number", shown.says + elsewhere, stated.token)
    return None


def _readings(role: str, subjects: list[Prediction], names: list[str], table: KnowledgeTable) -> Iterator[_Reading]:
    for each in subjects:
        label, whole, cell = spoken(each.label), 100 * each.probability, chance_cell(each)
        if role == "probability":
            yield _Reading(whole, f"{label} has {percent(each.probability)}", (cell,))
        elif role == "gap":
            for other in (other for other in table.predictions if other is not each):
                for gap in (abs(whole - 100 * other.probability), points(each.probability, other.probability)):
                    says = f"{label} and {spoken(other.label)} are {gap:.0f} points apart"
                    yield _Reading(gap, says, (cell, chance_cell(other)))
        elif role == "sum":
            for chosen in (x for count in range(1, 5) for x in combinations(table.predictions[:5], count)):
                total, cells = 100 * sum(one.probability for one in chosen), tuple(map(chance_cell, chosen))
                yield from [_Reading(total, "", cells)] * (len(chosen) > 1)
                yield from [_Reading(100 - total, "", cells)] * (chosen == table.predictions[: len(chosen)])  # the rest
        elif role == "lead":
            for cells in combinations([chance_cell(each, name) for name in names], 2):
                yield _Reading(100 * abs(cells[0].value - cells[1].value), "", cells)
        else:
            yield from (x for name in names for x in _feature_readings(role, each, name))


def _feature_readings(role: str, each: Prediction, name: str) -> Iterator[_Reading]:
    label, feature, without = spoken(each.label), spoken(name), each.probability_without[name]
    cells, score = (chance_cell(each), chance_cell(each, name)), each.importance[name]
    if role == "importance":
        yield _Reading(score, f"{feature} has importance {score} for {label}", (importance_cell(each, name),))
    elif role == "without":
        yield _Reading(100 * without, f"{label} has {percent(without)} without {feature}", cells[1:])
    elif role == "effect":
        for change in (100 * abs(each.effect(name)), points(each.probability, without)):  # exact, and as shown
            yield _Reading(change, f"removing {feature} moves {label} by {change:.0f} points", cells)
    elif each.probability:
        yield _Reading(100 * abs(each.effect(name)) / each.probability, "", cells)
