import numpy as np
import pyarrow as pa
import pytest

from holdwater.scoring.likeness import word_overlap


@pytest.mark.parametrize(
    ("first", "second", "jaccard"),
    [("Four cups, 10 pens.", "10 PENS four cups", 1), ("a b c", "b c d", 0.5), ("über", "unter", 0), ("", "a", 0)],
)
def test_overlap_is_the_jaccard_index_of_the_words(first, second, jaccard):
    assert word_overlap(pa.array([first, second]), np.array([0]), np.array([1])) == [jaccard]
