"""A rough likeness between steps, from the terms that they share. It depends on the two texts alone."""

import re
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.kernels.lines import number_within
from holdwater.replies.numerals import NUMBER_WORDS
from holdwater.replies.terms import FUNCTION_WORDS, split_terms

_BITS, _NUMBER_BITS = 1024, 256  # numbers have the first bits to themselves
_STEM = 5
_ENDING = re.compile(r"(?<=...)(?:(?<=([bgmnpt]))\1)?(?:ing|ed|es?)$")  # so that "run" meets "running"
_LEAST_SHARED = 1 / 8  # of the keywords of the step that has more
LOW_BITS = 0xFFFFFFFF
_OTHER_NUMBERS = 0.6  # a step seldom entails one with a number that it lacks


class Terms(NamedTuple):
    """Text n has `hashes[offsets[n]:offsets[n + 1]]`, and the same as a set of bits in `bits[:, n]`."""

    hashes: np.ndarray
    offsets: np.ndarray
    bits: np.ndarray


def terms_of(texts: pa.Array) -> Terms:
    hashes, offsets = _hashed(texts, _hashed_terms)
    bits, places = np.zeros((_BITS // 64, len(texts)), np.uint64), hashes % _BITS
    np.bitwise_or.at(bits, (places // 64, number_within(np.diff(offsets))[0]), 1 << (places % 64).astype(np.uint64))
    return Terms(hashes, offsets, bits)


def likeness(terms: Terms, premises: np.ndarray, hypotheses: np.ndarray, mutual: bool) -> np.ndarray:
    """The share that both have of the terms to be entailed: the hypothesis's, or in `mutual` those of either."""
    shared, needed = np.zeros((2, len(premises)), np.int16)
    lacks_number = np.zeros(len(premises), bool)
    for at, bits in enumerate(terms.bits):
        a, b = bits[premises], bits[hypotheses]
        both, wanted = a & b, a | b if mutual else b
        shared += np.bitwise_count(both)
        needed += np.bitwise_count(wanted)
        if at < _NUMBER_BITS // 64:
            lacks_number |= both != wanted
    return (shared / np.maximum(needed, 1) * np.where(lacks_number, _OTHER_NUMBERS, 1)).astype(np.float32)


def keywords_of(texts: pa.Array) -> np.ndarray:
    """`text << 32 | hash` for each distinct term of each text, function words aside. Sorted."""
    hashes, offsets = _hashed(texts, _hashed_keywords)
    return distinct(number_within(np.diff(offsets))[0] << 32 | hashes)


def unrelated(keywords: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Whether each two texts share too few keywords to say the same. Two with none, as in "So, yes.", are related."""
    (places, ends), (others, other_ends) = (np.searchsorted(keywords, [t << 32, t + 1 << 32]) for t in (left, right))
    lacking = np.ceil(np.maximum(ends - places, other_ends - others) * _LEAST_SHARED)
    looking = np.flatnonzero(places < ends)
    while len(looking):  # a keyword of each at a time, so that memory follows the pairs
        lacking[looking] -= find(keywords, right[looking] << 32 | keywords[places[looking]] & LOW_BITS)[1]
        places[looking] += 1
        looking = looking[(lacking[looking] > 0) & (places[looking] < ends[looking])]
    return lacking > 0


def find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each one's place among the sorted keys, and whether it is there."""
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return places, keys[places] == wanted


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Sorted. `np.unique` hashes them first, which takes many times as long once they outgrow the cache."""
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=numbers[:1] - 1) > 0]


def _hashed(texts: pa.Array, of_word: Callable[[str], list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of each text's words, and their offsets. Python sees each distinct word once."""
    split = pc.utf8_split_whitespace(pc.utf8_lower(texts))
    words = split.flatten().dictionary_encode()
    lists = pa.array(map(of_word, words.dictionary.to_pylist()), pa.list_(pa.int64())).take(words.indices)
    return lists.flatten().to_numpy(), lists.offsets.to_numpy()[split.offsets.to_numpy()].astype(np.int64)


@lru_cache(1 << 13)
def _hashed_terms(word: str) -> list[int]:
    return [
        _hash(term, 0, _NUMBER_BITS) if term[-1].isdigit() else _hash(_stem(term), _NUMBER_BITS, _BITS)
        for term in split_terms(word)
    ]


@lru_cache(1 << 13)
def _hashed_keywords(word: str) -> list[int]:
    terms = (str(NUMBER_WORDS.get(term, term)) for term in split_terms(word) if term not in FUNCTION_WORDS)
    return [zlib.crc32((term if term[-1].isdigit() else _stem(_ENDING.sub("", term))).encode()) for term in terms]


def _stem(word: str) -> str:
    return (word.removesuffix("s") or word)[:_STEM]


def _hash(term: str, first_bit: int, end_bit: int) -> int:
    """Its remainder by `_BITS` is the term's bit."""
    whole, bit = divmod(zlib.crc32(term.encode()), end_bit - first_bit)
    return whole * _BITS + first_bit + bit
