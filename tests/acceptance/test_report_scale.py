"""A report on a million explanations: within 30 s and 2 GB, and a page under 10 MB."""

import json
import os
import subprocess
import sys
import time
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.labelled import labelled_rows, scored

pytestmark = pytest.mark.acceptance

SHARD = 256


def shard_of(probes, padding):
    random = np.random.default_rng(0)

    def padded(reply):
        return reply.replace(", Confidence", f" {random.bytes(padding // 4).hex()}, Confidence")

    return [
        row
        | {"original": padded(row["original"])}
        | {role: [padded(reply) for reply in (row[role] * 4)[:count]] for role, count in probes.items()}
        for row in labelled_rows(SHARD)
    ]


def repeated(run, times):
    """Copies a run's one shard under new ids, and makes its scores distinct, as a soft entailment would."""
    random, tables = np.random.default_rng(0), {name: run.table(name) for name in run.manifest["tables"]}
    record = json.loads((run.path / "shards/000000000000.json").read_text()) | {"sizes": {}}
    for start in range(0, times * SHARD, SHARD):
        for name, table in tables.items():
            fresh = {"id": pc.binary_join_element_wise(table["id"], str(start), "/")}
            if name == "scores":
                for score in ("temperature_agreement", "paraphrase_agreement", "verbalized_steps", "trust"):
                    fresh[score] = pc.multiply(table[score], pa.array(random.uniform(0.5, 1, SHARD)))
            columns = [fresh.get(column, table[column]) for column in table.column_names]
            pq.write_table(
                pa.table(columns, table.schema), run.path / f"{name}/{start:012}.parquet", compression="zstd"
            )
        files = [f"{name}/{start:012}.parquet" for name in tables]
        record["checksums"] = {file: zlib.crc32((run.path / file).read_bytes()) for file in files}
        (run.path / f"shards/{start:012}.json").write_text(json.dumps(record | {"start": start, "stop": start + SHARD}))
    rows = {"rows": times * SHARD}
    (run.path / "manifest.json").write_text(json.dumps(run.manifest | rows | {"input": run.manifest["input"] | rows}))


@pytest.mark.parametrize(
    ("samples", "paraphrases", "padding"),
    [(5, 10, 0), (5, 10, 2000), (1, 0, 0), (0, 0, 0)],
    ids=["16 replies each", "2 kB replies", "2 replies each", "1 reply each"],
)
def test_a_million_explanations(tmp_path, samples, paraphrases, padding):
    run = scored(shard_of({"samples": samples, "paraphrased": paraphrases}, padding), tmp_path / "run")
    repeated(run, 1_000_000 // run.stats["explanations"] + 1)
    started = time.perf_counter()
    command = [sys.executable, "-m", "holdwater", "report", run.path, "--by", "id", "topic"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds, memory = time.perf_counter() - started, usage.ru_maxrss * 1024
    assert status == 0
    size = (run.path / "report.html").stat().st_size
    print(
        f"{seconds:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of CPU), {memory / 1e9:.2f} GB, {size / 1e6:.1f} MB"
    )
    assert seconds < 30 and memory < 2e9 and size < 10e6
