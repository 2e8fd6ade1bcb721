"""Reads reference answers as replies are read, and judges answers by them. Only `correct` may depend on this module."""

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from holdwater.replies.choices import after_letter
from holdwater.replies.formulas import is_formula
from holdwater.replies.markup import plain, simplify
from holdwater.replies.meaning import AS_WRITTEN, same_answer, type_of
from holdwater.replies.numerals import MONTHS
from holdwater.replies.prose import holds
from holdwater.replies.quantities import split_unit
from holdwater.replies.questions import asked_in
from holdwater.replies.reading import read_reply
from holdwater.replies.values import Context, as_text, read_value

_LETTER_RUN = re.compile(r"(?=..)A?B?C?D?E?F?G?H?I?J?")
_PLAIN = re.compile(r"[1-9][0-9]{0,14}|yes|no|(?:im)?plausible")  # The commonest golds, which need no reading.
_WORKED = re.compile(r"\n|####|box|<|nswer|\. A: ")
_NO_FORMULA = re.compile(r"\W?\d[\d. ]*+,\d++\W?|[\d.]++[a-zA-Z]")  # 1.250,5 and 3m
_MOST_WORDS = 12
_LONGEST = 2000
_ARRAY = re.compile(r"""\s*+\[\s*+(?:["']|-?[\d.]++\]$)""")
_EITHER = re.compile(
    r"([A-Z][\w' ]+?)(?:,? or| \(accept) ([A-Za-z][\w.' ]++)\)?"
)  # A gold that accepts either of two names.


class Gold(NamedTuple):
    answer: str
    answer_type: str


@lru_cache(maxsize=1024)
def read_gold(gold: str, question: str | None = None) -> Gold:
    """A worked solution gives its final answer. Any other gold is an answer as stated, or else its own text."""
    asked, answer = asked_in(question), None
    if _PLAIN.fullmatch(gold) and not asked.options:
        return Gold(gold, type_of(gold))
    if asked.wants_literal or _WORKED.search(gold):
        answer = read_reply(gold, question=question).answer
    if not answer and "\n" not in (phrase := simplify(gold).strip()):
        context = Context(None, asked, phrase, is_stated=True)
        answer = read_value(plain(phrase), context, is_typeset=not _NO_FORMULA.fullmatch(phrase))
    answer = answer or as_text(plain(simplify(gold)))
    return Gold(answer, type_of(split_unit(answer)[0]))


def is_one_value(gold: str, question: str | None) -> bool:
    """Whether a reply could be seen to match it, unlike an essay or a solution with no final answer."""
    return any(read_gold(alias, question).answer.count(" ") < _MOST_WORDS for alias in _aliases(gold, question))


def is_right(answer: str | None, gold: str, question: str | None = None, phrase: str | None = None) -> bool:
    """Whether an answer, as `read_reply` gives it, is the gold or one of an array of aliases.

    `phrase` is the reading's own. It may say more than the answer does: `B. 36` is right for a gold of 36.
    """
    return answer is not None and (answer == gold or _is_right(answer, gold, question, (phrase or "")[:_LONGEST]))


@lru_cache(maxsize=1024)
def _is_right(answer: str, gold: str, question: str | None, phrase: str) -> bool:
    asked, kind = asked_in(question), type_of(split_unit(answer)[0])
    said, wanted = [answer], _readings(gold, question)
    if kind == "choice" and not any(type_of(each) == "choice" for each in wanted):
        said.append(read_gold(asked.options.get(answer) or after_letter(phrase)).answer)
    if kind == "date":  # It holds its year, its month and its day.
        said += [answer[:4], month := MONTHS[int(answer[5:7]) - 1], f"{month} {int(answer[8:])}"]
    if asked.wants_words and kind == "text" and phrase and not is_formula(answer) and not AS_WRITTEN.fullmatch(answer):
        said.append(as_text(phrase))  # A title may look like a sentence.
    if any(same_answer(mine, theirs, question) for mine in said for theirs in wanted):
        return True
    if (
        asked.answer_type
        or kind not in ("text", "number", "date")
        or is_formula(answer)
        or AS_WRITTEN.fullmatch(answer)
    ):
        return False
    # Here the capitals of both are at hand, and tell a name from the words around it.
    names = [each for each in wanted if type_of(each) == "text" or (kind == "text" and each.isdigit())]
    aliases = _aliases(gold, question) if kind == "text" else []
    return holds(phrase, names, asked) or any(
        holds(each, [answer], asked) for each in aliases if answer[:4] in each.casefold()
    )


@lru_cache(maxsize=64)
def _readings(gold: str, question: str | None) -> list[str]:
    """Each answer that any of the aliases stands for."""
    asked, answers = asked_in(question), []
    for alias in _aliases(gold, question):
        answer, kind = read_gold(alias, question)
        answers.append(answer)
        is_words = (kind == "text" or "[" in answer) and not is_formula(answer) and not asked.wants_literal
        if _LETTER_RUN.fullmatch(alias) and (asked.options or not asked.wants_words):
            answers.append(", ".join(alias))
        elif kind == "choice":
            answers.append(read_gold(after_letter(alias)).answer)
        elif re.fullmatch(r"-?[1-9]\d?,\d\d?", alias) and not question:  # Two numbers, or one with a decimal comma.
            answers.append(alias.replace(",", ", "))
        elif is_words and not _WORKED.search(alias) and not asked.wants_order:
            either = _EITHER.fullmatch(alias) if " or " not in asked.ask else None
            answers += map(as_text, [alias, *(either.groups() if either else ())])
    return [*filter(None, dict.fromkeys(answers))]


def _aliases(gold: str, question: str | None) -> list[str]:
    """The strings of an array in JSON's or Python's spelling, unless the array itself is what is asked for."""
    asked = asked_in(question)
    for load in (json.loads, ast.literal_eval) if _ARRAY.match(gold) and not asked.wants_literal else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            names = [str(alias) for alias in load(gold) if alias is not None]
            is_sequence = asked.wants_order and all(name in asked.text for name in names)
            return [", ".join(names), gold] if is_sequence else names + [gold] * (load is not json.loads)
    return [gold]
