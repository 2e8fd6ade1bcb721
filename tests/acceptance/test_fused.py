"""The fused GPU path with real weights, and its kernels at full size. With no card, Triton's interpreter runs them."""

import json
import os
import time

import pytest

import holdwater
from holdwater.benchmarking.kernel_trials import attention_inputs, plain_attention, triton_trials
from holdwater.engine.entailment import loading
from holdwater.engine.entailment.networks import FusedNetwork
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.tuning import Tuning
from holdwater.kernels.trial import require_close
from tests.engine.entailment.small import interpreted_networks

pytestmark = [pytest.mark.acceptance, pytest.mark.gpu]
PUBLISHED_WITH = "cross-encoder/nli-deberta-v3-base"
SECONDS = float(os.environ.get("HOLDWATER_TEST_SECONDS", 600))


def interpret(monkeypatch):
    """The interpreter's time goes by programs, so it gets the largest tiles."""
    tuning = Tuning(attention=("whole 32", "whole 64", "whole 64", "tiled 64", "tiled 64"))
    monkeypatch.setattr(loading, "choose_runtime", lambda *_: Runtime("torch", "fp16", "cpu", tuning))
    monkeypatch.setattr(loading, "torch_networks", interpreted_networks)
    monkeypatch.setitem(loading.RECHECK_MARGINS, "cpu", loading.RECHECK_MARGINS["cuda"])
    monkeypatch.setattr("holdwater.kernels.encoder_triton.NORM_ROWS", 64)


def test_the_fused_path_gives_fp32s_scores(data, device, monkeypatch):
    """The smallest questions first, for as long as there is time. A card has time for all."""
    if device == "cpu":
        interpret(monkeypatch)
    fused, call = [], FusedNetwork.__call__
    monkeypatch.setattr(
        FusedNetwork, "__call__", lambda *given: fused.append(len(given[1].offsets) - 1) or call(*given)
    )
    rows = list(map(json.loads, (data / "bench" / "steps.jsonl").read_text().splitlines()))
    rows.sort(key=lambda row: len(row["original"]) * len(set().union(*row["paraphrased"], *row["samples"])))
    scorer = holdwater.Scorer(nli=PUBLISHED_WITH, backend="torch", match_unrelated=True)
    end, pairs = time.monotonic() + SECONDS, 0
    for done, row in enumerate(rows, 1):
        run = scorer.score([row])
        (scores,) = run.scores.to_pylist()
        for probing in ("paraphrase", "temperature"):
            assert scores[f"{probing}_agreement"] == pytest.approx(row[f"expected_mutual_{probing}"], abs=1e-6)
        pairs += run.stats["nli_pairs"]
        assert sum(fused) >= pairs > 0
        print(f"{2 * done} of {2 * len(rows)} scores are fp32's, from {pairs:,} pairs", flush=True)
        if time.monotonic() > end:
            break


def test_every_kernel_on_awkward_shapes(device):
    for name, trial in triton_trials(device, 1 if device == "cpu" else 12, is_fused=True).items():
        print(name, flush=True)
        trial()


def test_65536_sequences(device):
    """All but the last two are empty, or the interpreter would take an hour."""
    from holdwater.kernels.disentangled_attention_triton import attention

    qkv, offsets, tables = attention_inputs([0] * 65_534 + [2, 3], 1, device)
    require_close(attention(qkv, offsets, 3, tables, "tiled 16"), plain_attention(qkv, offsets[-3:], tables), 0.01)
