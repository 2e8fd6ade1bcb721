"""After `kill -9`, nothing may be left to hold the card, and no row may be lost."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import torch

import holdwater
from tests.engine.generation.vllm_server import MODEL, SHARE, vllm_environment

SLEEPERS = """
import subprocess, sys, time
from holdwater.engine.generation.watchdog import watching_new_children

def start(command):
    print(subprocess.Popen(command).pid, flush=True)

start(["sleep", "60"])
with watching_new_children():
    start(["sh", "-c", "trap '' TERM; sleep 60; true"])
    time.sleep(float(sys.argv[1]))
time.sleep(60)
"""
LOAD = """
import sys, time
from holdwater.engine.generation import EngineSettings, plan_generator
from holdwater.engine.model_files import ModelStore

settings = EngineSettings(sys.argv[1], "vllm", gpu_memory_utilization=float(sys.argv[2]))
engine = plan_generator(settings, ModelStore()).load()
print("loaded", flush=True)
time.sleep(600)
"""


@contextmanager
def python(*arguments, stderr=None):
    """Yields the job, and a function that kills it and returns the processes that it had and those that stay."""
    family = []

    def kill(spared=0):
        family.extend(psutil.Process(job.pid).children(recursive=True))
        job.kill()
        deadline = time.monotonic() + 10
        while len(living(family)) > spared and time.monotonic() < deadline:
            time.sleep(0.05)
        return living(family)

    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=vllm_environment(), stdout=subprocess.PIPE, stderr=stderr) as job:
        try:
            yield job, kill
        finally:
            job.kill()
            for process in living(family):
                process.kill()


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def has_vllm_core(job):
    return any("VLLM" in each.name() for each in psutil.Process(job.pid).children())


@pytest.mark.parametrize("seconds_to_load", [0, 60])
def test_only_what_the_load_started_is_ended(seconds_to_load):
    with python("-c", SLEEPERS, seconds_to_load) as (job, kill):
        earlier = int(job.stdout.readline())
        job.stdout.readline()
        (watcher,) = (each for each in psutil.Process(job.pid).children() if "watchdog" in " ".join(each.cmdline()))
        while watcher.num_ctx_switches().voluntary < 8:  # it sleeps between its looks
            time.sleep(0.05)
        assert [process.pid for process in kill(spared=1)] == [earlier]


@pytest.mark.vllm
def test_a_killed_run_leaves_no_process_and_resumes(tmp_path):
    folder, questions = tmp_path / "run", tmp_path / "questions.jsonl"
    rows = [
        {"question": f"Ann has {n} hens and buys 3. How many has she?", "answer": f"#### {n + 3}"} for n in range(10)
    ]
    questions.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if data := os.environ.get("HOLDWATER_TEST_DATA"):
        questions = f"{data}/benchmarks/gsm8k/test.jsonl"
    command = ["-m", "holdwater", "run", questions, "-o", folder, "--limit", 10, "--shard-size", 4, "--engine", "vllm"]
    command += ["--model", "distilbert/distilgpt2", "--kind", "tokens"]
    command += ["--samples", 2, "--paraphrases", 0, "--max-tokens", 16, "--max-model-len", 768]
    command += ["--gpu-memory-utilization", SHARE]
    with python(*command) as (job, kill):
        while not (done := {path: path.stat().st_mtime_ns for path in folder.glob("scores/[!.]*.parquet")}):
            assert job.poll() is None
            time.sleep(0.05)
        assert has_vllm_core(job)
        assert kill() == []
    assert len(done) < 3
    with python(*command) as (job, _):
        job.communicate()
        assert job.returncode == 0
    run = holdwater.open_run(folder)
    assert len(set(run.scores["id"].to_pylist())) == len(run.scores) == run.stats["questions"] == 10
    assert run.stats["explanations"] == 30


@pytest.mark.vllm
def test_a_run_survives_its_server_being_killed_and_moved(tmp_path, vllm_server):
    folder, questions, prompt = tmp_path / "run", tmp_path / "questions.txt", tmp_path / "prompt.txt"
    asked = [f"Ann has {n} hens and buys 3. How many has she?" for n in range(6)]
    questions.write_text("\n".join(asked))
    prompt.write_text("List the key words of: {question}")
    command = ["-m", "holdwater", "run", questions, "-o", folder, "--shard-size", 2, "--model", MODEL]
    command += ["--kind", "tokens", "--prompt", f"tokens={prompt}", "--samples", 2, "--paraphrases", 0]
    command += ["--max-tokens", 12, "--engine", "openai", "--base-url"]
    with python(*command, vllm_server.url, stderr=subprocess.PIPE) as (job, _):
        while not (done := {path: path.stat().st_mtime_ns for path in folder.glob("scores/[!.]*.parquet")}):
            assert job.poll() is None
            time.sleep(0.05)
        vllm_server.kill()
        vllm_server.start()
        (error,) = (line for line in job.communicate()[1].decode().splitlines() if "rror" in line)
        assert job.returncode == 1 and error.startswith("error: the server at") and "does not answer" in error
    with python(*command, vllm_server.url) as (job, _):
        job.communicate()
        assert job.returncode == 0
    run = holdwater.open_run(folder)
    assert sorted(run.scores["question"].to_pylist()) == asked
    assert len(run.explanations) == run.explanations["logprobs"].drop_null().length() == 18
    assert all(path.stat().st_mtime_ns == written for path, written in done.items())


@pytest.mark.gpu
def test_a_killed_vllm_gives_the_card_back(tmp_path):
    """With random weights, so that it needs no download."""
    pytest.importorskip("vllm")
    from transformers import AutoConfig, AutoModelForCausalLM, ByT5Tokenizer

    sizes = {"vocab_size": 384, "hidden_size": 128, "intermediate_size": 256, "max_position_embeddings": 128}
    config = AutoConfig.for_model("llama", num_hidden_layers=1, num_attention_heads=2, **sizes)
    AutoModelForCausalLM.from_config(config, dtype=torch.float16).save_pretrained(tmp_path)
    ByT5Tokenizer().save_pretrained(tmp_path)
    with python("-c", LOAD, tmp_path, SHARE) as (job, kill):
        assert b"loaded\n" in iter(job.stdout)
        assert has_vllm_core(job)
        assert kill() == []
