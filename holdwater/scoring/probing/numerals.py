"""The numbers in a question, by value, whether in digits or in words."""

import re

from holdwater.replies.numerals import NUMBER, SPELLED, number_value, spelled_value

_AMOUNTS = {"half": "0.5", "twice": "2", "double": "2", "thrice": "3", "triple": "3", "dozen": "12"}


def numbers_in(text: str) -> set[str]:
    numbers = {number_value(found) or found[0] for found in NUMBER.finditer(text)}
    rest = NUMBER.sub(" ; ", text)
    numbers.update(map(spelled_value, SPELLED.finditer(rest)))
    rest = SPELLED.sub(" ; ", rest)
    numbers.update(_AMOUNTS[word] for word in re.findall(r"\w+", rest.casefold()) if word in _AMOUNTS)
    return numbers | set(re.findall(r"\d+", rest))  # those of times, dates and names such as B52


def keeps_numbers(question: str, paraphrase: str) -> bool:
    """No number is lost or added. The word "one" may come and go, since it is as often a pronoun."""
    changed = numbers_in(question) ^ numbers_in(paraphrase)
    if changed == {"1"}:
        return "1" not in numbers_in(re.sub(r"(?i)\bone\b", "", f"{question}\n{paraphrase}"))
    return not changed
