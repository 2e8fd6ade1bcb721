"""A million explanations, and a gigabyte of long ones, with a stand-in for the NLI model."""

import json
import random
import re
import subprocess
import sys
import time

import psutil
import pytest

import holdwater
from holdwater.benchmarking.workload import made_up_questions

pytestmark = pytest.mark.acceptance
REPLIES = 16
JOB = """
import sys, holdwater
from tests.stand_ins import ContainsEntailment
holdwater.score(sys.argv[1], sys.argv[2], nli=ContainsEntailment())
"""


def lines(shape, questions):
    distinct = made_up_questions(5000)
    if shape == "question":
        return (distinct[n % len(distinct)] | {"id": f"q{n}"} for n in range(questions))
    # A question's replies lie as far apart as they can.
    replies = [[row["original"], *row["paraphrased"], *row["samples"]] for row in distinct]
    return ({"id": f"q{n}", "text": replies[n % len(replies)][at]} for at in range(REPLIES) for n in range(questions))


def watch(source, output):
    """The job's seconds, and the peak memory of it and its helpers together."""
    start, peak = time.perf_counter(), 0
    job = psutil.Popen([sys.executable, "-c", JOB, source, output], stdin=subprocess.DEVNULL)
    while job.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in (job, *job.children())))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    return time.perf_counter() - start, peak


def score(folder, shape, explanations):
    source, output = folder / f"{explanations}.jsonl", folder / str(explanations)
    with source.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in lines(shape, explanations // REPLIES))
    seconds, peak = watch(source, output)
    source.unlink()
    assert holdwater.open_run(output).stats["explanations_ok"] == explanations
    print(f"a row per {shape}: {explanations:,} in {seconds:.1f} s and {peak / 1e9:.2f} GB")
    return seconds / explanations, peak


@pytest.mark.parametrize("shape", ["question", "reply"])
def test_a_million_explanations_in_bounded_memory(tmp_path, shape):
    (small, _), (large, peak) = score(tmp_path, shape, 100_000), score(tmp_path, shape, 1_000_000)
    print(f"time per explanation changed by {large / small - 1:+.0%}")
    assert peak < 2e9


@pytest.mark.parametrize(("questions", "replies", "size"), [(1280, 16, 50_000), (256, 32, 100_000)])
def test_long_replies_in_bounded_memory(data, tmp_path, questions, replies, size):
    """Each reply is its own stretch of real thinking, with no tags, so that all of it is cut into steps."""
    traces = (data / "replies" / "r1_distill_aime.jsonl").read_text().splitlines()
    text = re.sub("</?think>", "", "\n\n".join(json.loads(line)["original"] for line in traces))
    draw, source = random.Random(0), tmp_path / "long.jsonl"
    with source.open("w") as file:
        for _ in range(questions):
            starts = (draw.randrange(len(text) - size) for _ in range(replies))
            original, *samples = (text[start : start + size] for start in starts)
            file.write(json.dumps({"original": original, "samples": samples}) + "\n")
    seconds, peak = watch(source, tmp_path / "out")
    source.unlink()
    stats = holdwater.open_run(tmp_path / "out").stats
    print(f"{questions} x {replies} x {size:,} bytes: {stats['shards']} shards, {seconds:.0f} s, {peak / 1e9:.2f} GB")
    assert (stats["complete"], stats["explanations"]) == (True, questions * replies)
    assert peak < 2e9
