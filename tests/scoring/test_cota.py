import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import holdwater
from holdwater.benchmarking.model_stages import cota
from holdwater.engine.entailment.protocol import UserEntailment
from holdwater.meter import Meter
from holdwater.scoring.measures.agreement.entail import entail, reduce
from holdwater.scoring.measures.agreement.plan import intern, plan
from holdwater.scoring.nli import NliPlan, SharedNli
from tests.stand_ins import ContainsEntailment, HashedEntailment

MODES = ["mutual", "forward", "soft"]
STEP = st.lists(st.sampled_from(["a", "bb", "c", "ddd"]), min_size=1, max_size=3).map(" ".join)
CHAIN = st.lists(STEP, min_size=1, max_size=9)
QUESTION = st.fixed_dictionaries({"original": CHAIN, "samples": st.lists(CHAIN, min_size=1, max_size=4)})


def every_cell(model, original, probe, mode):
    def cell(a, b):
        if a == b:
            return 1.0
        forward = model.probability(a, b)
        if mode == "soft":
            return forward
        return float(forward >= 0.5 and (mode == "forward" or model.probability(b, a) >= 0.5))

    return [[cell(a, b) for b in probe] for a in original]


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(QUESTION, min_size=1, max_size=4), st.sampled_from([0.2, 1.0, 5.0]))
def test_planned_scores_equal_every_cell_scores(mode, rows, power):
    model = HashedEntailment(power)
    run = holdwater.score(rows, nli=model, entailment=mode)

    probes = iter(row for row in run.explanations.to_pylist() if row["role"] == "sample")
    for row, scored in zip(rows, run.scores.to_pylist(), strict=True):
        matrices = [every_cell(model, row["original"], probe, mode) for probe in row["samples"]]
        assert scored["temperature_agreement"] == pytest.approx(np.mean([cota(cells) for cells in matrices]))
        for cells, probe in zip(matrices, probes, strict=False):
            assert probe["agreement"] == pytest.approx(cota(cells))
            for line, match in zip(cells, probe["matches"], strict=True):
                assert max(line) < 0.5 if match is None else line[match] >= 0.5

    stats = run.stats
    assert len(set(model.asked)) == len(model.asked) == stats["nli_pairs"]
    assert all(premise != hypothesis for premise, hypothesis in model.asked)
    savings = [stats[name] for name in stats if name.startswith("saved_")]
    assert min(savings) >= 0
    assert stats["nli_pairs"] + sum(savings) == stats["every_cell_pairs"]


@pytest.mark.parametrize(("mode", "expected"), [("mutual", 2 / 5), ("forward", 4 / 5)])
def test_a_case_worked_by_hand(mode, expected):
    rows = [{"original": ["x y", "p q r"], "samples": [["z", "y x", "p"]]}]
    run = holdwater.score(rows, nli=ContainsEntailment(), entailment=mode)
    assert run.scores["temperature_agreement"].to_pylist() == [expected]
    assert run.explanations["matches"].to_pylist() == [None, [1, None if mode == "mutual" else 2]]


def test_waves_skip_cells_that_cannot_change_the_score():
    original = [f"start {n} end" for n in range(20)]
    run = holdwater.score(
        [{"original": original, "samples": [[f"end {n} start" for n in range(20)]]}], nli=ContainsEntailment()
    )
    assert run.scores["temperature_agreement"].to_pylist() == [1]
    assert run.stats["nli_pairs"] == 2 * 20


@pytest.mark.gpu
@pytest.mark.parametrize("mode", MODES)
def test_values_on_a_device_give_the_same_scores(device, mode):
    pytest.importorskip("triton")

    class OnDevice(UserEntailment):
        def upload(self, values):
            return torch.from_numpy(values).to(device)

    random = np.random.default_rng(0)
    steps = pa.array([[f"step {n}" for n in random.integers(0, 30, random.integers(1, 9))] for _ in range(40)])
    chains = intern(steps, np.arange(20), np.arange(20, 40))
    planned, texts = plan(chains, mode == "mutual"), chains.texts.to_pylist()

    def scored(adapter):
        nli = SharedNli(NliPlan({}, list, lambda: adapter(HashedEntailment())))
        values = entail(planned, texts, mode, nli, Meter())
        assert isinstance(values, torch.Tensor) == (adapter is OnDevice)
        agreement, matches, _ = reduce(planned, values)
        return agreement.tolist(), matches.to_pylist()

    assert scored(OnDevice) == scored(UserEntailment)


def test_steps_with_no_word_in_common_match_only_when_let():
    """The paper's model takes the first steps of these chains to entail each other."""
    rows = [
        {
            "original": ["Mountains are obstacles", "Two dogs run."],
            "samples": [["A penguin is a bird", "2 dogs are running."]],
        }
    ]
    guarded, unguarded = (
        holdwater.score(rows, nli="cross-encoder/nli-deberta-v3-base", measure="agreement", match_unrelated=let)
        for let in (False, True)
    )
    assert guarded.explanations["matches"][1].as_py() == [None, 1]
    assert unguarded.explanations["matches"][1].as_py() == [0, 1]
    savings = sum(count for name, count in guarded.stats.items() if name.startswith("saved_"))
    assert (guarded.stats["nli_pairs"], savings) == (2, 6)
