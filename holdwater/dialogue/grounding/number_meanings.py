"""Tells from the words around a number what it stands for."""

from holdwater.dialogue.cues import FILLER, ITEM, LABEL, LIKELIHOOD, SCORE, cue
from holdwater.dialogue.grounding.clauses import Clause
from holdwater.dialogue.grounding.figures import CEILINGS, FLOORS, HEDGES, out_of

_SOFT = rf"(?:(?:{HEDGES}|{FLOORS}|{CEILINGS}|just|only|an?|the|mere|its|exactly|full|whopping) )*"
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
DELTA_BEFORE = cue(rf"""(?:by|{_CHANGE} (?:of|is|would be)|adds?|adding|los(?:e|es|ing)|gains?|costs?|worth|contributes?
    |accounts? for) {_SOFT}$""")
_DELTA_AFTER = cue(rf"^(?:{_CHANGE}|lower|higher|less|more|ahead|behind|above|below)(?! (?:if|when) not)")
_BARE_DELTA = cue(rf"(?:drops?|falls?|rises?|increases?|decreases?|down|up) {_SOFT}$")
_FROM = cue(rf"""(?:from|instead of|rather than|(?:compared|opposed) (?:to|with)|versus|than|against|current\w*
    |original\w*|baseline|initial\w*|usual|normally|actual) {_SOFT}(?:(?!to |at )\w+ ){{0,3}}$""")
_TO = cue(rf"(?<!compared )(?<!opposed )(?<!close )to {_SOFT}$")
_SUMS = cue(r"together|combined|total|sums?|adds? up|leaving|remaining|rest|all|share|not|else\w*|others?")
FORWARD_LABEL = cue(rf"""^(?:(?:out of|/) NUM )?(?:(?:{LIKELIHOOD}|likely|sure|confident|certain|for|of|in|to|that|it
    |this|we|is|are|be|being|as|an?|the|on) )*{LABEL}""")
_WHILE_PRESENT = cue(rf"""with {FILLER}(?:{ITEM}|it|them) (?!removed|gone|masked|absent|hidden|missing|out
    |taken)(?:\w+ |: ){{0,4}}$""")


def sort_of(clause: Clause, place: int, unit: str, before: str, after: str) -> str | None:
    """One of score, percent, points, count and measure; None for a number that claims nothing, as in "two reasons".

    A number in a list has the `unit` of the list, and the words `before` and `after` the whole of it.
    """
    if unit != "NUM" and not clause.before(place).endswith("not "):
        return "percent" if unit == "PCT" else "points"
    if _SCALE_BEFORE.search(clause.before(place)) or _SCALE_AFTER.search(clause.after(place)):
        return None
    if (whole := out_of(clause, place)) is not None:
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


def roles_of(clause: Clause, place: int, sort: str, before: str, after: str) -> list[str]:
    """The readings of `figures` that the number may have, the likeliest first."""
    if sort == "score":
        return ["importance"]
    has_item, ends = bool(clause.items or clause.inherited), bool(_TO.search(before))
    starts = not ends and bool(_FROM.search(before))
    says_by = DELTA_BEFORE.search(before) or _DELTA_AFTER.search(after)
    if ((sort == "points" and not ends) or says_by) and (has_item or not _SUMS.search(clause.text)):
        changes = ["effect", "relative"] if sort == "percent" else ["effect"]
        is_gap = not (clause.items or clause.gone) or len(clause.labels) > 1 or not has_item
        return ["gap"] * is_gap + changes * has_item
    if _BARE_DELTA.search(before) and has_item:
        return ["effect", "relative", "without"]
    if clause.items and clause.items[0].places[0] < place and clause.removal != "clause" and (starts or ends):
        # "Cars lift it from 17% to 52%" runs the other way, unless a removal was supposed before.
        return ["without"] if starts and not clause.removal else ["without", "probability"]
    if not (clause.removal and has_item):
        may_be_gone = clause.removal or (has_item and not clause.items and (ends or not clause.labels))
        return ["probability", *["sum"] * bool(_SUMS.search(clause.text)), *["without"] * bool(may_be_gone)]
    if starts or _WHILE_PRESENT.search(before):
        return ["probability", "without"] if FORWARD_LABEL.search(after) else ["probability"]
    # In "the street (23%) would fall" and "less than the street (23%)", the bracket may only recall the figure.
    recalls = before.endswith("( ") and (after != ")" or any(group.against for group in clause.labels))
    is_result = "PCT" not in clause.symbols[place + 1 :] and not recalls
    is_supposed = clause.removal != "earlier" or cue(r"would|will|drops?|falls?|rises?|only|just").search(clause.text)
    return ["without"] if ends or (is_result and is_supposed) else ["without", "probability"]
