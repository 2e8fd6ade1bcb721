"""Whether the host keeps a simulated GPU busy. It needs a quiet machine."""

import json
import re
import time

import pyarrow.parquet as pq
import pytest

from holdwater.benchmarking.host_stages import SimulatedDevice
from holdwater.benchmarking.workload import RealModel
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.inputs import open_replies
from holdwater.runs.execute import execute
from holdwater.runs.jobs.score import ScoreJob, ScoringPlan
from holdwater.runs.settings import RunSettings
from holdwater.scoring.nli import NliPlan, SharedNli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.selection import choose_measures
from holdwater.scoring.settings import ScoringSettings

pytestmark = pytest.mark.acceptance
RATE, COPIES = 20_000, 4
_NUMBER = re.compile(r"(?<!Step )(?<!\d)\d+(?![\d%]|-100|\))")


def write_chains(data, path, copies=COPIES):
    """The paper's chains. Each copy has other numbers, so that no cache has seen its text."""
    rows = pq.read_table(data / "paper" / "replies.parquet", filters=[("kind", "=", "cot")])
    rows = rows.select(["original", "paraphrased", "samples"]).to_pylist()
    with path.open("w") as file:
        for copy in range(copies):

            def varied(text, copy=copy):
                return _NUMBER.sub(lambda number: str(int(number[0]) + copy), text)

            for row in rows:
                probes = {name: list(map(varied, row[name])) for name in ("paraphrased", "samples")}
                file.write(json.dumps({"original": varied(row["original"]), **probes}) + "\n")


def score(path, output, model, rate, limit=None):
    device = SimulatedDevice(rate, model.template)
    nli = SharedNli(NliPlan({"name": model.name}, model.tokenizer, lambda: device))
    plan = ScoringPlan(Pipeline(choose_measures(None), ScoringSettings()), nli, {})
    with open_replies(path) as source:
        return execute(ScoreJob(source.schema, plan), source, output, RunSettings(limit=limit)).stats, device


def test_the_device_is_idle_at_most_a_twentieth_of_the_time(data, tmp_path):
    chains, model = tmp_path / "chains.jsonl", RealModel(NliSettings(), ModelStore())
    write_chains(data, chains)
    score(chains, None, model, RATE, limit=8)  # compiles the kernels

    started = time.process_time()
    stats, device = score(chains, tmp_path / "paced", model, RATE)
    busy, idle = time.process_time() - started, device.idle_share()
    print(f"{stats['nli_pairs']:,} pairs in {stats['shards']} shards, at {RATE:,} pairs/s: idle {idle:.1%}")
    print(f"the job's own process takes {busy / stats['shards']:.2f} s of CPU for each shard")

    started = time.process_time()
    _, instant = score(chains, tmp_path / "instant", model, 10**9)
    # The main process's CPU time is what more cores for the helpers can't shorten.
    print(f"with a free model, it feeds {stats['explanations'] / (time.process_time() - started):,.0f} explanations/s")
    print(f"the host is the limit at {instant.pairs_per_second():,.0f} pairs/s")
    assert idle <= 0.05
