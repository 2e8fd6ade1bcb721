import numpy as np
import pytest
import torch

from holdwater.kernels.disentangled_attention import HEAD_SIZE, disentangled_attention
from tests.kernels.triton_compile import compile_kernel

HEADS, WINDOW = 2, 70
LENGTHS = [[], [1], [16, 32], [WINDOW, 33, 2, 17]]


def inputs(lengths):
    random = torch.Generator().manual_seed(len(lengths))
    qkv = torch.randn(sum(lengths), 3 * HEADS * HEAD_SIZE, generator=random) / 2
    keys, queries = torch.randn(2, HEADS, 2 * WINDOW - 1, HEAD_SIZE, generator=random) / 2
    return qkv, torch.tensor(np.cumsum([0, *lengths])), keys, queries


def plain_attention(qkv, lengths, position_keys, position_queries, first_only):
    results = [torch.empty(0, HEADS * HEAD_SIZE)]
    for sequence in qkv.float().split(lengths):
        q, k, v = sequence.view(-1, 3, HEADS, HEAD_SIZE).unbind(1)
        place = torch.arange(len(q))
        distance = place[None, :] - place[:, None] + WINDOW - 1
        scores = torch.einsum("ihc,jhc->hij", q, k)
        scores += torch.einsum("ihc,hijc->hij", q, position_keys.float()[:, distance])
        scores += torch.einsum("jhc,hijc->hij", k, position_queries.float()[:, distance])
        results.append(torch.einsum("hij,jhc->ihc", scores.softmax(-1), v).flatten(1)[: 1 if first_only else None])
    return torch.cat(results)


@pytest.mark.parametrize("first_only", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS)
def test_numba_equals_plain_torch(lengths, first_only):
    qkv, offsets, keys, queries = inputs(lengths)
    result = disentangled_attention(qkv.numpy(), offsets.numpy(), keys.numpy(), queries.numpy(), first_only)
    np.testing.assert_allclose(result, plain_attention(qkv, lengths, keys, queries, first_only), atol=2e-5)


def test_numba_survives_scores_far_apart():
    qkv, offsets, keys, queries = inputs([20])
    result = disentangled_attention((qkv * 30).numpy(), offsets.numpy(), keys.numpy(), queries.numpy(), False)
    np.testing.assert_allclose(result, plain_attention(qkv * 30, [20], keys, queries, False), atol=0.05)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float16, 5e-3)])
@pytest.mark.parametrize("first_only", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS[1:])
def test_triton_equals_plain_torch(device, lengths, first_only, dtype, tolerance):
    pytest.importorskip("triton")
    from holdwater.kernels.disentangled_attention_triton import disentangled_attention

    qkv, offsets, keys, queries = inputs(lengths)
    qkv, keys, queries = (tensor.to(dtype) for tensor in (qkv, keys, queries))
    result = disentangled_attention(
        qkv.to(device), offsets.to(device), max(lengths), keys.to(device), queries.to(device), first_only
    )
    expected = plain_attention(qkv, lengths, keys, queries, first_only)
    np.testing.assert_allclose(result.float().cpu(), expected, atol=tolerance)


@pytest.mark.parametrize(("element", "first_only"), [("*fp16", False), ("*fp16", True), ("*bf16", False)])
def test_triton_compiles_to_tensor_core_code(element, first_only):
    pytest.importorskip("triton")
    signature = {"qkv": element, "offsets": "*i64", "position_keys": element, "position_queries": element}
    compiled = compile_kernel(
        "holdwater.kernels.disentangled_attention_triton",
        "disentangled_attention_kernel",
        signature | {"out": element, "distances": "i32"},
        {"HIDDEN": 768, "HEAD_SIZE": 64, "FIRST_ONLY": first_only, "TILE": 32},
    )
    assert all(f".target sm_{architecture}" in ptx and "mma" in ptx for architecture, ptx in compiled.items())
