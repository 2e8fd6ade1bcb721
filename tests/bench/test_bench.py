import json

import numpy as np
import pytest

import holdwater
from holdwater.benchmarking.model_stages import gflop_per_token, loop, tuned
from holdwater.benchmarking.workload import DEBERTA_V3_BASE, chain_pairs, made_up_questions, plausible_logits
from tests.cli.command import holdwater as run_command
from tests.stand_ins import HashedEntailment

NOT_IN_A_STOCK_IMAGE = ("vllm", "duckdb", "ray", "vaderSentiment", "sentencex", "loky", "captum", "onnxruntime")


def test_synthetic_needs_no_download_and_no_extra_package(tmp_path):
    offline = {"HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "PATH": "/usr/bin:/bin"}
    flags = "--synthetic --device cpu --backend torch --repeats 1 --limit 1 --pairs 8 --peers"
    replies = tmp_path / "replies.json"
    replies.write_text(json.dumps(made_up_questions(16)))
    result = run_command(
        "bench", replies, *flags.split(), "-o", tmp_path / "bench.json", without=NOT_IN_A_STOCK_IMAGE, env=offline
    )
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "bench.json").read_text())
    timed = {each["stage"]: each for each in report["results"] if not each["skipped"]}
    assert timed.keys() >= {
        "parse",
        "tokenise",
        "plan",
        "reduce",
        "token_rank",
        "no_model",
        "ceiling",
        "nli",
        "end_to_end",
    }
    assert all(each["per_second"] > 0 and each["peak_memory_bytes"] > 0 for each in timed.values())
    assert timed["nli"]["details"]["share_of_ceiling"] > 0
    assert timed["end_to_end"]["details"]["seconds_per_million"] == 1e6 / timed["end_to_end"]["per_second"]
    assert "fp32" in timed["nli"]["variant"] or timed["nli"]["details"]["pairs"] == 8
    assert "Skipped generate: it needs --model" in result.stdout
    assert report["hardware"]["cores"] > 0
    assert "torch" in report["versions"]


def test_replies_are_made_up_if_none_are_given():
    (result,) = holdwater.bench(synthetic=True, stage="parse", repeats=1)["results"]
    assert (result["unit"], result["per_second"] > 0) == ("explanations", True)


def test_peers_get_our_scores_from_a_real_model():
    pytest.importorskip("sentence_transformers")
    rows = [{"original": ["Two dogs run.", "It rains."], "samples": [["Two dogs are running.", "It is dry."]]}]
    options = {"nli": "cross-encoder/nli-MiniLM2-L6-H768", "stage": "end_to_end", "peers": True, "repeats": 1}
    ours, screened, *others = holdwater.bench(rows, **options)["results"]
    assert screened["variant"].startswith("holdwater --screen")
    assert screened["details"]["times_the_exact_path"] == screened["per_second"] / ours["per_second"]
    assert screened["details"]["mean_difference_from_ours"] == 0
    assert [each["details"]["mean_difference_from_ours"] for each in others] == [0, 0]
    assert all(each["details"]["ours_is_faster_by"] == ours["per_second"] / each["per_second"] for each in others)


@pytest.mark.parametrize("mode", ["mutual", "forward", "soft"])
@pytest.mark.parametrize("method", [loop, tuned])
def test_peers_compute_the_same_measure(method, mode):
    model = HashedEntailment()
    run = holdwater.score(made_up_questions(2), nli=model, entailment=mode)
    scores = method(list(chain_pairs(run)), mode, lambda pairs: [model.probability(*pair) for pair in pairs])
    assert scores == pytest.approx(run.explanations["agreement"].drop_null().to_pylist())


def test_the_tuned_peer_asks_no_pair_twice_and_none_back_that_failed():
    asked, chains = [], [(["a", "b"], ["a", "c"])] * 2
    assert tuned(chains, "mutual", lambda pairs: asked.extend(pairs) or ["a" not in pair for pair in pairs]) == [1, 1]
    assert asked == [("a", "c"), ("b", "a"), ("b", "c"), ("c", "b")]


def test_the_synthetic_model_has_the_real_cost_and_match_rate():
    assert gflop_per_token(DEBERTA_V3_BASE) * 40 == pytest.approx(6.4, abs=0.1)
    probabilities = 1 / (1 + np.exp(-plausible_logits(np.arange(100_000) ** 2 % 10**9)))
    assert np.mean(probabilities >= 0.5) == pytest.approx(1 / 6, abs=0.01)
    assert np.mean(np.abs(probabilities - 0.5) < 0.2) == pytest.approx(0.015, abs=0.003)
