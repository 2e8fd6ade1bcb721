import numpy as np
import pytest

from holdwater.kernels.word_overlap import word_overlap, word_signatures


@pytest.mark.parametrize(
    ("first", "second", "jaccard"),
    [("Four cups, 10 pens.", "10 PENS four cups", 1), ("a b c", "b c d", 0.5), ("über", "unter", 0), ("", "...", 0)],
)
def test_overlap_is_the_jaccard_index_of_the_words(first, second, jaccard):
    text = np.frombuffer((first + second).encode(), np.uint8).copy()
    signatures = word_signatures(text, np.array([0, len(first.encode()), len(text)], np.int32))
    assert word_overlap(signatures, np.array([0]), np.array([1])) == [jaccard]
