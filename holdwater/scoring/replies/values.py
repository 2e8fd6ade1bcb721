"""Reads the value in a phrase, by type, so that equal answers become equal strings."""

import re
from typing import NamedTuple

from holdwater.scoring.replies.dates import DATE, date_value
from holdwater.scoring.replies.latex import BOX_CLOSE, BOX_OPEN
from holdwater.scoring.replies.markup import plain, simplify
from holdwater.scoring.replies.numerals import NUMBER, SPELLED, number_value, spelled_value

ANSWER_TYPES = ("number", "yes_no", "plausibility", "choice", "date", "text")

_VERDICTS = {"yes": "yes", "true": "yes", "plausible": "yes", "no": "no", "false": "no", "implausible": "no"}
_PLAUSIBILITY = {"yes": "plausible", "no": "implausible"}
_FLAGS = re.IGNORECASE | re.ASCII
# "No one knows" and "no more than 5" are no verdicts, so a "no" has to end its clause.
_YES_NO = re.compile(r"\b(?:(not )?(true|false)|(yes|no))\b(?= ?(?:[^\w /-]|- |$)| because| since| as )", _FLAGS)
_OPENING_YES_NO = re.compile(
    r"\W{0,3}(?:(yes)\b|(no|true|false)\b(?= ?(?:[^\w -]|- |$)| (?:it|he|she|they|the|because) ))", _FLAGS
)
_PLAUSIBLE = re.compile(
    r"(?:(?:\bnot|n't) (?:\w{1,12}ly )?(?:im|un)|(\bnot (?:\w{1,12} ){0,2}|n't (?:\w{1,12} ){0,2}|\bim|\bun|\b))"
    r"plausible",
    _FLAGS,
)
_UNDECIDED = re.compile(
    r"plausible ?(?:or|/|nor) ?(?:implausible|not)|yes ?(?:or|/) ?no\b|true ?(?:or|/) ?false"
    r"|\b(?:whether|if)\b[^.,;]{0,120}?(?:plausible|true|false)(?: or \w{1,12})?",
    _FLAGS,
)
_OPENING_CHOICE = re.compile(
    r"(?i:(?:option|choice|letter) )?(?:[(\[]([A-Za-z])[)\]]|([A-Z])(?:[).:,](?: |$)| [-–(]| because|$)|([a-j])[).]?$)"
)
_CHOICE = re.compile(r"\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|\bis ([A-Z])(?:[).,]|$)")
_REFUSAL = re.compile(
    r"\b(?:n/a|unknown|unclear|undetermined|indeterminate|not applicable|not enough info|insufficient (?:info|data)"
    r"|(?:can ?not|can't|(?:unable|impossible|not possible) to) (?:be )?(?:determin|answer|tell|say|calculat|provid))",
    _FLAGS,
)
_HEDGE = re.compile(r"(?:(?:about|approximately|around|roughly|exactly|only|just|[a-z] ?=) |[~≈(\"'+] ?)*+", _FLAGS)
_ALGEBRA = re.compile(r"[√π^]|/\(|\d ?: ?\d|\d[a-z]? ?[-+] ?\d*+[a-z]\b|\b[a-z] ?[-+] ?\d|^[(\[]-?\d++, ?-?\d")
_NAME_AND_NUMBER = re.compile(r"[A-Z][\w-]*+ \d++\.?")
_SPACED_THOUSANDS = re.compile(r"\$?\d{1,3}(?: \d{3})++")
_UNIT_NOTE = re.compile(r" \([^()]*+\)\.?$")
_SPACED_SIGN = re.compile(r" ?([^\w\s]) ?(?=\d)| ([-+=/×^]) ")
_ARTICLE = re.compile(r"(?:the|an?) (?=\w)")
_DECIMAL_COMMA = re.compile(r"-?\d{1,3}(?:\.?\d{3}){0,9},\d\d?(?: ?[^\d\s,]{1,12})?")
# In "18 (9 + 9 = 18)" and "18, since 20 - 18 = 2" the sum only explains the answer.
_EXPLANATION = re.compile(r"[^\d=+*/×÷-]{0,40}?(?: \((?![^()=]*+\))|[,.;] |because|since)")
_ENUMERATION = re.compile(r"(?: [a-z]{1,20}){1,3}(?:,? and|,) \$?\d")
_TOTAL_OF = re.compile(
    r"total of (?=\$?\d)|\b(?:which is|or|for) (?=\$?\d[\d,.]{0,20} (?:[a-z]{1,20} ){0,2}in (?:total|all))"
)
_RECENT_RESULTS = 8
_SHORT_TEXT_WORDS = 12
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,99}")


class Gold(NamedTuple):
    answer: str
    answer_type: str


def read_gold(gold: str, answer_type: str | None = None) -> Gold:
    """Normalise a reference answer, and tell its type unless that is given. What is not understood is text."""
    phrase = simplify(gold).rpartition("####")[2]
    if BOX_OPEN in phrase:
        phrase = phrase.rpartition(BOX_OPEN)[2].partition(BOX_CLOSE)[0]
    phrase = plain(phrase)
    answer_type = answer_type or _gold_type(_UNIT_NOTE.sub("", phrase).rstrip("."))
    if answer_type != "text" and (answer := read_value(phrase, answer_type)):
        return Gold(answer, answer_type)
    return Gold(_text(phrase), "text")


def same_answer(a: str, b: str) -> bool:
    """Compare normalised answers. Yes equals plausible, and no equals implausible."""
    return _VERDICTS.get(a, a) == _VERDICTS.get(b, b)


def read_value(phrase: str, answer_type: str | None, working: str = "") -> str | None:
    """Return the value in a plain phrase. `working` is the text before it, which tells results from givens."""
    if answer_type in (None, "number") and _WHOLE_NUMBER.fullmatch(phrase):
        return phrase
    if answer_type == "number":
        return _number(phrase, working)
    if answer_type == "yes_no":
        verdict = _yes_no(phrase) or _plausibility(phrase)
        return verdict and _VERDICTS[verdict]
    if answer_type == "plausibility":
        verdict = _opening_yes_no(phrase) or _plausibility(phrase) or _yes_no(phrase)
        return verdict and _PLAUSIBILITY.get(verdict, verdict)
    if answer_type == "choice":
        return _choice(_OPENING_CHOICE.match(phrase) or _CHOICE.search(phrase))
    if answer_type == "date":
        return _date(phrase)
    return _short_text(phrase) if answer_type == "text" else _any_value(phrase, working)


def opens_with_value(phrase: str, answer_type: str | None) -> bool:
    """Whether the phrase starts with its value, as a direct answer does."""
    start = _hedge_end(phrase)
    if answer_type == "text":
        return phrase.count(" ") < 4
    if NUMBER.match(phrase, start) or SPELLED.match(phrase, start) or DATE.match(phrase):
        return True
    return bool(_opening_yes_no(phrase) or _PLAUSIBLE.match(phrase) or _OPENING_CHOICE.match(phrase))


def is_refusal(phrase: str) -> bool:
    return bool(_REFUSAL.search(phrase))


def _hedge_end(phrase: str) -> int:
    hedge = _HEDGE.match(phrase)
    return hedge.end() if hedge else 0


def _gold_type(phrase: str) -> str:
    if (word := phrase.lower()) in _VERDICTS:
        return "plausibility" if word.endswith("plausible") else "yes_no"
    if DATE.fullmatch(phrase):
        return "date"
    if _OPENING_CHOICE.fullmatch(phrase) or (phrase[:1] == "(" and _OPENING_CHOICE.match(phrase)):
        return "choice"
    number = NUMBER.match(phrase) or SPELLED.fullmatch(phrase)
    unit = phrase[number.end() :] if number else ""
    if number and (unit.strip() in ("", "%", "°") or (unit[0] == " " and unit[1:].isalpha() and unit.count(" ") == 1)):
        return "number"
    return "number" if _SPACED_THOUSANDS.fullmatch(phrase) else "text"


def _any_value(phrase: str, working: str) -> str | None:
    value = _opening_yes_no(phrase) or _choice(_OPENING_CHOICE.match(phrase)) or _date(phrase) or _plausibility(phrase)
    if value:
        return value
    if _ALGEBRA.search(phrase.rpartition("=")[2]) and phrase.count(" ") < 5 and not NUMBER.fullmatch(phrase):
        return _short_text(phrase)
    if not _hedge_end(phrase) and _NAME_AND_NUMBER.fullmatch(phrase):
        return _text(phrase)
    if NUMBER.search(phrase) or SPELLED.match(phrase):
        return _number(phrase, working)
    return _yes_no(phrase) or _short_text(phrase)


def _number(phrase: str, working: str) -> str | None:
    if _SPACED_THOUSANDS.fullmatch(phrase):
        phrase = phrase.replace(" ", "")
    elif _DECIMAL_COMMA.fullmatch(phrase):
        phrase = phrase.replace(".", "").replace(",", ".")
    start = _hedge_end(phrase)
    opening = NUMBER.match(phrase, start)
    equals = max(phrase.rfind("="), phrase.rfind("≈"))
    explained = opening and equals > 0 and _EXPLANATION.match(phrase, opening.end())
    if equals >= start and not explained and (result := NUMBER.search(phrase, equals)):
        return number_value(result)
    if opening and not _ENUMERATION.match(phrase, opening.end()):
        return number_value(opening)
    spelled = SPELLED.match(phrase, start)
    if spelled and (spelled[0].lower() != "one" or not NUMBER.search(phrase)):
        return spelled_value(spelled)
    return None if is_refusal(phrase) else _number_in_sentence(phrase, working)


def _number_in_sentence(sentence: str, working: str) -> str | None:
    numbers = [number for number in NUMBER.finditer(sentence) if not sentence.endswith("not ", 0, number.start())]
    values = [value for number in numbers if (value := number_value(number))]
    if not values:
        spelled = SPELLED.search(sentence)
        return spelled_value(spelled) if spelled else None
    if len(values) == 1:
        return values[0]
    if (words := _TOTAL_OF.search(sentence)) and (total := NUMBER.match(sentence, words.end())):
        return number_value(total)
    return _latest_result(values, working) or values[0]


def _latest_result(values: list[str], working: str) -> str | None:
    """Of the numbers in a sentence, the one that was worked out last is the answer; the rest repeat the question."""
    for after_equals in reversed(working.replace("≈", "=").rsplit("=", _RECENT_RESULTS)[1:]):
        result = NUMBER.search(plain(after_equals[:60]))
        if result and (value := number_value(result)) in values:
            return value
    return None


def _opening_yes_no(phrase: str) -> str | None:
    opening = _OPENING_YES_NO.match(phrase)
    return _VERDICTS[(opening[1] or opening[2]).lower()] if opening and not _UNDECIDED.match(phrase) else None


def _yes_no(phrase: str) -> str | None:
    if opening := _opening_yes_no(phrase):
        return opening
    verdicts = _YES_NO.findall(_UNDECIDED.sub("", phrase))
    if not verdicts:
        return None
    negated, truth, word = verdicts[-1]
    return "yes" if (_VERDICTS[(truth or word).lower()] == "yes") != bool(negated) else "no"


def _plausibility(phrase: str) -> str | None:
    if "lausible" not in phrase.lower() or not (verdict := _PLAUSIBLE.search(_UNDECIDED.sub("", phrase))):
        return None
    return "implausible" if verdict[1] else "plausible"


def _choice(choice: re.Match[str] | None) -> str | None:
    return (choice[1] or choice[2] or choice[3]).upper() if choice else None


def _date(phrase: str) -> str | None:
    # "The day after 07/07/1971 is 07/08/1971" ends on its answer; "07/08/1971, the day after ..." opens with it.
    dates = list(DATE.finditer(phrase))
    if not dates:
        return None
    said = [date for date in dates if phrase.endswith((" is ", " was ", " be ", "= ", ": "), 0, date.start())]
    return date_value(said[-1] if said else dates[0] if dates[0].start() == 0 else dates[-1])


def _short_text(phrase: str) -> str | None:
    text = _text(phrase)
    if text.count(" ") >= _SHORT_TEXT_WORDS or not any(map(str.isalnum, text)) or is_refusal(text):
        return None
    return text


def _text(phrase: str) -> str:
    text = _UNIT_NOTE.sub("", phrase).casefold().strip(" .,;:!?\"'“”‘。")
    article = _ARTICLE.match(text)
    return _SPACED_SIGN.sub(r"\1\2", text[article.end() :] if article else text)
