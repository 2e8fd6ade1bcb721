import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from holdwater.kernels.lines import lines_of
from holdwater.kernels.ragged_max import ragged_max, try_ragged_max
from holdwater.kernels.trial import passes

SHAPES = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=25)


def awkward_shapes(test):
    for shapes in ([], [(0, 0)], [(0, 3), (2, 0)], [(1, 1)], [(1, 300), (2, 2), (150, 1)]):
        test = example(shapes, 0)(test)
    return settings(max_examples=25, deadline=None, derandomize=True)(given(SHAPES, st.integers(0, 2**31))(test))


def check(kernel, shapes, seed):
    random = np.random.default_rng(seed)
    heights, widths = np.array(shapes, np.int64).reshape(-1, 2).T
    values = random.choice(np.float32([0, 0, 0, 0.25, 0.5, 1]), 40)
    cells = random.integers(0, len(values), (heights * widths).sum())
    runs = np.split(values[cells], np.cumsum(heights * widths))
    matrices = [run.reshape(shape) for run, shape in zip(runs, shapes, strict=False)]
    lines = [list(row) for each in matrices for row in each] + [list(column) for each in matrices for column in each.T]

    maxima, places = kernel(values, cells, lines_of(heights, widths))

    assert maxima.tolist() == [max(line, default=0) for line in lines]
    assert places.tolist() == [line.index(max(line)) if any(line) else -1 for line in lines]


@awkward_shapes
def test_numba_equals_plain_python(shapes, seed):
    check(ragged_max, shapes, seed)


@pytest.mark.gpu
@awkward_shapes
def test_triton_equals_plain_python(device, shapes, seed):
    pytest.importorskip("triton")
    check(lambda values, *rest: ragged_max(torch.tensor(values, device=device), *rest), shapes, seed)
    assert passes("ragged maximum", try_ragged_max, torch.device(device))


@pytest.mark.gpu
def test_a_kernel_that_fails_its_trial_is_not_used(device, monkeypatch, caplog):
    pytest.importorskip("triton")
    from holdwater.kernels import ragged_max_triton

    kernel = ragged_max_triton.ragged_max
    monkeypatch.setattr(ragged_max_triton, "ragged_max", lambda values, *rest: kernel(values.round(), *rest))
    monkeypatch.setattr("holdwater.kernels.ragged_max.passes", passes.__wrapped__)
    check(lambda values, *rest: ragged_max(torch.tensor(values, device=device), *rest), [(3, 4), (7, 2)], 0)
    assert "failed its trial" in caplog.text
