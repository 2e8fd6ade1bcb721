"""DeBERTa's attention over sequences packed end to end, on the CPU.

Token i scores token j as `q[i] . k[j] + q[i] . position_keys[j - i] + k[j] . position_queries[j - i]`.
"""

import numba
import numpy as np

from holdwater.kernels.simd import (
    aligned_floats,
    exp,
    largest_lane,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    sum_lanes,
)

HEAD_SIZE = 64  # in every published DeBERTa
_LANES = 16


@numba.njit(parallel=True, cache=True, error_model="numpy")
def disentangled_attention(
    qkv: np.ndarray, offsets: np.ndarray, position_keys: np.ndarray, position_queries: np.ndarray, first_only: bool
) -> np.ndarray:
    """Takes [token, 3 x head x channel], with the scale already in the queries, and [head, distance, channel] tables.

    `first_only` computes only each sequence's first token.
    """
    sequences, heads = len(offsets) - 1, len(position_keys)
    out = np.empty((sequences if first_only else len(qkv), heads * HEAD_SIZE), np.float32)
    # Head by head: each thread then gets sequences of every length, and keeps one head's tables in its cache.
    for task in numba.prange(heads * sequences):
        head, sequence = np.int64(task) // sequences, np.int64(task) % sequences
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        queries, out_row = (1, sequence) if first_only else (length, start)
        _attend(qkv, start, length, queries, head, position_keys, position_queries, out, out_row)
    return out


@numba.njit(cache=True, error_model="numpy")
def _attend(
    qkv: np.ndarray,
    start: int,
    length: int,
    queries: int,
    head: int,
    position_keys: np.ndarray,
    position_queries: np.ndarray,
    out: np.ndarray,
    out_row: int,
) -> None:
    hidden, distances, column = out.shape[1], position_keys.shape[1], head * HEAD_SIZE
    # Side by side, a head's vectors fit the L1 cache. Left 9 KB apart, they would evict each other.
    near, padded = aligned_floats(3 * length * HEAD_SIZE), -(-length // _LANES) * _LANES
    keys, values = length * HEAD_SIZE, 2 * length * HEAD_SIZE
    for j in range(length):
        for part in range(3):
            store(near, part * keys + j * HEAD_SIZE, load(qkv, ((start + j) * 3 + part) * hidden + column, HEAD_SIZE))

    # Diagonal by diagonal, so that one distance's two vectors stay in registers.
    scores = np.full(queries * padded, -1e30, np.float32)
    for distance in range(1 - queries, length):
        at = (head * distances + distances // 2 + distance) * HEAD_SIZE
        position_key, position_query = load(position_keys, at, HEAD_SIZE), load(position_queries, at, HEAD_SIZE)
        for i in range(max(0, -distance), min(queries, length - distance)):
            q, k = load(near, i * HEAD_SIZE, HEAD_SIZE), load(near, keys + (i + distance) * HEAD_SIZE, HEAD_SIZE)
            score = sum_lanes(multiply_add(k, q + position_query, q * position_key))
            scores[np.uint64(i * padded + i + distance)] = score

    for i in range(queries):
        weights = scores[i * padded : (i + 1) * padded]
        total = _exponentiate(weights)
        mixed = splat(np.float32(0), HEAD_SIZE)
        for j in range(length):
            value = load(near, values + j * HEAD_SIZE, HEAD_SIZE)
            mixed = multiply_add(splat(weights[j], HEAD_SIZE), value, mixed)
        store(out, (out_row + i) * hidden + column, mixed * splat(np.float32(1) / total, HEAD_SIZE))


@numba.njit(inline="always")
def _exponentiate(scores: np.ndarray) -> float:
    """Softmax in place, less the division: returns the sum."""
    top = load(scores, 0, _LANES)
    for j in range(_LANES, len(scores), _LANES):
        top = maximum(top, load(scores, j, _LANES))
    top, total = splat(largest_lane(top), _LANES), splat(np.float32(0), _LANES)
    for j in range(0, len(scores), _LANES):
        weights = exp(load(scores, j, _LANES) - top)
        store(scores, j, weights)
        total = total + weights
    return sum_lanes(total)
