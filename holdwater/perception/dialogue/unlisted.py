"""No list names every object, so an unknown noun also counts where only a feature or a label could stand."""

import re

from holdwater.perception.dialogue.cues import ITEM, PLAIN_WORDS, SCORE, VERB, cue
from holdwater.perception.dialogue.tokens import Token, singular

_NOUN = r"(?P<noun>X(?: X)?)"  # X is a word that has no other use
_THE = "(?:(?:the|an?|some) )?"
_OURS = r"FEAT(?: \( (?:\S+ ){1,5}\))?"
_NOTE = r"(?: \( (?:\S+ ){1,5}\))?"
_ENDS = rf"(?=$| (?:[,;:(-]|{VERB}|which|that|and|or|in|as|with|for|to|here|all|both|we|it|the|too)(?!\S))"
_ENDS_LIST = r"(?=$| (?:[,;(]|are|were|have|which|that|in|as|with|all|both|matter|play)(?!\S))"
_STARTS = r"(?:^|(?:the|,|and|but|while) )"
_WEIGHTY = (
    r"(?:important|key|crucial|critical|essential|main|strongest|vital|decisive|influential|significant"
    r"|(?:big|biggest|top|major|strong|leading) (?:reason|factor|clue|cue|driver|feature|influence))"
)
_FEATURE_SLOTS = (
    # In a list of features: last, in the middle, or first.
    rf"{_OURS} , {_THE}{_OURS} (?:, )?and (?:the|an?) {_NOUN}",
    rf"{_OURS} (?:, )?(?:and|or) {_THE}(?:\w+ed )?{_NOUN}{_ENDS_LIST}",
    rf"{_OURS} , {_THE}{_OURS} , {_THE}{_NOUN}(?=$| ,| and)",
    rf"{_OURS} , {_THE}{_NOUN}{_NOTE}(?= (?:, (?:and )?|and ){_THE}{ITEM})",
    rf"(?:^|(?:of|are|by|the|like|as|on|to|:) ){_NOUN}{_NOTE}(?= (?:and {_THE}FEAT|, {_THE}{_OURS} (?:,|and)))",
    # Taken away, or given as the reason.
    rf"(?:without|removing|remove|removed|masking|(?:take|took|taking) (?:out|away)) {_THE}{_NOUN}{_ENDS}",
    rf"(?:presence of|absence of|features like|features such as) {_THE}{_NOUN}{_ENDS}",
    rf"(?:because of|thanks to|due to|driven by|(?:relies|depends|leans|draws) on) the {_NOUN}{_ENDS}",
    rf"if (?:the|there (?:were|was) no) {_NOUN}(?= (?:is|are|was|were) (?:removed|gone|absent|missing)| ,)",
    # Given an importance.
    rf"{_STARTS}{_NOUN}(?= (?:\( (?:importance |score )?NUM \)|(?:has|have|with) (?:an? |the )?(?:\w+ )?importance))",
    rf"{_STARTS}{_NOUN}(?= (?:is|are) (?:also )?(?:an? |the )?(?:most |very )?{_WEIGHTY}(?! to (?!the)))",
    rf"{_WEIGHTY} (?:feature|clue|factor|cue)s? (?:here )?(?:is|are) (?:the )?{_NOUN}{_ENDS}",
    rf"(?:with|and) the (?:X )?{_NOUN}(?= as (?:an?|the|another) (?:\w+ ){{0,2}}(?:sign|clue|cue|factor|reason))",
    rf"{SCORE} of the {_NOUN}(?= is)",
    rf"(?:strong|high) importance (?:for|of) {_THE}{_NOUN}{_ENDS}",
    rf"(?:the|your) {_NOUN}(?= (?:also )?(?:help(?:s|ed)?|matters?|contributes?|supports?|backs it up)(?!\S))",
)
_LABEL_SLOTS = (
    rf"(?:option|alternative|possibility|candidate|guess|runner up) (?:is|would be) an? {_NOUN}{_ENDS}",
    rf"SCENE{_NOTE} (?:, )?(?:or|and) (?:even )?an? {_NOUN}{_ENDS}",
    rf"(?:could|might) (?:also )?be an? {_NOUN}(?=$| (?:[,(]|or|at|with)(?!\S))",
    rf"(?:an?|and|or) {_NOUN}(?= (?:\(|at) PCT)",
    rf"(?:SCENE|SCENE at PCT|\)) , {_NOUN}(?= (?:\(|at) PCT)",
)
_SLOTS = [*(("THING", cue(each)) for each in _FEATURE_SLOTS), *(("PLACE", cue(each)) for each in _LABEL_SLOTS)]
_SLOT_WORDS = frozenset(re.findall("[a-z]+", " ".join((*_FEATURE_SLOTS, *_LABEL_SLOTS))))
_NO_OBJECT = re.compile(r".*(?:ly|ed|ness|ity|ive|ous|ful)|.{1,2}")


def mark_unlisted(sentence: list[Token]) -> list[Token]:
    """The sentence, with such nouns turned into THING and PLACE."""
    symbols = ["X" if _may_be_noun(token.symbol) else token.symbol for token in sentence]
    sentence = list(sentence)
    for symbol, slot in _SLOTS if "X" in symbols else ():
        text = " ".join(symbols)
        for found in reversed(list(slot.finditer(text))):
            first = text.count(" ", 0, found.start("noun"))
            places = slice(first, first + found["noun"].count("X"))
            words = sentence[places]
            sentence[places] = [Token(symbol, words[0].start, words[-1].end, " ".join(each.symbol for each in words))]
            symbols[places] = [symbol]
    return sentence


def _may_be_noun(word: str) -> bool:
    is_word = word.isalpha() and word.islower() and not _NO_OBJECT.fullmatch(word)
    return is_word and word not in _SLOT_WORDS and singular(word) not in PLAIN_WORDS
