"""Reads the value in a phrase, by type, so that equal answers become equal strings."""

import re
from typing import NamedTuple

from holdwater.replies.choices import LETTERS, is_hedge, opening_letters, option_named, read_choice
from holdwater.replies.formulas import is_formula, read_formula
from holdwater.replies.markup import plain
from holdwater.replies.numerals import (
    DATE,
    NUMBER,
    SPELLED,
    date_value,
    number_value,
    spelled_value,
    with_usual_separators,
)
from holdwater.replies.prose import COMMENT, asserted, gist, listed, new_names
from holdwater.replies.quantities import has_open_number, is_open, with_period
from holdwater.replies.questions import Asked, asked_in
from holdwater.replies.terms import terms

ANSWER_TYPES = ("number", "yes_no", "plausibility", "choice", "date", "text")

VERDICTS = {"yes": "yes", "true": "yes", "plausible": "yes", "no": "no", "false": "no", "implausible": "no"}
_PLAUSIBILITY = {"yes": "plausible", "no": "implausible"}
_FLAGS = re.IGNORECASE | re.ASCII
# "No one knows" and "no more than 5" are no verdicts, so a "no" has to end its clause.
_YES_NO = re.compile(r"\b(?:(not )?(true|false)|(yes|no))\b(?= ?(?:[^\w /-]|- |$)| because| since| as )", _FLAGS)
_OPENING_YES_NO = re.compile(
    r"\W{0,3}(?:(yes|yeah|yep)\b|(?:no|nope|not at all|(?:of course|\w{1,9}ly) not|(true)|false)\b"
    r"(?= ?(?:[^\w -]|- |$)| (?:it|he|she|they|the|because) ))",
    _FLAGS,
)
_PLAUSIBLE = re.compile(
    r"(?:(?:\bnot|n't) (?:\w{1,12}ly )?(?:im|un)|(\bnot (?:\w{1,12} ){0,2}|n't (?:\w{1,12} ){0,2}|\bim|\bun|\b))"
    r"plausible",
    _FLAGS,
)
_UNDECIDED = re.compile(
    r"plausible ?(?:or|/|nor) ?(?:implausible|not)|(?:maybe )?yes,? ?(?:or|/|and|maybe) ?no\b|true ?(?:or|/) ?false"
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
_HEDGE = re.compile(r"(?:(?:about|approximately|around|roughly|exactly|only|just|[a-z] ?=) |[~≈(\"'+] ?)*+", _FLAGS)
_NAME_AND_NUMBER = re.compile(r"(?!A\.?D\.? )(?:[Tt]he )?(?:[A-Z][\w.'-]*+ ){1,4}\d++\.?|[A-Z]\w++-\d++\.?")
_YEAR = re.compile(r"(?<![\d$.,])(?:1\d|20)\d\d(?![.,]?\d)")
# A year, or the number in a name, is seldom what a sentence about people and places is there to say.
_INCIDENTAL = re.compile(
    r"\b(?:in|of|since|from|to|and|the|around) (?:1\d|20)\d\d\b|\(\d{4}\)| [A-Z][a-z]++[ -]\d{1,4}\b(?![.,]\d)"
)
_RATIO = re.compile(r"\d++ ?: ?\d[^=]*+$")
_SPACED_COLON = re.compile(r" ?: ?")
# A range, a bound, or a quantity in two units.
_NOT_ONE_NUMBER = re.compile(
    r"(?:\$?\d[\d,.]*+(?: to |–)\$?\d|between \$?\d|(?:more|less|fewer|greater) than \$?\d"
    r"|(?:the )?square root of|\d++ [mb]illion,? (?:and )?\d++ (?:thousand|million)"
    r"|\d++ (?:squared|cubed)\.?$|\d++ (?:hours?|minutes?|feet|foot),? (?:and )?\d++ (?:min|sec|inch))[^=]*+$",
    _FLAGS,
)
_WORDS_FOR_AMOUNTS = {"none": "0", "nothing": "0", "half": "0.5", "third": "1/3", "quarter": "0.25"}
_COPULA = re.compile(r" (?:is|are|equals|be|get|gives|to):? |: ")
_PLAIN_NUMBER = re.compile(r"-?\d++(?:[./]\d++)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
UNIT_NOTE = re.compile(r" \((?!or (?:maybe|perhaps|possibly))[^()]*+\)\.?$")
_SPACED_SIGN = re.compile(r" ?([^\w\s]) ?(?=\d)| ([-+=/×^]) ")
_ARTICLE = re.compile(r"(?:the|an?) (?=\w)")
# In "18 (9 + 9 = 18)" and "18, since 20 - 18 = 2" the sum only explains the answer.
_EXPLANATION = re.compile(r"[^\d=+*/×÷-]{0,40}?(?: \((?![^()=]*+\))|[,.;] |because|since)")
_SUM_IS = re.compile(
    r"(?:%? ?(?:[-+*/×÷x]|of|plus|minus|times|(?:divided|multiplied) by) ?\$?\d[\d.,]*+%?){1,12}"
    r" (?:is|equals|makes|gives)(?: equal to)? "
)
_ENUMERATION = re.compile(r"(?: [a-z]{1,20}){1,3}(?:,? and|,) \$?\d")
_TOTAL_OF = re.compile(
    r"total of (?=\$?\d)|\b(?:which is|or|for) (?=\$?\d[\d,.]{0,20} (?:[a-z]{1,20} ){0,2}in (?:total|all))"
)
_MULTIPLE = re.compile(r"dozen|hundred|thousand|illion|tenth")
_RECENT_RESULTS = 8
_BARE_WORDS = 6
_LONGEST_TEXT = 1000
# The commonest answers, which need none of the other rules.
_AMOUNT = re.compile(r"[$-]?(?:[1-9]\d{0,2},\d{3}|\d{1,15})(?:\.\d{1,9})?(?: (?!inf|squared|cubed)[a-z]{4,20})?\.?")
_OPENING_VERDICT = re.compile(r"(Yes|No|[Pp]lausible|[Ii]mplausible)(?:\.?$|, )")
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,99}")


class Context(NamedTuple):
    answer_type: str | None = None
    """As the user gave it. An answer of another type is none."""
    asked: Asked = asked_in(None)
    working: str = ""
    """The end of the reply, which tells results from givens."""


def type_of(answer: str) -> str:
    """The type of a normalised answer. A formula or a list of numbers is text."""
    if answer in VERDICTS:
        return "plausibility" if answer.endswith("plausible") else "yes_no"
    if _PLAIN_NUMBER.fullmatch(answer):
        return "number"
    return "choice" if LETTERS.fullmatch(answer) else "date" if _ISO_DATE.fullmatch(answer) else "text"


def read_value(phrase: str, context: Context, is_typeset: bool = False) -> str | None:
    """Return the answer in a plain phrase."""
    answer_type, asked, _ = context
    if answer_type in (None, "number") and _WHOLE_NUMBER.fullmatch(phrase) and not asked.options:
        return phrase
    if " " in phrase and _MULTIPLE.search(phrase) and asked.counted_in:
        phrase = re.sub(rf"(?<!\b[Aa]) {asked.counted_in}s?\b", "", phrase)
    if (
        answer_type in (None, "number")
        and _AMOUNT.fullmatch(phrase)
        and not asked.options
        and (amount := NUMBER.match(phrase))
    ):
        return number_value(amount)
    if answer_type is None and (verdict := _OPENING_VERDICT.match(phrase)) and not asked.options:
        return verdict[1].lower()
    if is_hedge(phrase):
        return None
    if not phrase.isascii():
        phrase = re.sub(r"\d", lambda digit: str(int(digit[0])), phrase)
    if answer_type:
        return _typed_value(phrase, answer_type, context, is_typeset)
    if asked.options and (letters := _choice(phrase, context)):
        return letters
    return _any_value(phrase, context, is_typeset)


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
        names = new_names(sentence, asked)
        if names or not is_sum:
            numbers = [number[0] for number in NUMBER.finditer(_INCIDENTAL.sub("", sentence))]
            return not names and any(number not in asked.text for number in numbers) and asked.wants_name
    if asked.text or not new_names(sentence, asked):
        return True
    return bool(NUMBER.search(_INCIDENTAL.sub("", sentence)))


def is_refusal(phrase: str) -> bool:
    return bool(_REFUSAL.search(phrase))


def _hedge_end(phrase: str) -> int:
    hedge = _HEDGE.match(phrase)
    return hedge.end() if hedge else 0


def _typed_value(phrase: str, answer_type: str, context: Context, is_typeset: bool = False) -> str | None:
    if answer_type == "number":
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
    if verdict := _opening_yes_no(phrase) or _plausibility(phrase):
        return verdict
    # "C. S. Lewis" and "A - B" choose no option.
    if (letters := opening_letters(phrase)) and not re.match(r"[A-Z]\. [A-Z]\.|[A-Z] - \w$|[K-Z]\. \w", phrase):
        return letters
    if (date := _date(phrase)) and (DATE.match(phrase) or not asked.wants_words or "date" in asked.terms):
        return date[:4] if asked.wants_year else date
    if asked.answer_type in ("yes_no", "plausibility") and (verdict := _yes_no(phrase) or _echo(phrase, asked)):
        return verdict
    if formula := _formula(phrase, context, is_typeset):
        return formula
    if _RATIO.match(phrase) or _NOT_ONE_NUMBER.match(phrase):
        return as_text(_SPACED_COLON.sub(":", COMMENT.split(phrase, maxsplit=1)[0]))
    start = _hedge_end(phrase)
    if not start and asked.answer_type != "number" and _NAME_AND_NUMBER.fullmatch(phrase):
        return as_text(phrase)
    opening = NUMBER.match(phrase, start) or SPELLED.match(phrase, start)
    may_be_title = asked.wants_name or (phrase[:1].isalpha() and not start and asked.answer_type != "number")
    if opening and may_be_title and phrase[opening.end() :].lstrip(" :")[:1].isupper():
        return _free_text(phrase, asked)  # A title, such as "12 Angry Men".
    has_number = NUMBER.search(phrase) or (asked.answer_type == "number" and SPELLED.search(phrase))
    if opening or (has_number and is_about_a_number(phrase, context)):
        is_bound = not opening and not asked.answer_type and phrase.count(" ") < 4 and has_open_number(phrase, asked)
        return as_text(phrase) if is_bound else _number(phrase, context)
    text = _yes_no(phrase) or _free_text(phrase, asked)
    if text and asked.answer_type == "number" and not is_typeset and not re.search(r"\d|inf|∞", text):
        return _WORDS_FOR_AMOUNTS.get(text)
    return spelled_value(spelled) if text and (spelled := SPELLED.fullmatch(text)) else text


def _echo(phrase: str, asked: Asked) -> str | None:
    """To "Is a whale a fish?", the verdict of "A whale is not a fish"."""
    said = terms(phrase)
    if not said or [word for word in said if word != "not"] != terms(asked.ask) or phrase.endswith("?"):
        return None
    return "no" if "not" in said else "yes"


def _choice(phrase: str, context: Context) -> str | None:
    options = context.asked.options
    if (letters := read_choice(phrase, options)) or not options or len(phrase) > _LONGEST_TEXT:
        return letters
    value = _any_value(phrase, Context(working=context.working), False)
    if value and (type_of(value) != "text" or is_formula(value)):
        same = [key for key, text in options.items() if _any_value(text, Context(), False) == value]
        if len(same) == 1 or is_formula(value) or opens_with_value(phrase):
            return same[0] if len(same) == 1 else None
    return option_named(asserted(phrase, context.asked), options)


def _formula(phrase: str, context: Context, is_typeset: bool) -> str | None:
    """The phrase as a formula, or what follows its last "is"."""
    if formula := read_formula(phrase, is_typeset or (("," in phrase) and context.asked.wants_several)):
        return formula
    *before, tail = _COPULA.split(phrase)
    return read_formula(tail) if before and not opens_with_value(phrase) else None


def _number(phrase: str, context: Context) -> str | None:
    if _NOT_ONE_NUMBER.match(phrase):
        return None
    phrase = with_usual_separators(phrase)
    start = _hedge_end(phrase)
    opening = NUMBER.match(phrase, start)
    equals = max(phrase.rfind("="), phrase.rfind("≈"))
    explained = opening and equals > 0 and _EXPLANATION.match(phrase, opening.end())
    if equals >= start and not explained and (result := NUMBER.search(phrase, equals)):
        return number_value(result)
    if opening and (said := _SUM_IS.match(phrase, opening.end())):
        result = NUMBER.match(phrase, said.end())
        return result and number_value(result)
    found = opening if opening and not _ENUMERATION.match(phrase, opening.end()) else SPELLED.match(phrase, start)
    if not found or (found[0].lower() == "one" and NUMBER.search(phrase)):
        found = None if is_refusal(phrase) else _number_in_sentence(phrase, context)
    if not found or is_open(found, context.asked):
        return None
    value = spelled_value(found) if found.re is SPELLED else number_value(found)
    return value and with_period(value, found)


def _number_in_sentence(sentence: str, context: Context) -> re.Match[str] | None:
    numbers: dict[str, re.Match[str]] = {}
    for number in NUMBER.finditer(sentence):
        if (value := number_value(number)) and not sentence.endswith(("not ", "n't "), 0, number.start()):
            numbers.setdefault(value, number)
    if len(numbers) < 2:
        return next(iter(numbers.values()), None) or SPELLED.search(sentence)
    if (words := _TOTAL_OF.search(sentence)) and (total := NUMBER.match(sentence, words.end())):
        return total
    if result := _latest_result(list(numbers), context.working):
        return numbers[result]
    given = {number_value(number) for number in NUMBER.finditer(context.asked.text)}
    new = [value for value in numbers if value not in given] or list(numbers)
    return numbers[next((value for value in new if bool(_YEAR.fullmatch(value)) == context.asked.wants_year), new[0])]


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
    negated, truth, word = verdicts[-1]
    return "yes" if (VERDICTS[(truth or word).lower()] == "yes") != bool(negated) else "no"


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


def _free_text(phrase: str, asked: Asked) -> str | None:
    if len(phrase) > _LONGEST_TEXT or not any(map(str.isalnum, phrase)) or _UNDECIDED.match(phrase):
        return None
    if is_refusal(phrase):  # "I am not sure, but it may be Oslo" still answers.
        phrase = phrase.partition(", but ")[2]
        if is_refusal(phrase) or not new_names(phrase, asked):
            return None
    main = COMMENT.split(asserted(phrase, asked), maxsplit=1)[0]
    if len(items := listed(main, asked)) > 2:
        return "; ".join(map(as_text, items))
    is_bare = main.count(" ") < _BARE_WORDS and not re.search(r"\b(?:is|was|are|were)\b|'s \w", main)
    is_sentence = not is_bare or (main.endswith(".") and main.count(" ") > 1 and asked.wants_name)
    return as_text((gist(phrase, asked) or "") if is_sentence else main) or None


def as_text(phrase: str) -> str:
    text = UNIT_NOTE.sub("", phrase).casefold().strip(" .,;:!?\"'“”‘。")
    article = _ARTICLE.match(text)
    return _SPACED_SIGN.sub(r"\1\2", text[article.end() :] if article else text)
