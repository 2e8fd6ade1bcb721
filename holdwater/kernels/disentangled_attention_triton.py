"""`disentangled_attention` as one fused GPU kernel: no padding, and no score matrix in memory."""

import torch
import triton
import triton.language as tl

TOKENS_PER_TILE = 32


@triton.jit
def disentangled_attention_kernel(
    qkv: tl.tensor,
    offsets: tl.tensor,
    position_keys: tl.tensor,
    position_queries: tl.tensor,
    out: tl.tensor,
    distances: tl.tensor,
    HIDDEN: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    FIRST_ONLY: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    sequence = tl.program_id(0).to(tl.int64)
    first_query = tl.program_id(2) * TILE
    start = tl.load(offsets + sequence).to(tl.int64)
    length = (tl.load(offsets + sequence + 1) - start).to(tl.int32)
    if first_query >= length:
        return
    lane = tl.arange(0, TILE)
    channels = (tl.program_id(1) * HEAD_SIZE + tl.arange(0, HEAD_SIZE))[None, :]
    i = (first_query + lane)[:, None]
    q = tl.load(qkv + (start + i) * (3 * HIDDEN) + channels, mask=i < length, other=0.0)

    # A tile spans 2 x TILE - 1 distances. Score them all on the tensor cores, then pick each cell's own.
    pick = lane[None, :] - lane[:, None] + (TILE - 1)
    top = tl.full([TILE], float("-inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, HEAD_SIZE], tl.float32)
    first_key = 0
    while first_key < length:
        j = (first_key + lane)[:, None]
        k = tl.load(qkv + (start + j) * (3 * HIDDEN) + HIDDEN + channels, mask=j < length, other=0.0)
        v = tl.load(qkv + (start + j) * (3 * HIDDEN) + 2 * HIDDEN + channels, mask=j < length, other=0.0)
        row = (distances // 2 + first_key - first_query - (TILE - 1) + tl.arange(0, 2 * TILE))[:, None]
        in_table = (row >= 0) & (row < distances)
        near = (tl.program_id(1) * distances + row) * HEAD_SIZE + tl.arange(0, HEAD_SIZE)[None, :]
        near_keys = tl.load(position_keys + near, mask=in_table, other=0.0)
        near_queries = tl.load(position_queries + near, mask=in_table, other=0.0)

        scores = tl.dot(q, tl.trans(k), input_precision="ieee")
        scores += tl.gather(tl.dot(q, tl.trans(near_keys), input_precision="ieee"), pick, 1)
        scores += tl.gather(tl.dot(near_queries, tl.trans(k), input_precision="ieee"), pick, 0)
        scores = tl.where((first_key + lane)[None, :] < length, scores, float("-inf"))

        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        fade = tl.exp(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        mixed = mixed * fade[:, None] + tl.dot(weights.to(v.dtype), v, input_precision="ieee")
        top = new_top
        first_key += TILE

    result = (mixed / total[:, None]).to(out.dtype.element_ty)
    if FIRST_ONLY:
        tl.store(out + (sequence + i) * HIDDEN + channels, result, mask=i == 0)
    else:
        tl.store(out + (start + i) * HIDDEN + channels, result, mask=i < length)


def disentangled_attention(
    qkv: torch.Tensor,
    offsets: torch.Tensor,
    longest: int,
    position_keys: torch.Tensor,
    position_queries: torch.Tensor,
    first_only: bool,
) -> torch.Tensor:
    """The position tables are [head, distance, channel], with distance 0 in the middle."""
    heads, distances, head_size = position_keys.shape
    sequences = len(offsets) - 1
    out = qkv.new_empty(sequences if first_only else len(qkv), heads * head_size)
    grid = (sequences, heads, 1 if first_only else triton.cdiv(longest, TOKENS_PER_TILE))
    with torch.cuda.device_of(qkv):
        disentangled_attention_kernel[grid](
            qkv,
            offsets,
            position_keys,
            position_queries,
            out,
            distances,
            HIDDEN=heads * head_size,
            HEAD_SIZE=head_size,
            FIRST_ONLY=first_only,
            TILE=TOKENS_PER_TILE,
        )
    return out
