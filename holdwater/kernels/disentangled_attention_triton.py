"""`disentangled_attention` on a GPU, in one launch: no padding, and no score matrix in memory."""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

_HEAD = tl.constexpr(64)
_PROGRAMS_PER_MULTIPROCESSOR = 4


@triton.jit
def _table_rows(tables: tl.tuple, head: tl.tensor, distances: tl.tensor, first: tl.tensor, TILE: tl.constexpr) -> Any:
    """Of both tables, [channel, distance] for TILE distances from `first` on. No real token is past a table's end."""
    row = tl.minimum(tl.maximum(distances // 2 + first + tl.arange(0, TILE), 0), distances - 1)
    at = (head * distances + row[:, None]) * _HEAD + tl.arange(0, _HEAD)[None, :]
    return tl.trans(tl.load(tables[0] + at)), tl.trans(tl.load(tables[1] + at))


@triton.jit
def _scores(q: tl.tensor, k: tl.tensor, ahead: tl.tuple, behind: tl.tuple, TILE: tl.constexpr) -> tl.tensor:
    """`ahead` and `behind` hold the position keys and queries for the upper and lower half of a tile's distances.

    A token needs only TILE of those 2 x TILE. So the halves are merged first, and what is left is to rotate each row.
    """
    row, column = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    by_query = tl.where(row + column < TILE, tl.dot(q, ahead[0]), tl.dot(q, behind[0])).to(q.dtype)
    by_key = tl.where(column <= row, tl.dot(k, ahead[1]), tl.dot(k, behind[1])).to(q.dtype)
    by_query = tl.gather(by_query, (column - row) & (TILE - 1), 1)
    by_key = tl.gather(by_key, (row - column) & (TILE - 1), 1)
    return tl.dot(q, tl.trans(k)) + by_query.to(tl.float32) + tl.trans(by_key).to(tl.float32)


# A count that Triton specialised on would compile, in mid-run, a kernel that no trial has seen.
@triton.jit(do_not_specialize=["sequences"])
def whole_kernel(
    queries: tl.tensor,
    keys_values: tl.tensor,
    offsets: tl.tensor,
    position_keys: tl.tensor,
    position_queries: tl.tensor,
    out: tl.tensor,
    distances: tl.tensor,
    sequences: tl.tensor,
    HIDDEN: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """For sequences of one tile. A program loads one head's tables once, and goes through many sequences."""
    head, token = tl.program_id(0), tl.arange(0, TILE)[:, None]
    ahead = _table_rows((position_keys, position_queries), head, distances, 0, TILE)
    behind = _table_rows((position_keys, position_queries), head, distances, -TILE, TILE)
    channel = head * _HEAD + tl.arange(0, _HEAD)[None, :]
    within = token * (3 * HIDDEN) + channel
    sequence = tl.program_id(1)
    while sequence < sequences:
        start = tl.load(offsets + sequence).to(tl.int64)
        length = (tl.load(offsets + sequence + 1) - start).to(tl.int32)
        q = tl.load(queries + start * (3 * HIDDEN) + within, mask=token < length, other=0.0)
        k = tl.load(keys_values + start * (3 * HIDDEN) + within, mask=token < length, other=0.0)
        scores = tl.where(tl.arange(0, TILE)[None, :] < length, _scores(q, k, ahead, behind, TILE), float("-inf"))
        weights = tl.exp(scores - tl.max(scores, 1)[:, None])
        v = tl.load(keys_values + start * (3 * HIDDEN) + HIDDEN + within, mask=token < length, other=0.0)
        mixed = tl.dot(weights.to(v.dtype), v) * (1 / tl.sum(weights, 1))[:, None]
        tl.store(out + start * HIDDEN + (token * HIDDEN + channel), mixed.to(v.dtype), mask=token < length)
        sequence += tl.num_programs(1)


@triton.jit(do_not_specialize=["tiles"])
def tiled_kernel(
    queries: tl.tensor,
    keys_values: tl.tensor,
    offsets: tl.tensor,
    position_keys: tl.tensor,
    position_queries: tl.tensor,
    out: tl.tensor,
    distances: tl.tensor,
    tiles: tl.tensor,
    HIDDEN: tl.constexpr,
    TILE: tl.constexpr,
    FIRST_ONLY: tl.constexpr,
) -> None:
    """For any length. The grid has one axis, since the others end at 65,535."""
    head, tile = tl.program_id(0) % (HIDDEN // _HEAD), tl.program_id(0) // (HIDDEN // _HEAD)
    sequence, first_query = tile // tiles, tile % tiles * TILE
    start = tl.load(offsets + sequence).to(tl.int64)
    length = (tl.load(offsets + sequence + 1) - start).to(tl.int32)
    if first_query >= length:
        return
    if FIRST_ONLY:
        query_row, query_count, query_stride, key_stride = sequence.to(tl.int64), 1, HIDDEN, 2 * HIDDEN
    else:
        query_row, query_count, query_stride, key_stride = start, length, 3 * HIDDEN, 3 * HIDDEN
    lane, channel = tl.arange(0, TILE), head * _HEAD + tl.arange(0, _HEAD)[None, :]
    i = (first_query + lane)[:, None]
    q = tl.load(queries + query_row * query_stride + (i * query_stride + channel), mask=i < query_count, other=0.0)

    top, total = tl.full([TILE], float("-inf"), tl.float32), tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, _HEAD], tl.float32)
    first_key = 0
    while first_key < length:
        j, distance = (first_key + lane)[:, None], first_key - first_query
        at = keys_values + start * key_stride + (j * key_stride + channel)
        ahead = _table_rows((position_keys, position_queries), head, distances, distance, TILE)
        behind = _table_rows((position_keys, position_queries), head, distances, distance - TILE, TILE)
        scores = _scores(q, tl.load(at, mask=j < length, other=0.0), ahead, behind, TILE)
        scores = tl.where((first_key + lane)[None, :] < length, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total, top = total * fade + tl.sum(weights, 1), new_top
        mixed = tl.dot(weights.to(q.dtype), tl.load(at + HIDDEN, mask=j < length, other=0.0), mixed * fade[:, None])
        first_key += TILE
    result = (mixed * (1 / total)[:, None]).to(q.dtype)
    tl.store(out + query_row * HIDDEN + (i * HIDDEN + channel), result, mask=i < query_count)


class Variant(NamedTuple):
    is_whole: bool
    tile: int
    warps: int

    def takes(self, length: int) -> bool:
        return length <= self.tile or not self.is_whole


VARIANTS = {
    "whole 32": Variant(True, 32, 2),
    "whole 64": Variant(True, 64, 4),
    "tiled 16": Variant(False, 16, 1),
    "tiled 32": Variant(False, 32, 2),
    "tiled 64": Variant(False, 64, 4),
}


def attention(qkv: torch.Tensor, offsets: torch.Tensor, longest: int, tables: Any, variant: str) -> torch.Tensor:
    """`tables` are the position keys and queries, each [head, distance, channel] with distance 0 in the middle."""
    (heads, distances, _), sequences, hidden = tables[0].shape, len(offsets) - 1, qkv.shape[1] // 3
    is_whole, tile, warps = VARIANTS[variant]
    assert VARIANTS[variant].takes(longest)
    out = qkv.new_empty(len(qkv), hidden)
    arguments = qkv, qkv[:, hidden:], offsets, *tables, out, distances
    if is_whole:
        multiprocessors = torch.cuda.get_device_properties(qkv.device).multi_processor_count if qkv.is_cuda else 1
        grid = heads, min(sequences, triton.cdiv(_PROGRAMS_PER_MULTIPROCESSOR * multiprocessors, heads))
        whole_kernel[grid](*arguments, sequences, hidden, tile, num_warps=warps, enable_fp_fusion=True)
    else:
        tiles = triton.cdiv(longest, tile)
        tiled_kernel[(sequences * tiles * heads,)](
            *arguments, tiles, hidden, tile, False, num_warps=warps, enable_fp_fusion=True
        )
    return out


def first_attention(
    queries: torch.Tensor, keys_values: torch.Tensor, offsets: torch.Tensor, tables: Any
) -> torch.Tensor:
    """For the first token of each sequence alone. `queries` has a row for each sequence."""
    (heads, distances, _), (_, tile, warps) = tables[0].shape, VARIANTS["tiled 16"]
    out = torch.empty_like(queries)
    arguments = queries, keys_values, offsets, *tables, out, distances
    tiled_kernel[(len(queries) * heads,)](
        *arguments, 1, queries.shape[1], tile, True, num_warps=warps, enable_fp_fusion=True
    )
    return out
