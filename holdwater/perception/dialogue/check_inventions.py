"""Finds what an answer asserts and the table does not hold: objects, places, conditions, and missing features."""

from holdwater.perception.dialogue.clauses import Clause
from holdwater.perception.dialogue.cues import ADVICE, ITEM, NEGATION, VERB, cue
from holdwater.perception.dialogue.findings import Findings, importance_cell, probability_cell
from holdwater.perception.dialogue.terms import Terms
from holdwater.perception.dialogue.tokens import spoken

_CITES = cue(r"because of|due to|thanks to|based on|presence of|features?|detect\w*|clues?|(?:see|sees|saw|spot\w*)")
_PROPOSES = cue(r"(?:be|is|or|like|suggests?|as|alternatives? (?:is|are|:)) (?:even |also )?(?:an? )$")
_DENIES = cue(
    r"there (?:is|are) (?:no|not any) (?=FEAT)\S+|(?:due to|because of) (?:the |an? )?(?:lack|absence) of (?=FEAT)\S+"
    r"|no FEAT(?= (?:is|are|was|were) (?:detected|present|visible|found|seen))"
    r"|FEAT(?= (?:is|are|was|were) not (?:detected|present|visible|found|in the (?:scene|image|picture|table)))"
)
_TALLIES = cue(rf"(?:dozens?|couple|pair|hundreds) (?:of )?(?:\w+ )?{ITEM}")
_REMOVES_LABEL = cue(r"^(?:, |and )*without (?:the |an? )?SCENE(?=$| :)")
_DESCRIBES = cue(
    rf"(?:it|weather|day|{ITEM}) (?:is|are|looks?|appears?|seems?)(?: to be)? (?:\w+ly |an? |quite |very )?$|on an? $"
)


def check_inventions(clauses: list[Clause], terms: Terms, findings: Findings) -> None:
    advising = -1
    for clause in clauses:
        advising = clause.sentence if ADVICE.search(clause.text) else advising
        if clause.declines and not _DENIES.search(clause.text):
            continue
        for group in (*clause.items, *clause.labels):
            before, after = clause.before(group.places[0]), clause.after(group.places[-1])
            is_denied = NEGATION.search(before) or cue(rf"^(?:{VERB} )+(?:not|no|absent|missing)").search(after)
            beside_ours = any(token.symbol in ("FEAT", "SCENE") for token in group.tokens)
            is_claimed = beside_ours or _CITES.search(before) or (group in clause.labels and _PROPOSES.search(before))
            for token in (token for token in group.tokens if token.symbol in ("THING", "PLACE")):
                is_loose = advising == clause.sentence or (token.name in terms.everyday and not is_claimed)
                is_echo = token.name in findings.asked.foreign and any(each.declines for each in clauses)
                if not (is_loose or is_denied or is_echo or clause.declines):
                    findings.invented(token)
        if not clause.conditional and clause.removal in (None, "clause") and not findings.asked.removes:
            _check_denials(clause, findings)
        for _, last, _ in clause.find(_REMOVES_LABEL):
            if any(each.numbers for each in clauses if each.sentence == clause.sentence):
                findings.flag("unknowable", "the table removes features, never labels", clause.tokens[last])
        for first, last, _ in clause.find(_TALLIES):
            findings.flag("unknowable", "the table counts no objects", clause.tokens[first], clause.tokens[last])
        for place, token in enumerate(clause.tokens):
            is_asserted = token.symbol in terms.conditions and not (clause.declines or clause.conditional)
            if is_asserted and _DESCRIBES.search(clause.before(place)):
                findings.flag("unknowable", "the table holds no weather, time or colour", token)


def _check_denials(clause: Clause, findings: Findings) -> None:
    for _, last, _ in clause.find(_DENIES):
        token = clause.tokens[last]
        if not cue(r"^(?:counts?|details?|data|information|numbers?|colou?rs?)").search(clause.after(last)):
            findings.checked(importance_cell(findings.table.predictions[0], token.name))
            findings.flag("denied_feature", f"{spoken(token.name)} is in the table, so it is in the scene", token)


def note_mentions(clauses: list[Clause], findings: Findings) -> None:
    """A name with no claim attached still rests on its row."""
    labels, features = {cell.label for cell in findings.cells}, {cell.feature for cell in findings.cells}
    for clause in (clause for clause in clauses if not clause.declines):
        for place, token in enumerate(clause.tokens):
            if token.symbol == "SCENE" and token.name not in labels:
                findings.cells |= dict.fromkeys(map(probability_cell, findings.predictions([token.name])))
            elif token.symbol == "FEAT" and token.name not in features:
                subjects = findings.predictions(clause.labels_at(place))[:1]
                findings.cells |= dict.fromkeys(importance_cell(each, token.name) for each in subjects)
