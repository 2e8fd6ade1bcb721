"""A rough likeness between texts, which decides only the order in which pairs are asked."""

import numba
import numpy as np

_WORDS_OF_BITS = 8


@numba.njit(cache=True)
def word_signatures(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each UTF-8 string, a set of 512 bits with one bit set for each of its words."""
    signatures = np.zeros((len(offsets) - 1, _WORDS_OF_BITS), np.uint64)
    for string in range(len(signatures)):
        word_hash, end = 0, offsets[string + 1]
        for at in range(offsets[string], end + 1):
            byte = text[at] if at < end else 0
            if ord("a") <= (byte | 32) <= ord("z") or ord("0") <= byte <= ord("9") or byte > 127:
                word_hash = ((word_hash ^ (byte | 32)) * 16777619) & 0xFFFFFFFF
            elif word_hash:
                bit = (word_hash * 0x61C88647 >> 23) % (64 * _WORDS_OF_BITS)  # FNV alone mixes short words poorly
                signatures[string, bit // 64] |= np.uint64(1) << np.uint64(bit % 64)
                word_hash = 0
    return signatures


def word_overlap(signatures: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Jaccard index of each pair of signatures."""
    shared, either = np.zeros(len(left), np.float32), np.zeros(len(left), np.float32)
    for bits in signatures.T:
        a, b = bits[left], bits[right]
        shared += np.bitwise_count(a & b)
        either += np.bitwise_count(a | b)
    return shared / np.maximum(either, 1)
