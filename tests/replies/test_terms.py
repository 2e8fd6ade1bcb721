import re

import pytest

from holdwater.replies.numerals import DIGITS, digit_values, numbers_in
from holdwater.replies.terms import split_terms


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("She's got $1,250.50, B52 and .5!", ["she", "s", "got", "1250.50", "b", "52", "and", ".5"]),
        ("दिल्ली है।", ["दिल्ली", "है"]),
        ("北京3个", ["北", "京", "3", "个"]),
        ("ひらがな", ["ひら", "らが", "がな"]),
    ],
)
def test_terms(text, terms):
    assert split_terms(text) == terms


def test_the_fast_path_finds_what_the_pattern_does():
    text = "Of 1,250.5 kg, 3/4 is -7 or .5 (2,7) on 1.2.3, é 12,3456."
    assert digit_values(text) == [float(each.replace(",", "")) for each in re.findall(DIGITS, text)]
    assert digit_values(r"70{,}000 and 1\,200") == [70000, 1200]


def test_exact_numbers():
    assert numbers_in("Twice -3, two dozen, 1/3 and a B52") == {"2", "-3", "24", "1/3", "52"}
