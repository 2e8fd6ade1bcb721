"""Token rank and token agreement between ranked lists of interned words."""

import numba
import numpy as np


def compare_rankings(
    words: np.ndarray, offsets: np.ndarray, left: np.ndarray, right: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of lists, the share of the top k places that hold the same word, and the share of words in common.

    List i is `words[offsets[i]:offsets[i + 1]]`. Both shares are over k, even where a list is shorter.
    """
    rank, overlap = np.empty(len(left)), np.empty(len(left))
    _compare(words, offsets, left, right, k, rank, overlap)
    return rank, overlap


@numba.njit(parallel=True, cache=True, error_model="numpy")
def _compare(
    words: np.ndarray,
    offsets: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    k: int,
    rank: np.ndarray,
    overlap: np.ndarray,
) -> None:
    for pair in numba.prange(len(left)):
        # Unsigned indices spare Numba a test for negative ones at every load.
        a, b = np.uint64(offsets[left[pair]]), np.uint64(offsets[right[pair]])
        a_size = np.uint64(min(k, offsets[left[pair] + 1] - offsets[left[pair]]))
        b_size = np.uint64(min(k, offsets[right[pair] + 1] - offsets[right[pair]]))
        same_place = shared = 0
        if a_size == 3 and b_size == 3:  # the paper's k, with no loop or branch to mispredict
            one, two = np.uint64(1), np.uint64(2)
            a0, a1, a2 = words[a], words[a + one], words[a + two]
            b0, b1, b2 = words[b], words[b + one], words[b + two]
            same_place = (a0 == b0) + (a1 == b1) + (a2 == b2)
            shared = (a0 == b0) | (a0 == b1) | (a0 == b2)
            shared += ((a1 == b0) | (a1 == b1) | (a1 == b2)) & (a1 != a0)
            shared += ((a2 == b0) | (a2 == b1) | (a2 == b2)) & (a2 != a0) & (a2 != a1)
        else:
            for i in range(a_size):
                word = words[a + i]
                found = repeated = False
                for j in range(b_size):
                    found |= words[b + j] == word
                for j in range(i):
                    repeated |= words[a + j] == word
                shared += found and not repeated
                same_place += bool(i < b_size and words[b + i] == word)
        rank[pair] = same_place / k
        overlap[pair] = shared / k


@numba.njit(cache=True)
def find_words(
    words: np.ndarray, offsets: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each word of each left list, its first place in the right list or -1; and the offsets of those runs."""
    starts = np.zeros(len(left) + 1, np.int32)
    starts[1:] = np.cumsum(offsets[left + 1] - offsets[left])
    places = np.empty(starts[-1], np.int32)
    place_of = np.full(words.max() + 1 if len(words) else 0, -1, np.int32)
    for pair in range(len(left)):
        theirs = words[offsets[right[pair]] : offsets[right[pair] + 1]]
        for place in range(len(theirs) - 1, -1, -1):
            place_of[theirs[place]] = place
        for at in range(starts[pair + 1] - starts[pair]):
            places[starts[pair] + at] = place_of[words[offsets[left[pair]] + at]]
        for word in theirs:
            place_of[word] = -1
    return places, starts
