import numpy as np
import pyarrow as pa
import pytest

from holdwater.scoring.measures.agreement.likeness import likeness, terms_of


@pytest.mark.parametrize(
    ("premise", "hypothesis", "mutual", "forward"),
    [
        ("Four cups, $1,000.", "1000 CUP four", 1, 1),
        ("a b c", "b c d", 2 / 4, 2 / 3),
        ("Multiplying 2.5*4=10", "multiply 2.5 * 4 = 10", 1, 1),
        ("add 3 and 4", "add 3", 0.6 * 2 / 4, 1),
        ("add 3", "add 3 and 4", 0.6 * 2 / 4, 0.6 * 2 / 4),
        ("Über", "über unter", 1 / 2, 1 / 2),
        ("他有3个苹果。", "苹果有3个", 5 / 6, 1),
        ("แมวกินปลา", "แมวกิน", 5 / 8, 1),
        ("किताब है।", "किताब", 1 / 2, 1),
        ("", "a", 0, 0),
        ("+", "?", 0, 0),
    ],
)
def test_likeness_is_the_share_of_terms_in_common(premise, hypothesis, mutual, forward):
    pair = terms_of(pa.array([premise, hypothesis])), np.array([0]), np.array([1])
    assert [likeness(*pair, True)[0], likeness(*pair, False)[0]] == pytest.approx([mutual, forward])
