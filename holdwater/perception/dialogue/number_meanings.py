"""Tells from the words around a number what it stands for."""

from holdwater.perception.dialogue.clauses import Clause
from holdwater.perception.dialogue.cues import FILLER, ITEM, LABEL, LIKELIHOOD, SCORE, cue
from holdwater.perception.dialogue.figures import CEILINGS, FLOORS, HEDGES, Stated, is_bound
from holdwater.perception.dialogue.tokens import Token

_SOFT = rf"(?:(?:{HEDGES}|{FLOORS}|{CEILINGS}|just|only|an?|the|mere|its|exactly|full|whopping) )*"
_SCALE_BEFORE = cue(
    r"(?:out of|NUM /|NUM of|NUM in|scale (?:of|from)(?: NUM (?:to|-))?|top|step|number|rank|ranked|no|than|not) $"
)
_SCALE_AFTER = cue(r"^(?:(?:to|-) NUM )?scale|^(?:being|is the (?:highest|max\w*|most))|^- NUM \)")
_RANGE_END = cue(r"\( NUM - $")
_BOUND_AFTER = cue(r"^or (?:(?P<ceiling>less|lower|below|under)|more|higher|above|over)")
_NONE_ABOVE = cue(r"(?:none|neither|not) (?:\w+ ){0,4}(?:above|over|more than|higher than) $")
_OUT_OF = cue(r"^(?:out of|/|of|in) NUM")
_COUNTS_THINGS = cue(
    rf"^(?:or NUM )?(?:(?!(?:for|and|or|in|to|on|with|without|if|is|of|the|at|like|than|while)\b)[a-z]+ )?{ITEM}"
)
_COUNTS_IDEAS = cue(
    r"^(?:(?!for|and|in|with)\w+ ){0,2}(?:features?|factors?|clues?|cues?|reasons?|causes?|alternatives?|options?"
    r"|labels?|scenes?|class(?:es)?|things?|others?|possibilit\w+|words?|ways?|guess(?:es)?|candidates?|places?"
    r"|times?|predictions?|elements?|questions?|differ\w*|are|have|indicators?|moment|findings?|inputs?|signals?|"
    r"variables?|outcomes?|drivers?|regions?|segments?)"
)
_MEASURES = cue(
    r"^(?:mph|kmh|km|kph|miles?|kilomet\w+|met(?:er|re)s?|m|feet|ft|yards?|degrees?|°|o|am|pm|years?|hours?|minutes?"
    r"|seconds?|days?|weeks?|months?|stor(?:ey|ie)s|floors|dollars|euros|kg|cm|mm)"
)
_IS_SCORE, _IS_LIKELIHOOD = cue(rf"{SCORE}|important"), cue(rf"{LIKELIHOOD}|likely|confident|sure|certain")
_NAMES_SCORE = cue(rf"{SCORE} (?:(?:values?|level|of|is|at|:|\() )*{_SOFT}$")
_CHANGE = (
    r"(?:drop|fall|decrease|decline|reduction|increase|rise|boost|gain|loss|jump|gap|difference|lead|margin|change"
    r"|effect|dip)"
)
DELTA_BEFORE = cue(
    rf"(?:by|{_CHANGE} (?:of|is|would be)|adds?|adding|los(?:e|es|ing)|gains?|costs?|worth|contributes?"
    rf"|accounts? for) {_SOFT}$"
)
_DELTA_AFTER = cue(rf"^(?:{_CHANGE}|lower|higher|less|more|ahead|behind|above|below)(?! (?:if|when) not)")
_BARE_DELTA = cue(rf"(?:drops?|falls?|rises?|increases?|decreases?|down|up) {_SOFT}$")
_FROM = cue(
    r"(?:from|instead of|rather than|(?:compared|opposed) (?:to|with)|versus|than"
    rf"|against) {_SOFT}(?:(?!to |at )\w+ ){{0,3}}$"
)
_TO = cue(rf"(?<!compared )(?<!opposed )(?<!close )to {_SOFT}$")
_AS_IT_IS = cue(r"(?:current\w*|original\w*|baseline|initial\w*|usual|normally|right now|actual) (?:\S+ ){0,4}$")
_WITH_IT = cue(rf"^(?:\w+ )?(?:with {FILLER}(?:{ITEM}|it|them|everything)|now|today|originally|before)")
_SUPPOSES = cue(r"would|will|becomes?|leaves?|drop\w*|falls?|ris\w+|stays?|remains?|only|just")
_SUMS = cue(r"together|combined|total|remaining|rest|all|share|not|else|others?")
FORWARD_LABEL = cue(
    rf"^(?:(?:out of|/) NUM )?(?:(?:{LIKELIHOOD}|likely|sure|confident|certain|for|of|in|to|that|it|this|we|is|are"
    rf"|be|being|as|an?|the|on) )*{LABEL}"
)
SCORELINE = cue(r"[,:(] (?:NUM|PCT) (?:to|versus|against) (?:NUM|PCT)")
_SCORE_FOLLOWS = cue(rf"^{SCORE}(?! (?:{FLOORS}|{CEILINGS}))")
_BEFORE_A_COUNT = cue(rf"(?:there (?:are|is)|count|see|number of {ITEM} is) {_SOFT}$")
_BESIDE_ITEM = cue(rf"{ITEM} (?:\(|:|at) {_SOFT}$")
_ITEM_GETS = cue(rf"{ITEM} (?:\(|:|at|gets?|is|are) {_SOFT}$")
_BESIDE_LABEL = cue(rf"{LABEL} (?:\(|at|:) $")
_OPENS_RANGE = cue(r"^(?:to|-) (?:\w+ )?(?:PCT|PTS)")
_LEADS_TO = cue(r"^to (?:\w+ )?(?:PCT|NUM)")
_WHILE_PRESENT = cue(
    rf"with {FILLER}(?:{ITEM}|it|them) (?!removed|gone|masked|absent|hidden|missing|out|taken)(?:\w+ |: ){{0,4}}$"
)


def sort_of(clause: Clause, place: int, unit: str, before: str, after: str) -> str | None:
    """One of score, percent, points, count and measure; None for a number that claims nothing, as in "two reasons".

    A number in a list has the `unit` of the list, and the words `before` and `after` the whole of it.
    """
    if clause.before(place).endswith("not "):
        return None
    names_score = bool(_NAMES_SCORE.search(before) or _SCORE_FOLLOWS.search(after))
    if unit == "PCT":
        return "score" if names_score and "importance" in clause.symbols and clause.items else "percent"
    if unit == "PTS":
        is_change = DELTA_BEFORE.search(before) or _DELTA_AFTER.search(after)
        return "score" if _IS_SCORE.search(before) and not is_change else "points"
    if _describes_scale(clause.before(place), clause.after(place)):
        return None
    if (whole := _out_of(clause, place)) is not None:
        if whole == 100 or clause.after(place).startswith("in "):
            return "percent"
        return None if _COUNTS_IDEAS.search(clause.after(place).partition("NUM ")[2]) else "score"
    if _MEASURES.search(after):
        return "measure"
    if names_score:
        return "score" if clause.items or clause.inherited or "importance" in clause.symbols else "percent"
    return _sort_of_bare(clause, clause.tokens[place], before, after)


def _describes_scale(before: str, after: str) -> bool:
    is_denominator = _SCALE_BEFORE.search(before) and not is_bound(before)
    return bool(is_denominator or _SCALE_AFTER.search(after) or _RANGE_END.search(before))


def _out_of(clause: Clause, place: int) -> float | None:
    found = _OUT_OF.search(clause.after(place)) if clause.symbols[place] == "NUM" else None
    return clause.tokens[place + len(found[0].split())].value if found else None


def _sort_of_bare(clause: Clause, token: Token, before: str, after: str) -> str | None:
    if _COUNTS_THINGS.search(after) and not before.endswith(("FEAT ", ": ")):
        return "count"
    is_pronoun = token.spelled and (token.value == 1 or before.endswith(("the ", "these ", "those ", "other ")))
    if is_pronoun or _COUNTS_IDEAS.search(after) or after.startswith(("of ", "SCENE", "score")):
        return None
    if _BEFORE_A_COUNT.search(before):
        return "count"
    if token.value > 10 or _OPENS_RANGE.search(after):
        return "percent"
    has_item = bool(clause.items or clause.inherited)
    score_at, chance_at = (
        max((each.end() for each in words.finditer(before)), default=0) for words in (_IS_SCORE, _IS_LIKELIHOOD)
    )
    if score_at > chance_at:
        return "score" if has_item or "importance" in clause.symbols else "percent"
    moves = clause.removal and (_TO.search(before) or DELTA_BEFORE.search(before))
    if chance_at or moves or 0 < token.value < 1 or (_BESIDE_LABEL.search(before) and not has_item):
        return "percent"
    return "score" if has_item and (not token.spelled or _ITEM_GETS.search(before)) else None


def stated_at(clause: Clause, place: int, sort: str) -> Stated:
    """On the table's scale, so that 0.52 is 52 percent and 8/10 is 8."""
    token, before = clause.tokens[place], clause.before(place)
    if _NONE_ABOVE.search(before):
        before += "at most "
    if bound := _BOUND_AFTER.search(clause.after(place)):
        before += "at most " if bound["ceiling"] else "at least "
    full = 10 if sort == "score" else 100
    if whole := _out_of(clause, place):
        is_rough = whole < full and not is_bound(before)  # "one in four"
        return Stated(token, token.value * full / whole, 1, before + "about " * is_rough)
    is_share = token.symbol == "NUM" and token.step < 1 and token.value <= 1
    scale = full if is_share else full / 100 if token.symbol == "PCT" else 1
    return Stated(token, round(token.value * scale, 9), token.step * scale, before)


def roles_of(clause: Clause, place: int, sort: str, before: str, after: str) -> list[str]:
    """The readings of `figures` that the number may have, the likeliest first."""
    if sort == "score":
        return ["importance"]
    has_item, ends = bool(clause.items or clause.inherited), bool(_TO.search(before))
    starts = not ends and bool(_FROM.search(before) or _LEADS_TO.search(after))
    says_by = DELTA_BEFORE.search(before) or _DELTA_AFTER.search(after)
    is_level = before.endswith("followed by ") or after.startswith(("chance", "probability"))
    if ((sort == "points" and not ends) or says_by) and not is_level:
        changes = ["effect", "relative"] if sort == "percent" else ["effect"]
        is_gap = not (clause.items or clause.removal) or len(clause.labels) > 1
        return ["gap", *changes] if has_item and is_gap else changes if has_item else ["gap"]
    if _BARE_DELTA.search(before) and has_item:
        return ["effect", "relative", "without"]
    if clause.removal and (SCORELINE.search(clause.text) or not has_item):
        return ["probability", "without"]
    if clause.items and clause.items[0].places[0] < place and clause.removal != "clause" and (starts or ends):
        # "Cars lift it from 17% to 52%" runs the other way, unless a removal was supposed before.
        return ["without"] if starts and not clause.removal else ["without", "probability"]
    if clause.removal:
        return _roles_in_removal(clause, place, before, after, starts, ends)
    if _BESIDE_ITEM.search(before) and not FORWARD_LABEL.search(after):
        return ["probability", "without", "effect"]
    return ["probability", "sum"] if _SUMS.search(clause.text) else ["probability"]


def _roles_in_removal(clause: Clause, place: int, before: str, after: str, starts: bool, ends: bool) -> list[str]:
    if starts or _AS_IT_IS.search(before) or _WITH_IT.search(after) or _WHILE_PRESENT.search(before):
        of_rival = FORWARD_LABEL.search(after) or (starts and any(group.against for group in clause.labels))
        return ["probability", "without"] if of_rival else ["probability"]
    # In "the street (23%) would fall" and "less than the street (23%)", the bracket may only recall the figure.
    recalls = before.endswith("( ") and (after != ")" or any(group.against for group in clause.labels))
    is_result = "PCT" not in clause.symbols[place + 1 :] and not recalls
    turns_away = (
        clause.removal == "sentence" and clause.labels and clause.text.startswith((", while", ", but", ", and"))
    )
    is_supposed = (clause.removal != "earlier" and not turns_away) or _SUPPOSES.search(clause.text)
    return ["without"] if ends or (is_result and is_supposed) else ["without", "probability"]
