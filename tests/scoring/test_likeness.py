import numpy as np
import pyarrow as pa
import pytest

from holdwater.scoring.measures.agreement.likeness import keywords_of, likeness, terms_of, unrelated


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


def test_texts_are_unrelated_if_they_share_no_keyword():
    topics = [
        ["The hens lay eggs.", "An egg is in it."],
        ["It is twelve.", "So 12"],
        ["So, yes.", "The answer is yes."],
        ["苹果"],
        ["Dogs were running.", "She runs."],
    ]
    texts = [(number, text) for number, topic in enumerate(topics) for text in topic]
    left, right = np.indices((len(texts), len(texts))).reshape(2, -1)
    apart = unrelated(keywords_of(pa.array([text for _, text in texts])), left, right)
    assert apart.tolist() == [texts[a][0] != texts[b][0] for a, b in zip(left, right, strict=True)]


@pytest.mark.parametrize(("shared", "others", "apart"), [(1, 7, False), (1, 8, True), (2, 14, False), (2, 15, True)])
def test_a_long_text_must_share_one_keyword_in_eight(shared, others, apart):
    texts = pa.array([" ".join(map(str, range(count))) for count in (shared, shared + others)])
    assert unrelated(keywords_of(texts), np.array([0, 1]), np.array([1, 0])).tolist() == [apart, apart]
