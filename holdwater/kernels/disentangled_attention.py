"""DeBERTa's attention over sequences packed end to end, on the CPU.

Token i scores token j as `q[i] . k[j] + q[i] . position_keys[j - i] + k[j] . position_queries[j - i]`.
"""

import numba
import numpy as np

from holdwater.kernels.simd import exp, largest_lane, load, maximum, multiply_add, splat, store, sum_lanes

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
    # Side by side, a head's keys and values fit the L1 cache. Left 9 KB apart, they would evict each other.
    keys, values = np.empty((2, length, HEAD_SIZE), np.float32)
    for j in range(length):
        store(keys, j * HEAD_SIZE, load(qkv, ((start + j) * 3 + 1) * hidden + column, HEAD_SIZE))
        store(values, j * HEAD_SIZE, load(qkv, ((start + j) * 3 + 2) * hidden + column, HEAD_SIZE))
    weights = np.empty(-(-length // _LANES) * _LANES, np.float32)
    for i in range(queries):
        q = load(qkv, (start + i) * 3 * hidden + column, HEAD_SIZE)
        store(weights, len(weights) - _LANES, splat(np.float32(-1e30), _LANES))
        for j in range(length):
            k, at = load(keys, j * HEAD_SIZE, HEAD_SIZE), (head * distances + distances // 2 + j - i) * HEAD_SIZE
            by_query = q * (k + load(position_keys, at, HEAD_SIZE))
            weights[j] = sum_lanes(multiply_add(k, load(position_queries, at, HEAD_SIZE), by_query))
        total = _exponentiate(weights)
        mixed = splat(np.float32(0), HEAD_SIZE)
        for j in range(length):
            mixed = multiply_add(splat(weights[j], HEAD_SIZE), load(values, j * HEAD_SIZE, HEAD_SIZE), mixed)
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
