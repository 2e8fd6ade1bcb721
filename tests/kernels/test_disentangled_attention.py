import numpy as np
import pytest
import torch

from holdwater.benchmarking.kernel_trials import attention_inputs, plain_attention, try_attention
from holdwater.kernels.disentangled_attention import HEAD_SIZE, disentangled_attention

VARIANTS = ["whole 32", "whole 64", "tiled 16", "tiled 32", "tiled 64", "first token"]


def by_the_formula(qkv, offsets, tables):
    results = [torch.empty(0, qkv.shape[1] // 3)]
    for sequence in qkv.split(offsets.diff().tolist()):
        q, k, v = sequence.unflatten(1, (3, -1, HEAD_SIZE)).unbind(1)
        place = torch.arange(len(q))
        distance = place[None, :] - place[:, None] + tables[0].shape[1] // 2
        scores = torch.einsum("ihc,jhc->hij", q, k)
        scores += torch.einsum("ihc,hijc->hij", q, tables[0][:, distance])
        scores += torch.einsum("jhc,hijc->hij", k, tables[1][:, distance])
        results.append(torch.einsum("hij,jhc->ihc", scores.softmax(-1), v).flatten(1))
    return torch.cat(results)


def with_numba(qkv, offsets, tables, first_only=False):
    return disentangled_attention(*(each.numpy() for each in (qkv, offsets, *tables)), first_only)


@pytest.mark.parametrize("lengths", [[], [1], [16, 32], [70, 33, 2, 17, 33]])
def test_numba_and_the_reference_equal_the_formula(lengths):
    qkv, offsets, tables = batch = attention_inputs(lengths, 2, "cpu", torch.float32)
    expected = by_the_formula(*batch)
    np.testing.assert_allclose(plain_attention(*batch), expected, atol=2e-5)
    np.testing.assert_allclose(with_numba(*batch), expected, atol=2e-5)
    np.testing.assert_allclose(with_numba(qkv, offsets, tables, True), expected[offsets[:-1]], atol=2e-5)


def test_numba_survives_scores_far_apart():
    qkv, *rest = attention_inputs([20], 2, "cpu", torch.float32)
    np.testing.assert_allclose(with_numba(qkv * 30, *rest), by_the_formula(qkv * 30, *rest), atol=0.05)


@pytest.mark.gpu
@pytest.mark.parametrize("variant", VARIANTS)
def test_triton_equals_plain_torch(device, variant):
    pytest.importorskip("triton")
    try_attention(
        device, 2, variant, [[17, 16, 1] if "16" in variant else [33, 32, 1] if "32" in variant else [65, 64, 1]]
    )


@pytest.mark.gpu
@pytest.mark.parametrize("variant", ["whole 64", "tiled 64"])
def test_triton_in_fp32_stays_inside_tables_that_end_within_a_tile(device, variant):
    pytest.importorskip("triton")
    from holdwater.kernels.disentangled_attention_triton import attention

    qkv, offsets, tables = attention_inputs([20, 7], 2, device, torch.float32)
    fenced = torch.full((2, 6, 41, HEAD_SIZE), torch.nan, device=device)
    fenced[:, 2:4] = torch.stack(tables)[:, :, 492:533]
    result = attention(qkv, offsets, 20, fenced[:, 2:4].unbind(), variant)
    tolerance = 2e-5 if device == "cpu" else 1e-2  # a card multiplies fp32 as TF32
    np.testing.assert_allclose(result.cpu(), plain_attention(qkv, offsets, tables).cpu(), atol=tolerance)


@pytest.mark.parametrize("variant", VARIANTS)
def test_only_a_grids_first_axis_grows_with_the_sequences(monkeypatch, variant):
    pytest.importorskip("triton")
    from holdwater.kernels import disentangled_attention_triton as kernels

    grids = []

    class Kernel:
        def __getitem__(self, grid):
            return lambda *_, **__: grids.append(grid)

    for name in ("whole_kernel", "tiled_kernel"):
        monkeypatch.setattr(kernels, name, Kernel())
    qkv, offsets = torch.empty(70_000, 192, device="meta"), torch.arange(70_001)
    tables = torch.empty(2, 1, 1025, 64)
    if variant in kernels.VARIANTS:
        kernels.attention(qkv, offsets, 1, tables, variant)
    else:
        kernels.first_attention(qkv[:, :64], qkv[:, 64:], offsets, tables)
    (grid,) = grids
    assert max(grid[1:], default=0) <= 65_535
