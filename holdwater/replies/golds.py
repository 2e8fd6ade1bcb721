"""Reads reference answers, and judges answers by them. Nothing but `correct` may depend on this module."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from holdwater.replies.choices import OPENING_CHOICE, opening_letters
from holdwater.replies.formulas import is_formula, read_formula
from holdwater.replies.latex import BOX_CLOSE, BOX_OPEN
from holdwater.replies.markup import plain, simplify
from holdwater.replies.meaning import holds, same_value
from holdwater.replies.numerals import DATE, NUMBER, SPELLED, with_usual_separators
from holdwater.replies.prose import asserted, listed, side_taken, without_aside
from holdwater.replies.quantities import split_period
from holdwater.replies.questions import Asked, asked_in
from holdwater.replies.values import UNIT_NOTE, VERDICTS, Context, as_text, read_value, type_of

_UNIT = re.compile(r" ?(?:%|°[CF]?)?(?: ?[A-Za-z][A-Za-z/.]{0,20}(?:\^[23]|[²³])?)?(?: [a-z]{2,20}(?:\^[23])?)?")
_ASSIGNMENT = re.compile(r"^[^\W\d]\w? ?= ?")
_LETTER_RUN = re.compile(r"(?=..)A?B?C?D?E?F?G?H?I?J?")
_TWO_READINGS = re.compile(r"-?\d++,\d++")
_PLAIN = re.compile(r"[1-9][0-9]{0,14}|yes|no|(?:im)?plausible")  # The commonest golds, which need no reading.
_LONGEST = 2000


class Gold(NamedTuple):
    answer: str
    answer_type: str


def read_gold(gold: str) -> Gold:
    """Normalise a reference answer, and tell its type. What is not understood is text."""
    if _PLAIN.fullmatch(gold):
        return Gold(gold, type_of(gold))
    phrase = _phrase(gold)
    bare = _ASSIGNMENT.sub("", UNIT_NOTE.sub("", phrase).rstrip("."))
    if not DATE.fullmatch(bare) and not opening_letters(phrase):
        formula = None if _TWO_READINGS.fullmatch(bare) else read_formula(phrase, is_typeset=True)
        if formula:
            return Gold(formula, type_of(formula))
    answer_type = _gold_type(bare)
    if answer_type != "text" and (answer := read_value(phrase, Context(answer_type))):
        return Gold(answer, "text" if split_period(answer)[1] else answer_type)
    return Gold(as_text(phrase), "text")


def is_right(answer: str | None, gold: str, question: str | None = None, phrase: str | None = None) -> bool:
    """Whether an answer, as `read_reply` gives it, is the gold or one of a JSON array of aliases.

    `phrase` is the reading's own. It may say more than the answer does: `B. 36` is right for a gold of 36.
    """
    return answer is not None and _is_right(answer, gold, question, phrase or answer)


@lru_cache(maxsize=1024)
def _is_right(answer: str, gold: str, question: str | None, phrase: str) -> bool:
    asked, golds = asked_in(question), _golds(gold, question)
    if answer in [each.answer for each in golds]:
        return True
    if asked.counted_in and read_value(phrase, Context("number")) in [each.answer for each in golds]:
        return True  # A gold may be the whole amount, whatever unit was asked for.
    return any(_matches(answer, phrase[:_LONGEST], each, asked) for each in golds)


@lru_cache(maxsize=64)
def _golds(gold: str, question: str | None) -> list[Gold]:
    """Every reading of every alias."""
    asked, golds = asked_in(question), []
    for alias in _aliases(gold):
        golds.append(read := read_gold(alias))
        phrase = _phrase(alias)
        if _TWO_READINGS.fullmatch(phrase) and (several := read_formula(phrase, is_typeset=True)):
            golds[-1:] = [Gold(several, "text")] if asked.wants_several else [read, Gold(several, "text")]
        elif _LETTER_RUN.fullmatch(phrase):
            golds.append(Gold(", ".join(phrase), "choice"))
        elif read.answer_type == "choice":
            golds += [read_gold(text)] if (text := _after_letter(phrase)) else []
        elif asked.options and (letter := read_value(phrase, Context("choice", asked))):
            golds.append(Gold(letter, "choice"))
    return list(dict.fromkeys(golds))


def _aliases(gold: str) -> list[str]:
    """An interval such as [1,9] is JSON too, but holds no strings."""
    if re.match(r'\s*+\[\s*+"', gold):
        try:
            return [str(alias) for alias in json.loads(gold) if alias is not None]
        except (ValueError, RecursionError):
            pass
    return [gold]


def _matches(answer: str, phrase: str, gold: Gold, asked: Asked) -> bool:
    answer_type = type_of(answer)
    if answer_type == "choice" and gold.answer_type != "choice":
        if answer.casefold() == gold.answer:
            return True
        phrase = asked.options.get(answer) or _after_letter(phrase)
        answer = read_value(phrase, Context()) or ""
        answer_type = type_of(answer)
    if (same := same_value(answer, gold.answer)) or not answer:
        return bool(same)
    if split_period(answer)[1] and split_period(gold.answer)[1]:
        return False
    if _TWO_READINGS.fullmatch(bare := phrase.rstrip(".")) and not asked.wants_several:
        return gold.answer in (read_formula(bare, is_typeset=True), read_value(bare, Context("number")))
    if gold.answer_type != "text":
        is_prose = answer_type == "text" and not is_formula(answer)
        may_hold = is_prose or (answer_type != gold.answer_type and gold.answer_type in ("yes_no", "plausibility"))
        return may_hold and read_value(asserted(phrase, asked), Context(gold.answer_type, asked)) == gold.answer
    if same is False and (is_formula(answer) or (answer_type != "text" and is_formula(gold.answer))):
        return False
    claim = asserted(phrase, asked)
    if len({holds(item, gold.answer, asked) for item in listed(claim, asked)}) > 1:
        return False  # One of several candidates is not the answer.
    if holds(side_taken(claim, asked) or without_aside(claim, asked), gold.answer, asked):
        return True
    if answer_type == "number" and len(NUMBER.findall(gold.answer)) > 1:
        return False  # One of several is not the answer.
    return answer not in VERDICTS and (holds(answer, gold.answer, asked) or holds(gold.answer, answer, asked))


def _after_letter(phrase: str) -> str:
    letter = OPENING_CHOICE.match(phrase)
    return phrase[letter.end() :].strip(" .:()-") if letter and len(opening_letters(phrase) or "") == 1 else ""


def _phrase(gold: str) -> str:
    phrase = simplify(gold).rpartition("####")[2]
    if BOX_OPEN in phrase:
        phrase = phrase.rpartition(BOX_OPEN)[2].partition(BOX_CLOSE)[0]
    return plain(phrase)


def _gold_type(phrase: str) -> str:
    if (word := phrase.lower()) in VERDICTS:
        return "plausibility" if word.endswith("plausible") else "yes_no"
    if DATE.fullmatch(phrase):
        return "date"
    if (letters := opening_letters(phrase)) and (
        phrase[0] == "(" or phrase[1:2] in "),  " or len(phrase) < 3 or "," in letters
    ):
        return "choice"
    phrase = with_usual_separators(phrase)
    number = NUMBER.match(phrase) or SPELLED.fullmatch(phrase)
    return "number" if number and _UNIT.fullmatch(phrase, number.end()) else "text"
