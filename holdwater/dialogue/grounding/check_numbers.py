"""Checks an answer's numbers: each figure against its cell, and each count of features, such as "three" or "all"."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from holdwater.dialogue.cues import (
    DIMINISHES,
    FILLER,
    INTENSIFIES,
    ITEM,
    LABEL,
    LIKELIHOOD,
    NEGATION,
    OPPOSITION,
    SCORE,
    SUPPORT,
    cue,
)
from holdwater.dialogue.facts import is_large, is_small, percent, points
from holdwater.dialogue.grounding.clauses import Clause, Group, nearest
from holdwater.dialogue.grounding.findings import Cell, Findings, chance_cell, importance_cell
from holdwater.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import KnowledgeTable, Prediction

_HEDGES = "about|around|roughly|approximately|nearly|almost|some|close to|near|circa"
_FLOORS = "over|above|more than|at least|higher than|exceeds?|between"
_CEILINGS = "under|below|less than|at most|lower than|within"
_HEDGED = cue(rf"(?:{_HEDGES}) (?:an? )?$")
_FLOOR = cue(rf"(?:{_FLOORS}) $")
_CEILING = cue(rf"(?:{_CEILINGS}|between \S+ and) $")
_BOUND_AFTER = cue(r"^or (?:(?P<ceiling>less|lower|below|under)|more|higher|above|over)")
_NONE_ABOVE = cue(r"(?:none|neither|not) (?:\w+ ){0,4}(?:above|over|more than|higher than) $")
_OUT_OF = cue(r"^(?:out of|/|of|in) NUM")
_ROUNDING = 1e-9
_FORWARD_ITEM = cue(rf"""^(?:(?:out of|/) NUM )?(?:\w+ )?(?:for|without|if|when|from|by removing
    |after removing)(?: (?:you|we|i|remove|removed|removing|there|were|was|are|no))* {FILLER}{ITEM}""")
_PAIRED = cue(r"""[,:(] (?:NUM|PCT|PTS) to (?:the )?(?:SCENE |FEAT )?(?:NUM|PCT)|NUM to PTS|(?:NUM|PCT
    |PTS) (?:\S+ ){0,3}(?:against|versus|compared (?:to|with)|rather than) (?:the FEAT )?(?:NUM|PCT|PTS)""")
_COUNT = cue(r"""(?P<count>all|each(?= of)|every|most|none|no|the only
    |(?<!the )(?<!top )(?<!these )NUM)(?: of)?(?: the)?(?: NUM)?(?: single| different| candidate)? (?:(?P<labels>labels
    |classes)|features?|factors?|thing(?<=only thing)|(?<=of )them)|^only the FEAT(?! and| ,)""")
_RAISES = cue(rf"{SUPPORT.pattern}|(?:rais|increas|boost|strengthen)\w*|adds?")
_IS_EXACT = cue(r"all|each|every|none|no|only|just|exactly|there are|lists|total|tested|of the NUM")
_OF_SOME = cue(r"other|else|but|except|besides|apart|than|importances?|scor\w+|NUM|PCT|PTS|most|alone|own|called|named")
_SOFT = rf"(?:(?:{_HEDGES}|{_FLOORS}|{_CEILINGS}|just|only|an?|the|mere|its|exactly|full|whopping) )*"
_SCALE_BEFORE = cue(r"""(?:out of|NUM /|NUM of|NUM in|scale (?:of|from)(?: NUM (?:to|-))?|top|step|number|rank|ranked|no
    |rather than|not|NUM|\( NUM -) $""")
_SCALE_AFTER = cue(r"^(?:(?:to|-) NUM )?scale|^(?:being|is the (?:highest|max\w*|most))|^- NUM \)|^NUM")
_COUNTS_THINGS = cue(rf"""^(?:or NUM )?(?:(?!(?:for|and|or|in|to|on|with|without|if|is|of|the|at|like|than
    |while)\b)[a-z]+ )?{ITEM}""")
_COUNTS_IDEAS = cue(r"""^(?:(?!for|and|in|with)\w+ ){0,2}(?:features?|factors?|clues?|cues?|reasons?|causes?
    |alternatives?|options?|labels?|scenes?|class(?:es)?|things?|others?|possibilit\w+|words?|ways?|guess(?:es)?
    |candidates?|places?|times?|predictions?|elements?|questions?|differ\w*|are|have|indicators?|moment|findings?
    |inputs?|signals?|variables?|outcomes?|drivers?|regions?|segments?)""")
_MEASURES = cue(r"""^(?:mph|kmh|km|kph|miles?|kilomet\w+|met(?:er|re)s?|m|feet|ft|yards?|degrees?|°|o|am|pm|years?
    |hours?|minutes?|seconds?|days?|weeks?|months?|stor(?:ey|ie)s|floors|dollars|euros|kg|cm|mm)""")
_IS_SCORE, _IS_LIKELIHOOD = cue(rf"{SCORE}|important"), cue(rf"{LIKELIHOOD}|likely|confident|sure|certain")
_CHANGE = r"""(?:drop|fall|decrease|decline|reduction|increase|rise|boost|gain|loss|jump|gap|difference|lead|margin
    |change|effect|dip)"""
_DELTA_BEFORE = cue(rf"""(?:by|{_CHANGE} (?:of|is|would be)|adds?|adding|los(?:e|es|ing)|gains?|costs?|worth
    |contributes?|accounts? for) {_SOFT}$""")
_DELTA_AFTER = cue(rf"^(?:{_CHANGE}|lower|higher|less|more|ahead|behind|above|below)(?! (?:if|when) not)")
_BESIDE_ITEM = cue(rf"FEAT [(:] {_SOFT}$")
_BARE_DELTA = cue(rf"(?:drops?|falls?|rises?|increases?|decreases?|down|up) {_SOFT}$")
_FROM = cue(rf"""(?:from|instead of|rather than|(?:compared|opposed) (?:to|with)|versus|than|against|current\w*
    |original\w*|baseline|initial\w*|usual|normally|actual) {_SOFT}(?:(?!to |at )\w+ ){{0,3}}$""")
_TO = cue(rf"(?<!compared )(?<!opposed )(?<!close )to {_SOFT}$")
_SUMS = cue(r"together|combined|total|sums?|adds? up|leaving|remaining|rest|all|share|not|else\w*|others?")
_FORWARD_LABEL = cue(rf"""^(?:(?:out of|/) NUM )?(?:(?:{LIKELIHOOD}|likely|sure|confident|certain|for|of|in|to|that|it
    |this|we|is|are|be|being|as|an?|the|on) )*{LABEL}""")
_WHILE_PRESENT = cue(rf"""with {FILLER}(?:{ITEM}|it|them) (?!removed|gone|masked|absent|hidden|missing|out
    |taken)(?:\w+ |: ){{0,4}}$""")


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


def _out_of(clause: Clause, place: int) -> float | None:
    found = _OUT_OF.search(clause.after(place)) if clause.symbols[place] == "NUM" else None
    return clause.tokens[place + len(found[0].split())].value if found else None


def _stated_at(clause: Clause, place: int, sort: str) -> Stated:
    """On the table's scale, so that 0.52 is 52 percent and 8/10 is 8."""
    token, before = clause.tokens[place], clause.before(place)
    before += "at most " * bool(_NONE_ABOVE.search(before))
    if bound := _BOUND_AFTER.search(clause.after(place)):
        before += "at most " if bound["ceiling"] else "at least "
    full = 10 if sort == "score" else 100
    if whole := _out_of(clause, place):
        is_rough = whole < full and not (_FLOOR.search(before) or _CEILING.search(before))  # "one in four"
        return Stated(token, token.value * full / whole, 1, before + "about " * is_rough)
    is_share = token.symbol == "NUM" and token.step < 1 and token.value <= 1
    scale = full if is_share else full / 100 if token.symbol == "PCT" else 1
    return Stated(token, round(token.value * scale, 9), token.step * scale, before)


def _compare(
    stated: Stated, roles: list[str], of: list[Prediction], names: list[str], findings: Findings
) -> str | None:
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


def check_numbers(clauses: list[Clause], findings: Findings) -> None:
    for index, clause in enumerate(clauses):
        is_paired = clause.numbers and _PAIRED.search(" ".join(x.text for x in clauses[max(index - 1, 0) : index + 2]))
        for group in clause.numbers:
            paired = _respectively(clauses[max(index - 4, 0) : index], clause, group)
            for order, place in enumerate(group.places):
                _check(clause, group, place, paired[order] if paired else None, bool(is_paired), findings)


def _respectively(earlier: list[Clause], clause: Clause, numbers: Group) -> list[Token] | None:
    """The names that a list of numbers goes with, one for one."""
    groups = (group for each in (*earlier, clause) for group in (*each.items, *each.labels))
    lists = [group.tokens for group in groups if len(group.tokens) == len(numbers.tokens) > 1]
    return min(lists, key=lambda tokens: abs(tokens[0].start - numbers.tokens[0].start), default=None)


def _check(clause: Clause, group: Group, place: int, paired: Token | None, is_paired: bool, findings: Findings) -> None:
    token = clause.tokens[place]
    before, after = clause.before(group.places[0]), clause.after(group.places[-1])
    sort = _sort_of(clause, place, (group.tokens[-1] if token.symbol == "NUM" else token).symbol, before, after)
    if sort in ("count", "measure"):
        findings.checked()
        findings.flag("unknowable", f"the table holds no such {sort}", *clause.tokens[place : place + 2])
    if sort not in ("score", "percent", "points"):
        return
    items = _linked(clause, clause.items, place, _FORWARD_ITEM) or clause.inherited
    labels = [each.name for each in _linked(clause, clause.labels, place, _FORWARD_LABEL)] or clause.scope
    if paired:
        items, labels = ([paired], labels) if paired.symbol in ("FEAT", "THING") else (items, [paired.name])
    may_be_points = token.value > 10 or (clause.removal and not cue(SCORE).search(clause.text))
    roles = _roles_of(clause, place, sort, before, after) + ["effect"] * bool(token.symbol == "NUM" and may_be_points)
    stated, predictions, asked = _stated_at(clause, place, sort), findings.predictions(labels), findings.asked
    is_unnamed = not (clause.items or clause.labels) and (group.places[1:] or asked.features[1:])
    if not paired and (is_paired or is_unnamed) and not _FORWARD_LABEL.search(after):
        # Where the words leave open what a figure is of, it may be of any name in play.
        in_play = {*findings.mentioned, *asked.labels, *asked.features}
        predictions += [each for at, each in enumerate(findings.table.predictions) if each.label in in_play or at < 2]
        roles += ["probability", "without", "effect", "lead"]
        _compare(stated, roles, predictions, [name for name in findings.table.features if name in in_play], findings)
        return
    of_feature = not {"probability", "gap", "sum"} & set(roles)
    names = [each.name for each in (findings.features(items) if of_feature else items) if each.symbol == "FEAT"]
    if not predictions or (of_feature and items and not names):
        return
    every = len(group.tokens) == 1 and of_feature and names
    for subjects in [[name] for name in names] if every else [names or list(findings.table.features)]:
        label = _compare(stated, roles, predictions, subjects, findings)
        if label and not clause.labels and len(clause.numbers) == 1 == len(group.tokens):
            clause.scope = [label]  # the figure has settled which label the rest of the clause is about


def _linked(clause: Clause, groups: list[Group], place: int, forward: re.Pattern[str]) -> list[Token]:
    """The names right after the number ("10 for cars"), or right before it ("than cars (10)"), or else the subject."""
    group = next((group for group in reversed(groups) if group.places[0] < place), None)
    if forward.search(clause.after(place)):
        group = next((group for group in groups if group.places[-1] > place), None)
    elif not group or place - group.places[-1] > 6 or _DELTA_BEFORE.search(clause.before(place)):
        group = nearest(groups, place)
    if not group:
        return []
    before = [token for token, at in zip(group.tokens, group.places, strict=True) if at < place]
    is_beside = before and clause.symbols[group.places[len(before) - 1] + 1 : place][:1] in (["("], [])
    is_shared = cue("each|both|all|apiece").search(" ".join(clause.symbols[place - 2 : place + 3]))
    return before[-1:] if is_beside and not is_shared else group.tokens


def check_counts(clauses: list[Clause], findings: Findings) -> None:
    total, listed = len(findings.table.features), len(findings.table.predictions)
    for clause in (x for x in clauses if not (x.declines or x.removal == "clause" or x.conditional)):
        for first, last, found, words in clause.find(_COUNT):
            subject = [*findings.predictions(clause.labels_at(last + 4)), *findings.table.predictions][0]
            counts = {"none": 0, "no": 0, "the only": 1, "most": total // 2 + 1, "NUM": words[0].value}
            count, said = counts.get(found["count"] or "the only", total), re.split(":| score$", clause.after(last))[0]
            span = None if found["labels"] else _span(subject, said)
            fewest, most = span or ((listed - 1, listed) if found["labels"] else (total * (not clause.items), total))
            of_named = findings.mentioned - {subject.label} and re.search("them|all NUM", found[0])
            if (span or found["count"] == "NUM") and not (of_named or _OF_SOME.search(said) or clause.negated(first)):
                findings.checked(chance_cell(subject))
                if count > most or (count < fewest and _IS_EXACT.search(clause.text)):
                    findings.flag("wrong_number", f"the table has {most if count > most else fewest} of those", *words)


def _span(subject: Prediction, said: str) -> tuple[int, int] | None:
    """How many features do what is said: those that clearly do, and those that do at all."""
    names, sign = subject.importance, -1 if OPPOSITION.search(said) else 1 if _RAISES.search(said) else 0
    felt, large = [x for x in names if not is_small(subject, x)], sum(is_large(subject, x) for x in names)
    if NEGATION.search(said) or DIMINISHES.search(said):
        return 0, len(names) - large * (not sign)
    if INTENSIFIES.search(said) or cue("matters?|effect|affects?").search(said):
        return min(large, 2 * (not sign)), len(felt)
    clear = set(felt).intersection(subject.standouts)
    fewest, most = (sum(sign * subject.effect(name) > 0 for name in each) for each in (clear, names))
    return (fewest, most) if sign else None


def _sort_of(clause: Clause, place: int, unit: str, before: str, after: str) -> str | None:
    """One of score, percent, points, count and measure; None for a number that claims nothing, as in "two reasons".

    A number in a list has the `unit` of the list, and the words `before` and `after` the whole of it.
    """
    if unit != "NUM" and not clause.before(place).endswith("not "):
        return "percent" if unit == "PCT" else "points"
    if _SCALE_BEFORE.search(clause.before(place)) or _SCALE_AFTER.search(clause.after(place)):
        return None
    if (whole := _out_of(clause, place)) is not None:
        is_count = _COUNTS_IDEAS.search(clause.after(place).partition("NUM ")[2])
        return "percent" if whole == 100 or clause.after(place).startswith("in ") else None if is_count else "score"
    if _MEASURES.search(after) or (_COUNTS_THINGS.search(after) and not before.endswith(("FEAT ", ": "))):
        return "measure" if _MEASURES.search(after) else "count"
    token, has_item = clause.tokens[place], bool(clause.items or clause.inherited)
    is_pronoun = token.spelled and (token.value == 1 or before.endswith(("the ", "these ", "those ", "other ", "all ")))
    score_at, chance_at = (max([0, *(x.end() for x in each.finditer(before))]) for each in (_IS_SCORE, _IS_LIKELIHOOD))
    is_named = score_at >= len(before) - 4 > 0  # "an importance of one"
    if not is_named and (is_pronoun or _COUNTS_IDEAS.search(after) or after.startswith(("of ", "SCENE"))):
        return None
    if score_at > chance_at and token.value <= 10:
        return "score" if has_item or "importance" in clause.symbols else "percent"
    if token.value > 10 or chance_at or (clause.removal and _TO.search(before)) or 0 < token.value < 1:
        return "percent"
    return "score" if has_item and not (token.spelled and clause.symbols[1:]) else None


def _roles_of(clause: Clause, place: int, sort: str, before: str, after: str) -> list[str]:
    """The readings that the number may have, the likeliest first."""
    if sort == "score":
        return ["importance"]
    has_item, ends = bool(clause.items or clause.inherited), bool(_TO.search(before))
    starts = not ends and bool(_FROM.search(before))
    says_by = _DELTA_BEFORE.search(before) or _DELTA_AFTER.search(after)
    if ((sort == "points" and not ends) or says_by) and (has_item or not _SUMS.search(clause.text)):
        changes = ["effect", "relative"] if sort == "percent" else ["effect"]
        is_gap = not (clause.items or clause.gone) or len(clause.labels) > 1 or not has_item
        return ["gap"] * is_gap + changes * has_item
    if _BARE_DELTA.search(before) and has_item:
        return ["effect", "relative", "without"]
    if clause.items and clause.items[0].places[0] < place and clause.removal != "clause" and (starts or ends):
        # "Cars lift it from 17% to 52%" runs the other way, unless a removal was supposed before.
        return ["without"] if starts and not clause.removal else ["without", "probability"]
    if not clause.removal and _BESIDE_ITEM.search(before):  # "the pedestrian (81%)" leaves open what the figure is
        return ["without", "effect", "probability"]
    if not (clause.removal and has_item):
        may_be_gone = clause.removal or (has_item and not clause.items and (ends or not clause.labels))
        return ["probability", *["sum"] * bool(_SUMS.search(clause.text)), *["without"] * bool(may_be_gone)]
    if starts or _WHILE_PRESENT.search(before):
        return ["probability", "without"] if _FORWARD_LABEL.search(after) else ["probability"]
    # In "the street (23%) would fall" and "less than the street (23%)", the bracket may only recall the figure.
    recalls = before.endswith("( ") and (after != ")" or any(group.against for group in clause.labels))
    is_result = "PCT" not in clause.symbols[place + 1 :] and not recalls
    is_supposed = clause.removal != "earlier" or cue(r"would|will|drops?|falls?|rises?|only|just").search(clause.text)
    return ["without"] if ends or (is_result and is_supposed) else ["without", "probability"]
