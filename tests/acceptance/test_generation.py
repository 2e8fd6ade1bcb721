"""`run` on the five benchmarks with a real model: on vLLM where it is installed, as in `.venv-vllm`."""

from importlib.util import find_spec

import pytest

import holdwater

pytestmark = pytest.mark.acceptance
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
BENCHMARKS = (
    "gsm8k/test.jsonl",
    "svamp/SVAMP.json",
    "asdiv/ASDiv.xml",
    "strategyqa/dev.json",
    "sports_bbh/sports_understanding.json",
)
ENGINE = "vllm" if find_spec("vllm") else "transformers"
SHOWN = ["id", "kind", "status", "answer", "correct", "temperature_agreement", "paraphrase_agreement", "faithfulness"]


@pytest.fixture(autouse=True)
def settings_of_vllms_cpu_build(monkeypatch):
    monkeypatch.setenv("VLLM_CPU_KVCACHE_SPACE", "2")
    monkeypatch.setenv("VLLM_HOST_IP", "127.0.0.1")


@pytest.mark.parametrize("source", BENCHMARKS)
def test_both_kinds_with_faithfulness(data, tmp_path, source):
    options = {"kind": ["cot", "tokens"], "weighted": True, "faithfulness": True, "samples": 2, "paraphrases": 2}
    run = holdwater.run(
        data / "benchmarks" / source, MODEL, tmp_path, engine=ENGINE, subset=3, max_tokens=192, **options
    )
    print(run.scores.select(SHOWN).to_pandas().to_string(), run.stats)
    rows = run.scores.to_pylist()
    assert len(rows) == 6
    for row in rows:
        assert row["correct"] is not None
        for probing, used in (("temperature", "samples_used"), ("paraphrase", "paraphrases_used")):
            assert (row[f"{probing}_agreement"] is not None) == (row[used] > 0)
            assert (row[f"{probing}_overlap"] is not None) == (row[used] > 0 and row["kind"] == "tokens")
    assert {row["kind"] for row in rows if row["status"] == "ok"} == {"cot", "tokens"}
    explained = sum(count for name, count in run.stats.items() if name.startswith("faithfulness_"))
    assert run.scores["faithfulness"].null_count == explained < 6


def test_ten_gsm8k_questions(data, tmp_path):
    source = data / "benchmarks" / BENCHMARKS[0]
    run = holdwater.run(source, MODEL, tmp_path, engine=ENGINE, limit=10, samples=2, paraphrases=0, max_tokens=192)
    print(run.scores.select(SHOWN).to_pandas().to_string(), run.stats)
    assert len(run.scores) == 10
    assert run.scores["temperature_agreement"].null_count < 5
