import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from holdwater.benchmarking.host_stages import token_agreement, token_rank
from holdwater.kernels.token_rank import compare_rankings, find_words


@settings(deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 5), max_size=7), max_size=8), st.sampled_from([1, 2, 3, 3, 5]))
@example([], 3)
@example([[], [1]], 3)
@example([[1, 1, 2], [1, 2, 1], [2, 2, 2]], 3)
@example([list(range(400)), list(range(400, 0, -1))], 300)
def test_kernels_equal_plain_python(lists, k):
    words = np.array([word for each in lists for word in each], np.int32)
    offsets = np.cumsum([0, *map(len, lists)])
    left, right = np.indices((len(lists), len(lists))).reshape(2, -1)
    pairs = [(lists[a], lists[b]) for a, b in zip(left, right, strict=True)]

    rank, overlap = compare_rankings(words, offsets, left, right, k)
    places, starts = find_words(words, offsets, left, right)

    assert rank.tolist() == [token_rank(a, b, k) for a, b in pairs]
    assert overlap.tolist() == [token_agreement(a, b, k) for a, b in pairs]
    assert places.tolist() == [b.index(word) if word in b else -1 for a, b in pairs for word in a]
    assert np.diff(starts).tolist() == [len(a) for a, _ in pairs]


def test_the_references_follow_the_paper():
    assert token_rank("abcd", "acbd", 3) == 1 / 3
    assert token_agreement("abcd", "acbd", 3) == 1
    assert token_rank("a", "a", 3) == 1 / 3
