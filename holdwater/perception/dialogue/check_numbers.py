"""Works out which cell each number in an answer stands for, and compares the two."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from holdwater.perception.dialogue.clauses import Clause, Group, nearest
from holdwater.perception.dialogue.cues import FILLER, ITEM, LABEL, LIKELIHOOD, SCORE, cue
from holdwater.perception.dialogue.facts import percent
from holdwater.perception.dialogue.findings import Cell, Findings, importance_cell, probability_cell, without_cell
from holdwater.perception.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import Prediction

_HEDGES = "about|around|roughly|approximately|nearly|almost|some|close to|near|circa"
_FLOORS, _CEILINGS = (
    "over|above|more than|at least|higher than|exceeds?|between",
    "under|below|less than|at most|lower than",
)
_SOFT = rf"(?:(?:{_HEDGES}|{_FLOORS}|{_CEILINGS}|just|only|an?|the|mere|its|exactly|full|whopping) )*"
_HEDGED, _FLOOR = cue(rf"(?:{_HEDGES}) (?:an? )?$"), cue(rf"(?:{_FLOORS}) $")
_CEILING = cue(rf"(?:{_CEILINGS}|between \S+ and) $")
_SCALE_BEFORE = cue(
    r"(?:out of|NUM /|NUM of|NUM in|scale (?:of|from)(?: NUM (?:to|-))?|top|step|number|rank|ranked|no|than|not) $"
)
_SCALE_AFTER = cue(r"^(?:(?:to|-) NUM )?scale|^(?:being|is the (?:highest|max\w*|most))|^- NUM \)")
_RANGE_END = cue(r"\( NUM - $")
_OUT_OF = cue(r"^(?:out of|/|of|in) NUM")
_COUNTS_THINGS = cue(
    rf"^(?:or NUM )?(?:(?!(?:for|and|or|in|to|on|with|without|if|is|of|the|at|like|than|while)\b)[a-z]+ )?{ITEM}"
)
_COUNTS_IDEAS = cue(
    r"^(?:(?!for|and|in|with)\w+ ){0,2}(?:features?|factors?|clues?|cues?|reasons?|causes?|alternatives?|options?"
    r"|labels?"
    r"|scenes?|class(?:es)?|things?|others?|possibilit\w+|words?|ways?|guess(?:es)?|candidates?|places?|times?"
    r"|predictions?"
    r"|elements?|questions?|differ\w*|are|have|indicators?|moment)"
)
_MEASURES = cue(
    r"^(?:mph|kmh|km|kph|miles?|kilomet\w+|met(?:er|re)s?|m|feet|ft|yards?|degrees?|°|o|am|pm|years?|hours?|minutes?"
    r"|seconds?|stor(?:ey|ie)s|floors|dollars|euros|kg|cm|mm)"
)
_IS_SCORE, _IS_LIKELIHOOD = cue(rf"{SCORE}|important"), cue(rf"{LIKELIHOOD}|likely|confident|sure|certain")
_NAMES_SCORE = cue(rf"{SCORE} (?:(?:values?|level|of|is|at|:|\() )*{_SOFT}$")
_CHANGE = (
    r"(?:drop|fall|decrease|decline|reduction|increase|rise|boost|gain|loss|jump|gap|difference|lead|margin|change"
    r"|effect|dip)"
)
_DELTA_BEFORE = cue(
    rf"(?:by|{_CHANGE} (?:of|is|would be)|adds?|adding|los(?:e|es|ing)|gains?|costs?|worth|contributes?"
    rf"|accounts? for) {_SOFT}$"
)
_DELTA_AFTER = cue(rf"^(?:{_CHANGE}|lower|higher|less|more|ahead|behind|above|below)(?! (?:if|when) not)")
_BARE_DELTA = cue(rf"(?:drops?|falls?|rises?|increases?|decreases?|down|up) {_SOFT}$")
_FROM = cue(
    rf"(?:from|instead of|rather than|(?:compared|opposed) (?:to|with)|versus|than|against) {_SOFT}(?:\w+ ){{0,2}}$"
)
_TO = cue(rf"(?<!compared )(?<!opposed )(?<!close )to {_SOFT}$")
_AS_IT_IS = cue(r"(?:current\w*|original\w*|baseline|initial\w*|usual|normally|right now|actual) (?:\S+ ){0,4}$")
_WITH_IT = cue(rf"^(?:\w+ )?(?:with {FILLER}(?:{ITEM}|it|them|everything)|now|today|originally|before)")
_SUPPOSES = cue(r"would|will|becomes?|leaves?|drop\w*|falls?|ris\w+|stays?|remains?|only|just")
_SUMS = cue(r"together|combined|total|remaining|rest|all|share|not|else|others?")
_FORWARD_ITEM = cue(
    rf"^(?:(?:out of|/) NUM )?(?:\w+ )?(?:for|without|if|when|from|by removing|after removing)"
    rf"(?: (?:you|we|i|remove|removed|removing|there|were|was|are|no))* {FILLER}{ITEM}"
)
_FORWARD_LABEL = cue(
    rf"^(?:(?:out of|/) NUM )?(?:(?:{LIKELIHOOD}|likely|sure|confident|certain|for|of|in|to|that|it|this|we|is|are"
    r"|be|being"
    rf"|as|an?|the|on) )*{LABEL}"
)
_SCORELINE = cue(r"[,:(] (?:NUM|PCT) (?:to|versus|against) (?:NUM|PCT)")
_EACH = cue(r"each|both|all|apiece")


class _Reading(NamedTuple):
    value: float
    """In percent, points or importance."""
    says: str
    cells: tuple[Cell, ...]


class _Stated(NamedTuple):
    token: Token
    value: float
    step: float
    before: str

    def matches(self, true: float) -> bool:
        if _CEILING.search(self.before):
            return true <= self.value
        if _FLOOR.search(self.before):
            return true >= self.value
        # A cut-off last digit passes as well as a rounded one.
        if abs(true - self.value) <= self.step / 2 + 1e-9 or 0 < true - self.value < self.step - 1e-9:
            return True
        slack = min(5 if self.value % 10 == 0 else 2.5 if self.value % 5 == 0 else 1.5, max(self.value / 5, 1))
        return bool(_HEDGED.search(self.before)) and abs(true - self.value) <= slack + 1e-9


def check_numbers(clauses: list[Clause], findings: Findings) -> None:
    for index, clause in enumerate(clauses):
        for group in clause.numbers:
            paired = _respectively(clauses[max(index - 4, 0) : index], clause, group)
            for order, place in enumerate(group.places):
                _check(clause, group, place, paired[order] if paired else None, findings)


def _respectively(earlier: list[Clause], clause: Clause, numbers: Group) -> list[Token] | None:
    """The names that a list of numbers goes with, one for one."""
    after = clause.after(numbers.places[-1])
    if len(numbers.tokens) < 2:
        return None
    lists = [group.tokens for each in (*earlier, clause) for group in (*each.items, *each.labels)]
    lists = [tokens for tokens in lists if len(tokens) == len(numbers.tokens)]
    if _FORWARD_ITEM.search(after) or _FORWARD_LABEL.search(after):
        ahead = [tokens for tokens in lists if tokens[0].start > numbers.tokens[-1].start]
        lists = ahead or lists
    return min(lists, key=lambda tokens: abs(tokens[0].start - numbers.tokens[0].start), default=None)


def _check(clause: Clause, group: Group, place: int, paired: Token | None, findings: Findings) -> None:
    token = clause.tokens[place]
    # Each number of a list has the words around the whole list.
    before, after = clause.before(group.places[0]), clause.after(group.places[-1])
    sort = _sort(clause, place, group.tokens[-1] if token.symbol == "NUM" else token, before, after)
    if sort in ("count", "measure"):
        findings.checked()
        what = "counts no objects" if sort == "count" else "holds no such measurement"
        findings.flag("unknowable", f"the table {what}", token, clause.tokens[min(place + 1, len(clause.tokens) - 1)])
    if sort not in ("score", "percent", "points"):
        return
    items, labels = _items(clause, place), _labels(clause, place)
    if paired:
        items, labels = ([paired], labels) if paired.symbol in ("FEAT", "THING") else (items, [paired.name])
    if (_SCORELINE.search(clause.text) and not (paired or _FORWARD_LABEL.search(after))) or after.startswith("there"):
        labels = [*labels, *(each.label for each in findings.table.predictions if each.label in findings.mentioned)]
    stated = _stated(clause, place, sort)
    roles = ["importance"] if sort == "score" else _roles(clause, place, sort, before, after)
    predictions = findings.predictions(labels)
    of_feature = not {"probability", "gap", "sum"} & set(roles)
    names = [each.name for each in (findings.features(items) if of_feature else items) if each.symbol == "FEAT"]
    for each in (each for group in clause.labels for each in group.tokens if each.symbol == "PLACE"):
        if each.name in labels and not predictions:
            findings.invented(each)
    if not predictions or (of_feature and items and not names):
        return
    every = len(group.tokens) == 1 and of_feature and names
    for subjects in [[name] for name in names] if every else [names or list(findings.table.features)]:
        _compare(stated, roles, predictions, subjects, findings)


def _sort(clause: Clause, place: int, unit: Token, before: str, after: str) -> str | None:
    token, own_before, own_after = clause.tokens[place], clause.before(place), clause.after(place)
    names_score = bool(_NAMES_SCORE.search(before) or cue(rf"^{SCORE}").search(after))
    if own_before.endswith("not "):
        return None
    if unit.symbol == "PCT":
        return "score" if names_score and "importance" in clause.symbols and clause.items else "percent"
    if unit.symbol == "PTS":
        is_score = _IS_SCORE.search(before) and not _DELTA_BEFORE.search(before) and not _DELTA_AFTER.search(after)
        return "score" if is_score else "points"
    is_bound = _FLOOR.search(own_before) or _CEILING.search(own_before)
    if (
        (_SCALE_BEFORE.search(own_before) and not is_bound)
        or _SCALE_AFTER.search(own_after)
        or _RANGE_END.search(own_before)
    ):
        return None
    if _OUT_OF.search(own_after):
        is_chance = (
            own_after.startswith("in ") or clause.tokens[place + own_after.split().index("NUM") + 1].value == 100
        )
        return "percent" if is_chance else None if _COUNTS_IDEAS.search(own_after.partition("NUM ")[2]) else "score"
    if _MEASURES.search(after):
        return "measure"
    if not names_score and _COUNTS_THINGS.search(after) and not before.endswith(("FEAT ", ": ")):
        return "count"
    is_pronoun = token.value == 1 and token.spelled
    is_pronoun = is_pronoun or (token.spelled and before.endswith(("the ", "these ", "those ", "other ")))
    if not names_score and (_COUNTS_IDEAS.search(after) or after.startswith(("of ", "SCENE")) or is_pronoun):
        return None
    if cue(rf"there (?:are|is) {_SOFT}$|(?:count|see|number of {ITEM} is) {_SOFT}$").search(before):
        return "count"
    if cue(r"^(?:PTS|PCT)").search(after.removeprefix("to ").removeprefix("- ")) or (
        token.value > 10 and not names_score
    ):
        return "percent"
    scores, chances = list(_IS_SCORE.finditer(before)), list(_IS_LIKELIHOOD.finditer(before))
    if names_score or (scores and (not chances or scores[-1].start() > chances[-1].start())):
        return "score" if clause.items or clause.inherited or "importance" in clause.symbols else "percent"
    if chances or 0 < token.value < 1 or (clause.removal and (_TO.search(before) or _DELTA_BEFORE.search(before))):
        return "percent"
    if clause.labels and not clause.items and cue(rf"{LABEL} (?:\(|at|:) $").search(before) and not clause.inherited:
        return "percent"
    is_tally = token.spelled and not cue(rf"{ITEM} (?:\(|at|:|gets?|is|are) {_SOFT}$").search(before)
    return "score" if (clause.items or clause.inherited) and not is_tally else None


def _stated(clause: Clause, place: int, sort: str) -> _Stated:
    token, before, after = clause.tokens[place], clause.before(place), clause.after(place)
    scale = 1.0
    if token.symbol == "NUM" and _OUT_OF.search(after):
        whole = clause.tokens[place + after.split().index("NUM") + 1].value or 1
        scale = (10 if sort == "score" else 100) / whole
        before += (
            "about "
            if sort == "percent" and whole < 100 and not (_FLOOR.search(before) or _CEILING.search(before))
            else ""
        )
        return _Stated(token, token.value * scale, 1, before)
    if token.symbol == "NUM" and token.step < 1 and token.value <= 1:
        scale = 10 if sort == "score" else 100
    elif token.symbol == "PCT" and sort == "score":
        scale = 0.1
    return _Stated(token, round(token.value * scale, 9), token.step * scale, before)


def _items(clause: Clause, place: int) -> list[Token]:
    group = _linked(clause, clause.items, place, _FORWARD_ITEM.search(clause.after(place)) is not None)
    if not group:
        return clause.inherited
    return _members(clause, group, place)


def _labels(clause: Clause, place: int) -> list[str]:
    group = _linked(clause, clause.labels, place, _FORWARD_LABEL.search(clause.after(place)) is not None)
    return [token.name for token in _members(clause, group, place)] if group else clause.scope


def _linked(clause: Clause, groups: list[Group], place: int, forward: bool) -> Group | None:
    """A name right after the number ("10 for cars"), or right before it ("than cars (10)"), or else the subject."""
    if forward:
        return next((group for group in groups if group.places[-1] > place), None)
    last = next((group for group in reversed(groups) if group.places[0] < place), None)
    if last and last.against:
        is_close = place - max(at for at in last.places if at < place) <= 6
        has_own = any(not each.against for each in groups) and "(" not in clause.symbols[last.places[0] : place]
        if is_close and not (has_own and _DELTA_BEFORE.search(clause.before(place))):
            return last
    return nearest(groups, place)


def _members(clause: Clause, group: Group, place: int) -> list[Token]:
    """A number in brackets or inside a list belongs to one name, and any other to the whole list."""
    before = [token for token, at in zip(group.tokens, group.places, strict=True) if at < place]
    opened = clause.symbols[group.places[len(before) - 1] + 1 : place] if before else []
    shared = _EACH.search(" ".join(clause.symbols[place - 2 : place + 3]))
    if before and ((opened[:1] in (["("], []) and not shared) or place < group.places[-1]):
        return before[-1:]
    return group.tokens


def _roles(clause: Clause, place: int, sort: str, before: str, after: str) -> list[str]:
    """The columns that a percentage may stand for, the likeliest first."""
    has_item = bool(clause.items or clause.inherited)
    if (sort == "points" and not _TO.search(before)) or _DELTA_BEFORE.search(before) or _DELTA_AFTER.search(after):
        changes = ["effect", *(["relative"] if sort == "percent" else [])]
        if cue(r"followed by $|^(?:\w+ )?likely$").search(before) or after.startswith(("chance", "probability")):
            return ["probability", "without"] if clause.removal else ["probability"]
        is_gap = not has_item or not (clause.items or clause.removal) or len(clause.labels) > 1
        return ["gap", *changes] if is_gap and has_item else ["gap"] if is_gap else changes
    starts = _FROM.search(before) or cue(r"^to (?:\w+ )?(?:PCT|NUM)").search(after)
    starts, ends = bool(starts) and not _TO.search(before), bool(_TO.search(before))
    if _BARE_DELTA.search(before) and has_item:
        return ["effect", "relative", "without"]
    if _SCORELINE.search(clause.text):
        return ["probability", "without"] if clause.removal and has_item else ["probability"]
    own_removal = clause.removal == "clause"
    if clause.items and not own_removal and (starts or ends) and clause.items[0].places[0] < place:
        # "Cars lift it from 17% to 52%" runs the other way, unless a removal was supposed before.
        as_present = "without" if starts else "probability"
        return [as_present, "probability" if starts else "without"] if clause.removal or ends else [as_present]
    if not clause.removal or not has_item:
        if clause.removal:
            return ["probability", "without"]
        beside_item = cue(rf"{ITEM} (?:\(|:|at) {_SOFT}$").search(before) and not _FORWARD_LABEL.search(after)
        return [
            "probability",
            *(["without", "effect"] if beside_item else ["sum"] if _SUMS.search(clause.text) else []),
        ]
    if (
        starts
        or _AS_IT_IS.search(before)
        or _WITH_IT.search(after)
        or cue(rf"with {FILLER}{ITEM} (?:\w+ ){{0,4}}$").search(before)
    ):
        return ["probability"] if not _FORWARD_LABEL.search(after) else ["probability", "without"]
    is_last = not any(symbol == "PCT" for symbol in clause.symbols[place + 1 :])
    is_firm = clause.removal != "earlier" and (
        own_removal or not clause.labels or not clause.text.startswith((", while", ", but", ", and"))
    )
    if ends or (is_last and "(" not in before[-3:] and (is_firm or _SUPPOSES.search(clause.text))):
        return ["without"]
    return ["without", "probability"]


def _compare(
    stated: _Stated, roles: list[str], predictions: list[Prediction], names: list[str], findings: Findings
) -> None:
    table = findings.table
    readings = [each for role in roles for each in _readings(role, predictions, names, table.predictions)]
    right = next((each for each in readings if stated.matches(each.value)), None)
    if not readings:
        findings.checked()
        findings.flag("wrong_number", "the table has no such figure", stated.token)
        return
    findings.checked(*(right or readings[0]).cells)
    if right:
        findings.quoted.update(right.cells)
        return
    exact = stated._replace(before="")
    others = _readings(roles[0], [*predictions, *table.predictions], list(table.features), table.predictions)
    elsewhere = next((each for each in others if exact.matches(each.value)), None)
    if elsewhere and roles[0] in ("importance", "without", "probability"):
        findings.flag("misplaced_number", f"{readings[0].says}, while {elsewhere.says}", stated.token)
    else:
        findings.flag("wrong_number", readings[0].says, stated.token)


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
                yield from (_Reading(value, "", cells) for value in ([total] if chosen[1:] else []))
                yield from (_Reading(100 - total, "", cells) for _ in chosen[:1] if chosen == ranked[: len(chosen)])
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
