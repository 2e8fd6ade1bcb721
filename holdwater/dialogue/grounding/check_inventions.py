"""Finds what an answer asserts and the table does not hold: objects, places, and facts about the world."""

import re
from itertools import pairwise

from holdwater.dialogue import cues
from holdwater.dialogue.cues import COUNTS, GENERAL_WORDS, ITEM, LEADING, NEGATION, PLAIN_WORDS, VERB, cue
from holdwater.dialogue.grounding.clauses import Clause
from holdwater.dialogue.grounding.findings import Findings, chance_cell, importance_cell
from holdwater.dialogue.terms import Terms
from holdwater.dialogue.tokens import Token, singular, spoken

_CITES = cue(r"because of|due to|thanks to|based on|presence of|features?|detect\w*|clues?|(?:see|sees|saw|spot\w*)")
_PRESENCE = r"""(?:t?here|present|visible|see[ns]?|saw|found|find|ha(?:s|ve)|missing|entry|scene|image|picture|photo
    |frame|analysis|table|data|(?:detect|identif|recogni|spot|contain|includ|appear|show|list|exist|pick|lack|absen
    |feature|object)\w*)"""
_GLUE = r"""(?:[,;-]|and|but|so|n?or|an?|the|this|that|it|i|model|is|are|was|were|be|been|do|does|did|can|not?|none
    |never|neither|any\w*|NUM|of|in|among|from|for|by|as|part|up|at all|sign|to remove|because|since|due to|FEAT
    |THING)"""
# Absence is put in many ways, but a negated clause that has only these words can speak of nothing else.
_DENIES = cue(rf"""(?:^|(?=because|due to|as |that ))(?=.*\b(?:not(?<!can not)|not find|no|none|never|neither
    |lack\w*|absen\w+|missing)\b)(?:{_GLUE} )*{_PRESENCE}(?: {_GLUE}| {_PRESENCE})*$""")
_DESCRIBES = cue(rf"(?:it|weather|day|{ITEM}) (?:is|are|looks?|appears?|seems?)(?: to be)? (?:\w+ )?$|on an? $")
_NOUN = r"(?:\w+ed |old |long |large |small )?(?P<noun>X(?: X)?)"  # X is a word that has no other use
_THE = "(?:the|an?|some|your|its)"
_OURS = r"FEAT(?: region| area| feature)?(?: \( (?:\S+ ){1,5}\))?"
_ENDS = rf"(?=$| (?:[,;:(-]|{VERB}|which|that|and|or|in|as|with|for|to|on|at|near|here|all|both|we|it|the|too)(?!\S))"
_CLAIM = rf"""(?:{LEADING}|{COUNTS}|supports?|suggests?|indicates?|points? to|drives?|push|pushes|backs?|clues?|cues?
    |factors?|evidence|indicators?|importance|next|second|too|most|effect|boost|lift|\( (?:importance )?NUM \))(?!\S)"""
_A, _AND = f"(?:{_THE} )?", f"(?:, |and )+(?:{_THE} )?"
_FEATURE_SLOTS = (
    # In a list of features: last, in the middle, or first.
    rf"{_OURS} (?:, )?(?:and|or) {_A}{_NOUN}(?=$| (?:[,;(]|are|were|have|which|that|in|as|with|all|both)(?!\S))",
    rf"(?:{_OURS} and(?: on| by)?|(?:along|together) with|as well as|followed by) {_THE} (?:SCENE )?{_NOUN}(?!.* PCT)",
    rf"{_OURS} , {_A}(?:{_OURS} {_AND})?{_NOUN}(?= (?:\( NUM \) )?{_AND}{ITEM}|$(?<!FEAT , X))",
    rf"(?:^|(?:of|are|by|like|as|on|to|:|{_THE}|the SCENE) ){_NOUN}(?= (?:, (?:the )?{_OURS} ,? ?)?and {_A}FEAT)",
    # Taken away, or given as the reason.
    rf"(?:without|removing|remove|(?:masking|hiding)(?= the)|(?:take|took|taking) (?:out|away)) {_A}{_NOUN}{_ENDS}",
    rf"(?:presence of|absence of|features like|features such as|importance (?:for|of) the) (?:the )?{_NOUN}{_ENDS}",
    rf"(?:because of|thanks to|due to|driven by|(?:model \S+|relies|depends|leans|draws|up) on|sees) the {_NOUN}",
    rf"if (?:the|there (?:were|was) no) {_NOUN}(?= (?:is|are|was|were) (?:removed|gone|absent|missing)| ,)",
    # Given a weight, unless it is only said to be one of ours: "the culprit is the car".
    rf"{LEADING} (?:feature|clue|factor|cue)s? (?:here )?(?:is|are) (?:the )?{_NOUN}{_ENDS}",
    rf"""(?:^(?=X (?:X )?(?:in|is|are|has|have|matters?) )|(?:^|(?:[,;:]|and|but|while|since
        |with) ){_THE} ){_NOUN}(?! of| (?:\w+ )?(?:is|are|was|:) (?:that|(?:the |an? )?[A-Z]+))(?= (?:(?!and|but
        |FEAT (?!is|are))\w+ ){{0,8}}{_CLAIM})""",
)
_CANDIDATE = r"(?:(?:option|alternative|candidate|guess|choice|label)s?|possibility|runner up|top prediction|the lead)"
_LABEL_SLOTS = (
    rf"(?:{_CANDIDATE} (?:(?:is|would be) an?|becomes|includes?)|(?:up|(?:second|next|likely) \w+) is) {_NOUN}{_ENDS}",
    rf"(?:^|(?:,|and|with|while|but) )(?:an? )?{_NOUN}(?= (?:{VERB}|as|takes) (?:\w+ ){{0,3}}{_CANDIDATE}\b)",
    rf"""(?:(?:switch|flip|shift|chang|chance|probabilit)\w* to|(?:classif|label|identif)\w+ (?:it |the scene )?as
        |label it|call the (?:scene|image)|predicts?|considered|also weighed|would (?:say|pick
        |choose)) (?:an? )?{_NOUN}(?=$| instead| [,(]| at | as well)""",
    rf"(?:SCENE(?: \( PCT \)| at PCT)? (?:, )?(?:or|and) (?:even )?an?|SCENE , SCENE (?:, )?(?:or|and)) {_NOUN}{_ENDS}",
    rf"(?:could|might) (?:also )?be an? {_NOUN}(?=$| (?:[,(]|or|at|with)(?!\S))",
    rf"(?:an?|and|or|(?:SCENE|SCENE at PCT|\)) ,) {_NOUN}(?= (?:\(|at) PCT)",
)
_SLOTS = [*(("THING", cue(each)) for each in _FEATURE_SLOTS), *(("PLACE", cue(each)) for each in _LABEL_SLOTS)]
_SLOT_WORDS = frozenset(map(singular, re.findall("[a-z]+", " ".join((*_FEATURE_SLOTS, *_LABEL_SLOTS)))))
_NO_OBJECT = re.compile(r".*(?:ly|ed|ness|ity|ive|ous|ful)|.{1,2}")
_OPENING = r"(?:(?:[,;-]|and|but|so|as|since|because|though|although|while|also|however) )*"
# Other verbs, and "is the ...", are mostly figures of speech for importance: "the stove wins", "sand is the star".
_IS = r"(?:is|are|was|were)(?! (?:\w+ly )?(?:the|an?|what|why|how|where) )|ha[sd]|have|came|looks?|belongs?"
_STATEMENT = cue(rf"""{_OPENING}(?:(?P<picture>(?:(?:the|this) (?:photo\w*|picture|image|scene)|it|this) (?:was
    |is)(?= (?:\w+ly )?(?:taken(?! (?:away|out|into|as))|shot|captured|filmed|located)))|(?P<which>which|whose)
    |{_A}FEAT(?: (?:and )?{_A}FEAT)?(?= (?:{_IS}) )|(?:the|your|their) (?P<noun>[a-z]+)(?!.* FEAT)
    |(?P<bare>it|they|there|you)(?= (?:is|are|was|were|have|looks?) )) (?P<said>\S.*)""")
_QUALIFIES = cue(r"(?:the|those|these|your) (?!nearby|surrounding|remaining|parked)([a-z]+)(?= FEAT)")
_WEIGHS = "|".join(each.pattern for each in (cues.SUPPORT, cues.OPPOSITION, cues.DIMINISHES, cues.INTENSIFIES))
_OF_THE_CLASSIFIER = cue(rf"""{_WEIGHS}|{_CLAIM}|{cues.WEIGHT}|SCENE|PCT|PTS|NUM(?! [a-z]+s\b)|(?:un|in|ir)?(?:import
    |signific|relev|probab|likel|confiden|certain|predict|classif|identif|detect|recogni|deci|effect|impact|chang|differ
    |distinguish|remov|mask|ignor|explain|boost|lower|rais|increas|decreas|reduc|drop|push|pull|strong|domina|follow
    |lead|essenti|dispens|negligi|minim|moderat|primar|trivial|register|consider|present|visible|appear|tip|informat
    |persua|central|algorithm|network)\w*|(?:model|system|table|label|result|outcome|answer|case|call|guess|verdict
    |chance|odds|other|alternative|option|scene|image|picture)s?|least|more|much|behind|same|enough|sway|the work
    |lifting|bottom|top|tied|it|me|my|both""")


def mark_unlisted(sentence: list[Token]) -> list[Token]:
    """No list names every object, so an unknown noun where only a feature or label fits becomes a THING or PLACE."""
    symbols = [token.symbol for token in sentence]
    symbols = ["X" if _may_be_noun(word, later) else word for word, later in pairwise([*symbols, ""])]
    for symbol, slot in _SLOTS if "X" in symbols else ():
        text = " ".join(symbols)
        for found in reversed(list(slot.finditer(text))):
            first = text.count(" ", 0, found.start("noun"))
            places = slice(first, first + found["noun"].count("X"))
            words = sentence[places]
            sentence[places] = [Token(symbol, words[0].start, words[-1].end, " ".join(each.symbol for each in words))]
            symbols[places] = [symbol]
    return sentence


def _may_be_noun(word: str, later: str) -> bool:
    is_word = word.isalpha() and word.islower() and not _NO_OBJECT.fullmatch(word)
    qualifies = later == "FEAT" or singular(later) in cues.ABSTRACT_NOUNS  # "the dominant cue"
    return is_word and not qualifies and not any(singular(word) in each for each in (_SLOT_WORDS, PLAIN_WORDS))


def check_inventions(clauses: list[Clause], terms: Terms, findings: Findings) -> None:
    advising = {clause.sentence for clause in clauses if cues.ADVICE.search(clause.text)}
    for earlier, clause in (pair for pair in pairwise([clauses[0], *clauses]) if not pair[1].declines):
        for group in (*clause.items, *clause.labels):
            before, after = clause.before(group.places[0]), clause.after(group.places[-1])
            is_denied = NEGATION.search(before) or cue(rf"^(?:{VERB} )+(?:not|no|absent|missing)").search(after)
            is_claimed = _CITES.search(before) or any(token.symbol in ("FEAT", "SCENE") for token in group.tokens)
            for token in (token for token in group.tokens if token.symbol in ("THING", "PLACE") and not is_denied):
                if is_claimed or not (clause.sentence in advising or token.name in terms.everyday):
                    findings.invented(token)
        for place, token in enumerate([] if clause.conditional else clause.tokens):
            if token.symbol in terms.conditions and _DESCRIBES.search(clause.before(place)):
                findings.flag("unknowable", "the table holds no weather, time or colour", token)
        if findings.asked.turn != "closing" and clause.sentence not in advising:
            _check_asides(clause, earlier.symbols[-1] == "FEAT", findings)
    exempt = {x.sentence for x in clauses if "PCT" in x.symbols and (findings.asked.removes or "would" in x.symbols)}
    exempt |= {x.sentence for x in clauses if x.declines and findings.asked.turn == "out_of_scope"}
    for clause in (x for x in clauses if not (x.conditional or x.sentence in exempt)):
        for *_, found, words in clause.find(_DENIES):
            it = [Token("FEAT", words[0].start, words[-1].end, x.name) for x in clause.inherited if x.start < 0]
            for token in (x for x in (it if re.search("it is .*features", found[0]) else words) if x.symbol == "FEAT"):
                findings.checked(importance_cell(findings.table.predictions[0], token.name))
                findings.flag("denied_feature", f"{spoken(token.name)} is in the table, so it is in the scene", token)


def note_mentions(clauses: list[Clause], findings: Findings) -> None:
    """A name with no claim attached still rests on its row."""
    labels, features = {cell.label for cell in findings.cells}, {cell.feature for cell in findings.cells}
    for clause in (clause for clause in clauses if not clause.declines):
        for place, token in enumerate(clause.tokens):
            if token.symbol == "SCENE" and token.name not in labels:
                findings.cells |= dict.fromkeys(map(chance_cell, findings.predictions([token.name])))
            elif token.symbol == "FEAT" and token.name not in features:
                subjects = findings.predictions(clause.labels_at(place))[:1]
                findings.cells |= dict.fromkeys(importance_cell(each, token.name) for each in subjects)


def _check_asides(clause: Clause, is_after_feature: bool, findings: Findings) -> None:
    """A plain statement about a thing ("the truck is carrying timber") can rest on no table."""
    for *_, found, (_, token) in clause.find(_QUALIFIES):
        is_owner = token.end - token.start > len(found[1])  # "the applicant's income"
        if not is_owner and singular(found[1]) not in PLAIN_WORDS and not _OF_THE_CLASSIFIER.search(found[1]):
            findings.flag("unknowable", "the table does not describe its features", token)
    said = _STATEMENT.match(clause.text)
    if not said or clause.removal == "clause" or clause.conditional or singular(said["noun"] or "") in PLAIN_WORDS:
        return
    is_of_question = findings.asked.turn == "out_of_scope" and not clause.items
    is_of_thing = is_of_question if said["bare"] else not said["which"] or is_after_feature
    has_content = any(word.islower() and singular(word) not in GENERAL_WORDS for word in said["said"].split())
    is_harmless = _OF_THE_CLASSIFIER.search(clause.text) or NEGATION.search(said["said"]) or " " not in said["said"]
    is_new = {problem.start for problem in findings.problems}.isdisjoint(token.start for token in clause.tokens)
    if is_new and (said["picture"] or (is_of_thing and has_content and not is_harmless)):
        findings.flag("unknowable", "the table holds no such fact", *clause.tokens[clause.symbols[0] in ",;-" :])
