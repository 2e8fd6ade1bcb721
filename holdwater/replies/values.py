"""Reads the value in a phrase, by type, so that equal answers become equal strings."""

import ast
import re
import warnings
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from holdwater.replies.choices import after_letter, is_hedge, opening_letters, read_choice
from holdwater.replies.formulas import UNIT, read_formula
from holdwater.replies.markup import plain
from holdwater.replies.meaning import AS_WRITTEN, VERDICTS, same_answer, type_of
from holdwater.replies.numerals import (
    DATE,
    NUMBER,
    NUMBER_WORDS,
    SPELLED,
    date_value,
    number_value,
    spelled_value,
    value_of,
    with_usual_separators,
)
from holdwater.replies.prose import COMMENT, asserted, gist, holds, is_sentence, new_names, side_taken
from holdwater.replies.quantities import has_open_number, is_open, read_unit, unit_asked, with_unit
from holdwater.replies.questions import SEVERAL, Asked, asked_in
from holdwater.replies.terms import FUNCTION_WORDS, stem, terms, words

ANSWER_TYPES = ("number", "yes_no", "plausibility", "choice", "date", "text")

_PLAUSIBILITY = {"yes": "plausible", "no": "implausible"}
_FLAGS = re.IGNORECASE | re.ASCII
# "No one knows" and "no more than 5" are no verdicts, so a "no" has to end its clause.
_YES_NO = re.compile(r"\b(not )?(true|false|yes|no)\b(?= ?(?:[^\w /-]|- |$)| because| since| as )", _FLAGS)
_OPENING_YES_NO = re.compile(
    r"\W{0,3}(?:(yes|yeah|yep)\b(?!(?-i: [A-Z]\w))|(?:no|nope|not at all|(?:of course|\w{1,9}ly) not|(true)|false)\b"
    r"(?= ?(?:[^\w -]|- |$)| (?:it|he|she|they|the|because) ))",
    _FLAGS,
)
_PLAUSIBLE = re.compile(
    r"(?:(?:\bnot|n't) (?:\w{1,12}ly )?(?:im|un)|(\bnot (?:\w{1,12} ){0,2}|n't (?:\w{1,12} ){0,2}|\bim|\bun|\b))"
    r"plausible",
    _FLAGS,
)
_UNDECIDED = re.compile(
    r"plausible ?(?:or|/|nor) ?(?:implausible|not)|(?:maybe )?yes,? ?(?:or|/|and|maybe|\?) ?no\b|true ?(?:or|/) ?false"
    r"|\b(?:whether|if)\b[^.,;]{0,120}?(?:plausible|true|false)(?: or \w{1,12})?",
    _FLAGS,
)
_REFUSAL = re.compile(
    r"\b(?:n/a|unknown|unclear|undetermined|indeterminate|not applicable|not enough info|insufficient (?:info|data)"
    r"|(?:can ?not|can't|(?:unable|impossible|not possible) to) (?:be )?"
    r"(?:determin|answer|tell|say|calculat|provid|find|identif|proceed)"
    r"|(?:do not|don't) (?:know|have (?:enough|access|sufficient|any|that|the info|info))|not sure|no idea|I'm sorry"
    r"|please provide|question is incomplete|cannot (?:be \w++ly answer|access|predict)"
    r"|(?:does not|doesn't) (?:specify|provide (?:\w++ )?info)"
    r"|(?:no|not enough) (?:\w++ )?information|not (?:provided|specified|clear)|as an AI)",
    _FLAGS,
)
_HEDGE = re.compile(
    r"(?:(?:about|approximately|around|roughly|exactly|only|just|[a-z] ?=|in|at|on|after|(?:a )?total(?: of|:)?|USD"
    r"|A\.?D\.?|Rs\.?) |[~≈(\"'+] ?)*+",
    _FLAGS,
)
_NAME_AND_NUMBER = re.compile(r"(?!A\.?D\.? )(?:[Tt]he )?(?:[A-Z][\w.'-]*+ ){1,4}\d++\.?|[A-Z]\w++-\d++\.?")
_YEAR = re.compile(r"(?<![\d$.,])(?:1\d|20)\d\d(?![.,]?\d)")
# A year, or the number in a name, is seldom what a sentence about people and places is there to say.
_INCIDENTAL = re.compile(
    r"\b(?:[Ii]n|of|since|from|to|and|the|around) (?:1\d|20)\d\d\b|\(\d{4}\)| [A-Z][a-z]++[ -]\d{1,4}\b(?![.,]\d)"
)
_NO_OPTION = re.compile(r"[A-Z]\. [A-Z]\.|[A-Z] - \w$|[K-Z]\. \w|[A-Z]\. [a-z]")  # "C. S. Lewis" and "A - B"
_RATIO = re.compile(r"\d++ ?: ?\d[^=]*+$")
_SPACED_COLON = re.compile(r" ?: ?")
# A range, a bound, or a quantity in two units.
_NOT_ONE_NUMBER = re.compile(
    r"(?:\$?\d[\d,.]*+(?: to |–)\$?\d|between \$?\d|(?:more|less|fewer|greater) than \$?\d"
    r"|(?:the )?square root of|\d++ [mb]illion,? (?:and )?\d++ (?:thousand|million)"
    r"|\d++ (?:squared|cubed)\.?$|\d++ (?:(?:in|of|by|over|and) )?\d++(?: \d++)*+\.?$"
    r"|\d++(?: ?['′-] ?\d++)++[\"″.]?$)[^=]*+$",
    _FLAGS,
)
_WORDS_FOR_AMOUNTS = {"none": "0", "nothing": "0", "half": "0.5", "third": "1/3", "quarter": "0.25"}
_COPULA = re.compile(r" (?:is|are|equals|be|get|gives|to):? |: ")
_SPACED_SIGN = re.compile(r" ?([+=/×^]) ?(?=\d)| ([+=/×^]) ")
_ARTICLE = re.compile(r"(?:[Tt]he |[Aa]n |a |A (?!m(?:aj|in)or|flat|sharp|positive|negative|and |or ))(?=\w\w)")
# In "18 (9 + 9 = 18)" and "18, since 20 - 18 = 2" the sum only explains the answer.
_EXPLANATION = re.compile(r"[^\d=+*/×÷-]{0,40}?(?: \((?![^()=]*+\))|[,.;] |because|since|where)")
_RESULT_VERB = r"\b(?:is|are|be|equals?|equal to|makes?|gives?|costs?|holds?|needs?|takes?|or)"
_HAS_RESULT = re.compile(
    rf"(?:(?!because|since|which|that)[^,;(:—]|,(?=\d| or))*?(?:{_RESULT_VERB}(?<!or)|[^%], or) \$?\d[\d.,]*+\D*+$"
)
_AFTER_VERB = re.compile(rf"{_RESULT_VERB} $")
_ENUMERATION = re.compile(r"(?: [a-z]{1,20}){1,3}(?:,? and|,) \$?\d")
_TOTAL_OF = re.compile(
    r"(?<!reach a )(?<!to get a )total of (?=\$?\d)|\b(?:which is|or"
    r"|for) (?=\$?\d[\d,.]{0,20} (?:[a-z]{1,20} ){0,2}in (?:total|all))"
)
_SO = re.compile(
    r".*[,;] (?:and )?(?:so|therefore|thus|hence|making|giving|leaving)\b|(?:Since|Because|If|After|As) [^,]*+, "
)
# A number after these is the rest of "1 hour 35 minutes" or of "5 or 6", and one after those only a setting.
_SECOND_PART = re.compile(
    r"(?:\d (?:hours?|h|minutes?|feet|foot|ft|dollars?|pounds?|years?|weeks?|days?),?(?: and)?|\d(?: [a-z]++)?,? or"
    r"|\d to|between \S++ and) $"
)
_SETTING = re.compile(r"\b(?:in|on|at|for|of|over|after|with|from|per|by|every|to|which is)(?: the| an?| all| each)? $")
_GOES_ON = re.compile(r"(?:(?!st|nd|rd|th|(?i:[ap]\.?m|bc|ad))[A-Za-z]| ?[+*^√×] ?\S| \w++[+^√(])[^=≈]*+$")
_RECENT_RESULTS = 8
_LONGEST_TEXT = 2000
# The commonest answers, which need none of the other rules: an amount, alone or in a plain sentence or sum.
_FIGURE = r"[$-]?(?:[1-9]\d{0,2},\d{3}|[1-9]\d{0,15}|0)(?:\.\d{1,9})?"
_AMOUNT = re.compile(rf"{_FIGURE}(?: (?!inf|squared|cubed)[a-z]{{4,20}})?\.?")
_ONE_AMOUNT = re.compile(
    rf"(?:(?!Yes|No)(?:[A-Za-z',]{{2,}}+ |a )*+|[\d$(](?:[-+*/×÷()$.\d ]|x (?=\d))*+= ){_FIGURE}%?"
    r"(?: (?!inf|pi)[A-Za-z]{2,}+| a){0,20}+\.?"
)
_OPENING_VERDICT = re.compile(r"(Yes|No|[Pp]lausible|[Ii]mplausible)(?:\.?$|, )")
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,99}")


class Context(NamedTuple):
    answer_type: str | None = None
    """As the user gave it. An answer of another type is none."""
    asked: Asked = asked_in(None)
    working: str = ""
    """The end of the reply, which tells results from givens."""
    is_stated: bool = False
    """Whether the reply says that the phrase is its answer. A form that is not known then comes out as itself."""


def read_value(phrase: str, context: Context, is_typeset: bool = False) -> str | None:
    """Return the answer in a plain phrase."""
    answer_type, asked, *_ = context
    if answer_type in (None, "number") and not asked.options:
        if _WHOLE_NUMBER.fullmatch(phrase):
            return phrase
        if _AMOUNT.fullmatch(phrase) and (amount := NUMBER.match(phrase)):
            return with_unit(number_value(amount) or "", amount, asked)
        is_plain = _ONE_AMOUNT.fullmatch(phrase) and (answer_type or asked.answer_type) == "number"
        if is_plain and (number := _number(phrase, context)):
            return number
    verdict = None if answer_type else _OPENING_VERDICT.match(phrase)
    if verdict and not asked.options and (verdict.end() == len(phrase) or not asked.wants_order):
        return verdict[1].lower()
    if is_hedge(phrase):
        return None
    if not phrase.isascii():
        phrase = re.sub(r"\d", lambda digit: str(int(digit[0])), phrase)
    if asked.options and _names_two(phrase, asked):
        return None
    if answer_type:
        answer = _typed_value(phrase, answer_type, context, is_typeset)
    else:
        answer = (asked.options and _choice(phrase, context)) or _any_value(phrase, context, is_typeset)
    is_several = answer and "," in answer and type_of(answer) == "choice" and not asked.wants_order
    if answer and is_several and (asked.options or asked.wants_names or not asked.text):
        return ", ".join(sorted(set(answer.split(", "))))
    return answer or None


def _names_two(phrase: str, asked: Asked) -> bool:
    """Whether a letter comes with the text of another option."""
    text = after_letter(phrase)
    return bool(text) and text in asked.options.values() and text != asked.options.get(opening_letters(phrase) or "")


def read_literal(phrase: str) -> str | None:
    """A string or a collection of Python's, in one spelling."""
    if not re.match(r"b?['\"]|[\[({]", phrase) or len(phrase) > _LONGEST_TEXT:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.literal_eval(tree := ast.parse(phrase, mode="eval"))
        return ast.unparse(tree)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def opens_with_value(phrase: str) -> bool:
    """Whether the phrase starts with its value, as a direct answer does."""
    start = _hedge_end(phrase)
    if NUMBER.match(phrase, start) or SPELLED.match(phrase, start) or DATE.match(phrase):
        return True
    return bool(_opening_yes_no(phrase) or _PLAUSIBLE.match(phrase) or opening_letters(phrase))


def is_about_a_number(sentence: str, context: Context) -> bool:
    """Whether a number in the sentence is its answer, and not a detail of an answer in words."""
    asked = context.asked
    if asked.answer_type == "number" or "=" in context.working:
        return True
    if "date" in asked.terms and DATE.search(sentence):
        return True
    if asked.wants_words:
        is_sum = len(NUMBER.findall(asked.text)) > 1 and len(NUMBER.findall(context.working)) > 2
        names = new_names(sentence, asked) or side_taken(sentence, asked)
        if names or not is_sum:
            numbers = [number[0] for number in NUMBER.finditer(_INCIDENTAL.sub("", sentence))]
            return not names and any(number not in asked.text for number in numbers) and asked.wants_name
    if asked.text or not new_names(sentence, asked):
        return True
    return bool(NUMBER.search(_INCIDENTAL.sub("", sentence)))


def is_refusal(phrase: str, question: str = "") -> bool:
    """ "Unknown" is an answer where the question offers it."""
    refusal = _REFUSAL.search(phrase)
    return refusal is not None and refusal[0].lower() not in question.lower()


def _hedge_end(phrase: str) -> int:
    hedge = _HEDGE.match(phrase)
    return hedge.end() if hedge else 0


def _typed_value(phrase: str, answer_type: str, context: Context, is_typeset: bool = False) -> str | None:
    if answer_type == "number":
        phrase = _as_asked(phrase, context.asked)
        return _formula(phrase, context, is_typeset) or _number(phrase, context)
    if answer_type == "yes_no":
        verdict = _yes_no(phrase) or _plausibility(phrase)
        return verdict and VERDICTS[verdict]
    if answer_type == "plausibility":
        verdict = _opening_yes_no(phrase) or _plausibility(phrase) or _yes_no(phrase)
        return verdict and _PLAUSIBILITY.get(verdict, verdict)
    return _choice(phrase, context) if answer_type == "choice" else _date(phrase)


def _any_value(phrase: str, context: Context, is_typeset: bool) -> str | None:
    asked = context.asked
    if not any(map(str.isalnum, phrase)):
        return re.sub(r'^"(.+)"$', r"\1", phrase.removesuffix(".").strip()) if context.is_stated else None
    is_code = phrase[0] in "[({" and re.search("['\":]", phrase) and not opening_letters(phrase)
    if is_code and (literal := read_literal(phrase.removesuffix("."))):
        return literal
    is_prose = not context.is_stated or is_sentence(phrase, asked)
    if asked.wants_order and not asked.answer_type and not opening_letters(phrase) and len(terms(phrase)) > 1:
        listed = _COPULA.split(phrase, maxsplit=1)[-1] if is_sentence(phrase, asked) else phrase
        if asked.terms.issuperset(terms(listed)) or not is_prose:
            listed = re.sub(r",? and (?=\S++$)" if "," in listed else r"(?<=\d) (?=-?\d)", ", ", listed)
            listed = re.sub(r"^\[([^][]++)\]\.?$", r"\1", listed).replace(" < ", ", ")
            return _formula(listed, context, True) or listed.strip(" .").casefold()
    if verdict := _opening_yes_no(phrase) or _plausibility(phrase):
        return verdict
    if (letters := opening_letters(phrase)) and not _NO_OPTION.match(phrase):
        return letters
    is_detail = asked.wants_words or (asked.answer_type == "number" and not asked.wants_year)
    if (date := _date(phrase)) and (DATE.match(phrase) or not is_detail or "date" in asked.terms):
        return date[:4] if asked.wants_year else date
    if asked.answer_type in ("yes_no", "plausibility") and (verdict := _yes_no(phrase) or _echo(phrase, asked)):
        return verdict
    phrase = _as_asked(phrase, asked)
    if formula := _formula(phrase, context, is_typeset):
        return formula
    is_code = re.fullmatch(r"0\d++\.?", phrase) and asked.wants_code
    if is_code or _RATIO.match(phrase) or _NOT_ONE_NUMBER.match(with_usual_separators(phrase)):
        return as_text(_SPACED_COLON.sub(":", COMMENT.split(phrase, maxsplit=1)[0]))
    start = _hedge_end(phrase)
    if not start and asked.answer_type != "number" and _NAME_AND_NUMBER.fullmatch(phrase):
        return as_text(phrase)
    opening = NUMBER.match(with_usual_separators(phrase), start) or SPELLED.match(phrase, start)
    may_be_title = asked.wants_name or (phrase[:1].isalpha() and not start and asked.answer_type != "number")
    rest = opening.string[opening.end() :] if opening else ""
    rest = "" if read_unit(rest, asked)[0] else rest
    if may_be_title and re.match(r"[ :]*+[A-Z][a-z]{2}", rest):
        return _free_text(phrase, asked, is_prose)  # A title, such as "12 Angry Men".
    if not is_prose and _GOES_ON.match(rest):
        return as_text(phrase)  # A formula that is not known, and no more its first number than 2x is 2.
    has_number = NUMBER.search(phrase) or (asked.answer_type == "number" and SPELLED.search(phrase))
    may_hold_number = is_prose or asked.answer_type == "number" or "=" in phrase or ": " in phrase
    opening = None if start and is_prose and asked.wants_words else opening  # As in "In 2009, she left."
    if opening or (has_number and may_hold_number and is_about_a_number(phrase, context)):
        is_short = " or " not in phrase and not asked.answer_type and phrase.count(" ") < 4
        if is_short and has_open_number(phrase, asked):
            return as_text(phrase)
        if (number := _number(phrase, context)) or opening or not (asked.wants_words and is_prose):
            return number
    text = (is_prose and not asked.wants_words and _yes_no(phrase)) or _free_text(phrase, asked, is_prose)
    if text and asked.answer_type == "number" and not re.search(r"\d|inf|∞", text):
        is_fragment = is_prose or text.count(" ") > 2 or text.rpartition(" ")[2] in FUNCTION_WORDS
        return _WORDS_FOR_AMOUNTS.get(text, None if is_fragment else text)
    return spelled_value(spelled) if text and (spelled := SPELLED.fullmatch(text)) else text


def _echo(phrase: str, asked: Asked) -> str | None:
    """To "Is a whale a fish?", the verdict of "A whale is not a fish"."""
    said = terms(phrase)
    if not said or [word for word in said if word != "not"] != terms(asked.ask) or phrase.endswith("?"):
        return None
    return "no" if "not" in said else "yes"


def _choice(phrase: str, context: Context) -> str | None:
    """The letters that a phrase gives, or else those of the options whose text it is, or of the one that it holds."""
    asked, claim = context.asked, asserted(phrase, context.asked)
    if (letters := read_choice(phrase, claim, asked.options)) or not asked.options or len(phrase) > _LONGEST_TEXT:
        return letters
    bare = Context(working=context.working, is_stated=True)
    values = {key: _any_value(text, bare, False) for key, text in asked.options.items() if text}
    for items in ([claim], re.split(r",? and |, ", re.sub("^[Bb]oth ", "", claim))):
        said = [item and _any_value(item, bare, False) for item in items]
        named = [
            [key for key, value in values.items() if each and value and same_answer(each, value, asked.ask)]
            for each in said
        ]
        if all(len(keys) == 1 for keys in named):
            return ", ".join(keys[0] for keys in named)
    held = [key for key, text in asked.options.items() if holds(phrase, [text], asked_in(None))]
    return held[0] if len(held) == 1 and is_sentence(phrase, asked) else None


def _as_asked(phrase: str, asked: Asked) -> str:
    """What was asked for, as in "so m + n = 163", is only a name for the answer. A chance may be "1 in 6"."""
    left, equals, right = phrase.rpartition(", so ")[2].partition("=")
    sought = left.replace(" ", "") if equals and "=" not in asked.ask else ""
    if len(sought) > 2 and sought in asked.ask.replace(" ", ""):
        return f"x ={right}"
    if "half" in phrase:
        phrase = re.sub(r"^an? (\w++) and a half", r"1.5 \1", re.sub(r"^half an? (?!\w*illion|dozen)", "0.5 ", phrase))
    return re.sub(r"^(\d++) (?:in|out of) (?=\d)", r"\1/", phrase) if asked.wants_share else phrase


def _formula(phrase: str, context: Context, is_typeset: bool) -> str | None:
    """The phrase as a formula with its unit, or what follows its last "is"."""
    asked = context.asked
    is_list = "," in phrase and (asked.wants_several or asked.wants_order or "separated by" in asked.text)
    is_set = " and " in phrase and not asked.wants_order and bool(SEVERAL.search(context.working))
    formula = read_formula(phrase, is_typeset or is_list, is_set)
    if not formula and len(pieces := _COPULA.split(phrase)) > 1 and not opens_with_value(phrase):
        formula = read_formula(pieces[-1], False, is_set)
    unit = formula and (tail := UNIT.search(phrase.rstrip("."))) and read_unit(tail[0], asked)[0]
    return f"{formula} [{unit}]" if formula and unit and " " not in formula and unit != unit_asked(asked) else formula


def _number(phrase: str, context: Context) -> str | None:
    phrase = with_usual_separators(phrase)
    if _NOT_ONE_NUMBER.match(phrase):
        return None
    # The numbers in a reason, in an aside, and on the way to a conclusion are not the answer.
    is_direct = (first := NUMBER.match(phrase)) and not _ENUMERATION.match(phrase, first.end())
    if not is_direct and (lead := _SO.match(phrase)) and NUMBER.search(phrase, lead.end()):
        phrase = phrase[lead.end() :].lstrip(", ")
    if not is_direct and NUMBER.search(main := _without_reasons(phrase)):
        phrase = main
    start = _hedge_end(phrase)
    opening = NUMBER.match(phrase, start)
    equals = max(phrase.rfind("="), phrase.rfind("≈"))
    explained = opening and equals > 0 and _EXPLANATION.match(phrase, opening.end())
    if equals >= start and not explained and (result := NUMBER.search(phrase, equals)):
        found: re.Match[str] | None = result
    elif opening and not _is_subject(opening, context.asked):
        found = opening
    elif not (found := SPELLED.match(phrase, start)) or (found[0].lower() == "one" and NUMBER.search(phrase)):
        found = None if is_refusal(phrase) else _number_in_sentence(phrase, context)
    if not found or is_open(found, context.asked):
        return None
    return (value := value_of(found)) and with_unit(value, found, context.asked)


def _is_subject(opening: re.Match[str], asked: Asked) -> bool:
    """Whether a first number only leads to another, as in "3 pens cost $6" or "2 cats and 5 dogs"."""
    phrase, end = opening.string, opening.end()
    is_given = re.match(r" [a-z][a-z $]*+\d", phrase[end:]) and number_value(opening) in asked.numbers
    return bool(is_given or _ENUMERATION.match(phrase, end) or _HAS_RESULT.match(phrase, end))


def _without_reasons(phrase: str) -> str:
    phrase = re.sub(r" \([^()]*+\)(?! ?[-+*/×÷x=])", "", phrase)
    return re.split(r",? (?:because|since)\b|, which (?:is|was) (?!\W?\d|about|approx|equal)", phrase, maxsplit=1)[0]


def _counts(number: re.Match[str], asked: Asked) -> bool:
    """Whether what the question counts follows the number."""
    following = re.match(r"(?: [A-Za-z]++){0,3}", number.string[number.end() : number.end() + 60])
    said = words(following[0] if following else "")
    return not asked.counted.isdisjoint(map(stem, takewhile(lambda word: word not in FUNCTION_WORDS, said)))


def _number_in_sentence(sentence: str, context: Context) -> re.Match[str] | None:
    """Each clue narrows the candidates. None if several are left."""
    asked, numbers = context.asked, dict[str, re.Match[str]]()
    found = [*NUMBER.finditer(sentence)]
    if len(found) > 1 and not asked.wants_year and DATE.search(sentence):
        found = [*NUMBER.finditer(DATE.sub(lambda date: " " * len(date[0]), sentence))]
    is_given = asked.numbers.issuperset(map(value_of, found))
    spelled = (
        SPELLED.finditer(sentence) if is_given or not NUMBER_WORDS.keys().isdisjoint(sentence.lower().split()) else ()
    )
    for number in (*found, *(each for each in spelled if each[0] != "one" and (is_given or _counts(each, asked)))):
        if (value := value_of(number)) and not sentence.endswith(("not ", "n't "), 0, number.start()):
            numbers.setdefault(value, number)
    if len(numbers) < 2:
        return next(iter(numbers.values()), None) or SPELLED.search(sentence)
    if len(numbers) > _RECENT_RESULTS:
        return None
    latest = _latest_result(list(numbers), context.working)
    total = _TOTAL_OF.search(sentence)
    clues: list[Callable[[str], bool]] = [
        lambda value: not _SECOND_PART.search(sentence, 0, numbers[value].start()),
        lambda value: value not in asked.numbers or value == latest,
        lambda value: _counts(numbers[value], asked) or (total is not None and value == latest),
        lambda value: total is not None and numbers[value].start() == total.end(),
        lambda value: value == latest,
        lambda value: bool(_YEAR.fullmatch(value)) == asked.wants_year,
        lambda value: not _SETTING.search(sentence, 0, numbers[value].start()),
        lambda value: sentence[0].isdigit() and bool(_AFTER_VERB.search(sentence, 0, numbers[value].start())),
        lambda value: not re.match(r"(?: \w++)? left over", sentence[numbers[value].end() :]),
    ]
    left = list(numbers)
    for clue in clues:
        left = list(filter(clue, left)) or left
    return numbers[left[0]] if len(left) == 1 or all(map(_YEAR.fullmatch, left)) else None


def _latest_result(values: list[str], working: str) -> str | None:
    """Of the numbers in a sentence, the one that was worked out last is the answer; the rest repeat the question."""
    for after_equals in reversed(working.replace("≈", "=").rsplit("=", _RECENT_RESULTS)[1:]):
        result = NUMBER.search(plain(after_equals[:60]))
        if result and (value := number_value(result)) in values:
            return value
    return None


def _opening_yes_no(phrase: str) -> str | None:
    opening = _OPENING_YES_NO.match(phrase)
    return ("yes" if opening.lastindex else "no") if opening and not _UNDECIDED.match(phrase) else None


def _yes_no(phrase: str) -> str | None:
    if opening := _opening_yes_no(phrase):
        return opening
    verdicts = _YES_NO.findall(_UNDECIDED.sub("", phrase))
    if not verdicts:
        return None
    negated, word = verdicts[-1]
    return "yes" if (VERDICTS[word.lower()] == "yes") != bool(negated) else "no"


def _plausibility(phrase: str) -> str | None:
    if "lausible" not in phrase.lower() or not (verdict := _PLAUSIBLE.search(_UNDECIDED.sub("", phrase))):
        return None
    return "implausible" if verdict[1] else "plausible"


def _date(phrase: str) -> str | None:
    # "The day after 07/07/1971 is 07/08/1971" ends on its answer; "07/08/1971, the day after ..." opens with it.
    dates = list(DATE.finditer(phrase))
    if not dates:
        return None
    said = [date for date in dates if phrase.endswith((" is ", " was ", " be ", "= ", ": "), 0, date.start())]
    return date_value(said[-1] if said else dates[0] if dates[0].start() == 0 else dates[-1])


def _free_text(phrase: str, asked: Asked, is_prose: bool) -> str | None:
    if len(phrase) > _LONGEST_TEXT or _UNDECIDED.match(phrase):
        return None
    if is_refusal(phrase, asked.text):  # "I am not sure, but it may be Oslo" still answers.
        phrase = phrase.partition(", but ")[2]
        if is_refusal(phrase) or not new_names(phrase, asked):
            return None
    main = COMMENT.split(asserted(phrase, asked), maxsplit=1)[0]
    is_long = is_prose and (main.count(" ") > 6 or (main.endswith(".") and main.count(" ") > 2 and asked.wants_name))
    return as_text(gist(phrase, asked) if is_long or is_sentence(main, asked) else main) or None


def as_text(phrase: str) -> str:
    text = re.sub(r"(?<=[a-z]{3})-$", "", phrase).strip(" .,;:!?\"'“”‘。।") or phrase
    text = text[article.end() :] if (article := _ARTICLE.match(text)) else text
    return _SPACED_SIGN.sub(r"\1\2", text if AS_WRITTEN.fullmatch(text) else text.casefold())
