"""A rough likeness between steps, from the terms that they share. It depends on the two texts alone."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.kernels.lines import number_within

_BITS, _NUMBER_BITS = 1024, 256  # numbers have the first bits to themselves
_STEM = 5
_OTHER_NUMBERS = 0.6  # a step seldom entails one with a number that it lacks

_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"  # Han and Hangul
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff"  # Thai, Lao, Tibetan, Burmese, Khmer and kana
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # vowel signs, which `\w` leaves out
_TERM = re.compile(
    rf"(\d+(?:[.,]\d+)*)|([{_UNSPACED}]+)|([{_SYLLABLES}]|(?:[^\W\d_{_SYLLABLES}{_UNSPACED}]|[{_MARKS}])+)"
)


class Terms(NamedTuple):
    """Text n has `hashes[offsets[n]:offsets[n + 1]]`, and the same as a set of bits in `bits[:, n]`."""

    hashes: np.ndarray
    offsets: np.ndarray
    bits: np.ndarray


def terms_of(texts: pa.Array) -> Terms:
    split = pc.utf8_split_whitespace(pc.utf8_lower(texts))
    words = split.flatten().dictionary_encode()
    lists = pa.array(map(_hashed_terms, words.dictionary.to_pylist()), pa.list_(pa.int64())).take(words.indices)
    hashes, offsets = lists.flatten().to_numpy(), lists.offsets.to_numpy()[split.offsets.to_numpy()].astype(np.int64)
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


@lru_cache(1 << 13)
def _hashed_terms(word: str) -> list[int]:
    """A term is a number, a word's first letters, a syllable's sign, or two letters of a script with no spaces."""
    hashes = []
    for number, unspaced, letters in _TERM.findall(word):
        if number:
            hashes.append(_hash(number.replace(",", ""), 0, _NUMBER_BITS))
        elif letters:
            hashes.append(_hash((letters.removesuffix("s") or letters)[:_STEM], _NUMBER_BITS, _BITS))
        else:
            hashes += (_hash(unspaced[at : at + 2], _NUMBER_BITS, _BITS) for at in range(max(len(unspaced) - 1, 1)))
    return hashes


def _hash(term: str, first_bit: int, end_bit: int) -> int:
    """Its remainder by `_BITS` is the term's bit."""
    whole, bit = divmod(zlib.crc32(term.encode()), end_bit - first_bit)
    return whole * _BITS + first_bit + bit
