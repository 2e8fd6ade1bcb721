"""A rough likeness between steps, which decides only the order in which pairs are asked."""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_BITS = 512


def word_overlap(texts: pa.Array, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Jaccard index of each pair's words, from a set of bits for each text."""
    split = pc.ascii_split_whitespace(pc.ascii_lower(texts))
    words = pc.ascii_trim(split.flatten(), string.punctuation).dictionary_encode().indices.to_numpy()
    signatures = np.zeros((len(texts), _BITS), bool)
    # Words are numbered as they appear, so those of one question seldom share a bit.
    signatures[split.value_parent_indices().to_numpy(), words % _BITS] = True
    shared, either = np.zeros((2, len(left)), np.float32)
    for bits in np.packbits(signatures, axis=1).view(np.uint64).T:
        a, b = bits[left], bits[right]
        shared += np.bitwise_count(a & b)
        either += np.bitwise_count(a | b)
    return shared / np.maximum(either, 1)
