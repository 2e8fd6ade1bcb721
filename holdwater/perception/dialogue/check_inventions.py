"""Finds what an answer asserts and the table does not hold: objects, places, conditions, and missing features."""

import re

from holdwater.perception.dialogue.clauses import Clause
from holdwater.perception.dialogue.cues import ADVICE, ITEM, NEGATION, PLAIN_WORDS, SCORE, VERB, cue
from holdwater.perception.dialogue.findings import Findings, importance_cell, probability_cell
from holdwater.perception.dialogue.terms import Terms
from holdwater.perception.dialogue.tokens import Token, singular, spoken

# No list names every object, so a noun also counts by its place in the sentence. `X` is a word with no other use.
_NOUN = r"(?P<noun>X(?: X)?)"
_ENDS = rf"(?=$| (?:[,;:(-]|{VERB}|which|that|and|or|in|as|with|for|to|here|all|both|we|it|the|too)(?!\S))"
_THE = "(?:(?:the|an?|some) )?"
_NOTE = r"(?: \( (?:\S+ ){1,5}\))?"
_SLOTS = [
    ("THING", rf"FEAT{_NOTE} , {_THE}FEAT{_NOTE} (?:, )?and the {_NOUN}"),
    ("PLACE", rf"(?:option|alternative|possibility|candidate|guess|runner up) (?:is|would be) an? {_NOUN}{_ENDS}"),
    (
        "THING",
        rf"FEAT{_NOTE} (?:, )?(?:and|or) {_THE}{_NOUN}(?=$| (?:[,;(]|are|were|have|which|that|in|as|with|all|both"
        r"|matter|play)(?!\S))",
    ),
    ("THING", rf"FEAT{_NOTE} , {_THE}{_NOUN}{_NOTE}(?= (?:, (?:and )?|and ){_THE}{ITEM})"),
    (
        "THING",
        rf"(?:^|(?:of|are|by|the|like|as|on|to|:) ){_NOUN}{_NOTE}(?= (?:and {_THE}FEAT|, {_THE}FEAT{_NOTE} (?:,|and)))",
    ),
    (
        "THING",
        r"(?:without|removing|remove|presence of|absence of|because of the|features like"
        rf"|features such as) {_THE}{_NOUN}{_ENDS}",
    ),
    ("THING", rf"if (?:the|there (?:were|was) no) {_NOUN}(?= (?:is|are|was|were) (?:removed|gone|absent|missing)| ,)"),
    (
        "THING",
        rf"(?:^|(?:the|,|and|but|while) ){_NOUN}(?= (?:\( (?:importance |score )?NUM \)|(?:has|have|with) "
        r"(?:an? |the )?(?:\w+ )?importance))",
    ),
    (
        "THING",
        rf"(?:^|(?:the|,|and|but|while) ){_NOUN}(?= (?:is|are) (?:also )?(?:an? |the )?(?:most |very )?(?:important"
        r"|key|crucial|critical|essential|main|strongest|vital|(?:big|major|strong) (?:reason|factor|clue))(?! to "
        r"(?!the)))",
    ),
    (
        "THING",
        r"(?:important|key|main|strongest|top|biggest) (?:feature|clue|factor|cue)s? (?:here )?(?:is|are) "
        rf"(?:the )?{_NOUN}{_ENDS}",
    ),
    ("THING", rf"{SCORE} of the {_NOUN}(?= is)"),
    ("PLACE", rf"SCENE{_NOTE} (?:, )?or (?:even )?an? {_NOUN}{_ENDS}"),
    ("PLACE", rf"(?:could|might) (?:also )?be an? {_NOUN}(?=$| (?:[,(]|or|at|with)(?!\S))"),
    ("PLACE", rf"(?:an?|,|and|or) {_NOUN}(?= (?:\(|at) PCT)"),
]
_SLOT_CUES = [(symbol, re.compile(rf"(?<!\S){pattern}(?!\S)")) for symbol, pattern in _SLOTS]
_CUE_WORDS = frozenset(re.findall("[a-z]+", " ".join(pattern for _, pattern in _SLOTS)))
_NO_NOUN = re.compile(r".*(?:ly|ed|ness|ity|ally|ive|ous|ful)|.{1,2}")
_CITES = cue(r"because of|due to|thanks to|based on|presence of|features?|detect\w*|clues?|(?:see|sees|saw|spot\w*)")
_PROPOSES = cue(r"(?:be|is|or|like|suggests?|as|alternatives? (?:is|are|:)) (?:even |also )?(?:an? )$")
_DENIES = cue(
    r"there (?:is|are) (?:no|not any) (?=FEAT)\S+|(?:due to|because of) (?:the |an? )?(?:lack|absence) of (?=FEAT)\S+"
    r"|no FEAT(?= (?:is|are|was|were) (?:detected|present|visible|found|seen))"
    r"|FEAT(?= (?:is|are|was|were) not (?:detected|present|visible|found|in the (?:scene|image|picture|table)))"
)
_DESCRIBES = cue(
    rf"(?:it|weather|day|{ITEM}) (?:is|are|looks?|appears?|seems?)(?: to be)? (?:\w+ly |an? |quite |very )?$|on an? $"
)


def mark_unlisted(sentence: list[Token]) -> list[Token]:
    """Turns unknown nouns that stand where only a feature or a label could into THING and PLACE."""
    for symbol, pattern in _SLOT_CUES:
        view = Clause([Token("X", 0, 0) if _may_be_noun(each.symbol) else each for each in sentence], 0)
        if "X" not in view.symbols:
            break
        for found in reversed(list(pattern.finditer(view.text))):
            first = view.text.count(" ", 0, found.start("noun"))
            words = sentence[first : first + found["noun"].count("X")]
            noun = Token(symbol, words[0].start, words[-1].end, " ".join(word.symbol for word in words))
            sentence = [*sentence[:first], noun, *sentence[first + len(words) :]]
    return sentence


def _may_be_noun(word: str) -> bool:
    is_word = word.isalpha() and word.islower() and not _NO_NOUN.fullmatch(word)
    return is_word and word not in _CUE_WORDS and singular(word) not in PLAIN_WORDS and not re.fullmatch(VERB, word)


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
