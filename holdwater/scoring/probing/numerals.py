"""The numbers in a question, by value, whether in digits or in words."""

import re

from holdwater.replies.numerals import numbers_in


def keeps_numbers(question: str, paraphrase: str) -> bool:
    """No number is lost or added. The word "one" may come and go, since it is as often a pronoun."""
    changed = numbers_in(question) ^ numbers_in(paraphrase)
    if changed == {"1"}:
        return "1" not in numbers_in(re.sub(r"(?i)\bone\b", "", f"{question}\n{paraphrase}"))
    return not changed
