import json
import os
import random
import signal
import subprocess
import sys
import time

import pandas
import psutil
import pytest

import holdwater
from holdwater.runs.on_ray import connected, place_workers
from tests.runs.slow_job import ROWS, unbroken


def start(folder, **options):
    return subprocess.Popen([sys.executable, "-m", "tests.runs.slow_job", folder, json.dumps(options)])


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_unbroken(folder):
    run = holdwater.open_run(folder)
    assert run.scores == unbroken().scores
    assert run.stats["questions"] == len(pandas.read_parquet(folder / "scores")) == len(ROWS)
    assert run.stats["explanations"] == len(pandas.read_parquet(folder / "explanations")) == 3 * len(ROWS)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.acceptance)])
def test_kill_9_at_random_moments(tmp_path, kills):
    draw, folder = random.Random(0), tmp_path / "run"
    for kill in range(kills):
        job = start(folder)
        if kill % 4 == 0:  # while it starts
            time.sleep(draw.uniform(0.2, 1.2))
        else:
            wait_until((tmp_path / f"{job.pid}.pid").exists)
            time.sleep(draw.uniform(0, 0.12))
        helpers = psutil.Process(job.pid).children()
        job.kill()
        assert job.wait() == -signal.SIGKILL
        wait_until(lambda helpers=helpers: all(map(is_gone, helpers)))
    assert start(folder).wait() == 0
    assert_unbroken(folder)


def test_one_of_two_ray_workers_is_killed(tmp_path):
    pytest.importorskip("ray")
    with connected(None) as ray:
        address = ray.get_runtime_context().gcs_address
        assert address.startswith("127.0.0.1:")
        job = start(tmp_path / "run", workers=2, ray_address=address)
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2 or job.poll() is not None)
        os.kill(int(next(tmp_path.glob("*.pid")).stem), signal.SIGKILL)
        assert job.wait() == 0
    assert len(list(tmp_path.glob("*.pid"))) == 3  # it came back
    assert_unbroken(tmp_path / "run")


def test_workers_start_a_local_ray_and_pass_on_errors(tmp_path):
    pytest.importorskip("ray")

    def factory():
        raise holdwater.ModelError("no such model")

    with pytest.raises(holdwater.ModelError, match=r"^no such model$"):
        holdwater.score(ROWS[:4], tmp_path, nli=factory, workers=2, shard_size=2)


@pytest.mark.parametrize(
    ("resources", "workers", "device", "gpus_each", "expected"),
    [
        ({"CPU": 64, "GPU": 8}, None, "auto", 1, (8, 1, 8)),
        ({"CPU": 64, "GPU": 8}, None, "auto", 4, (2, 4, 32)),
        ({"CPU": 64, "GPU": 8}, 16, "cpu", 1, (16, 0, 4)),
        ({"CPU": 2}, 3, "auto", 1, (3, 0, 1)),
    ],
)
def test_each_worker_gets_its_gpus(resources, workers, device, gpus_each, expected):
    assert place_workers([resources], workers, device, gpus_each) == expected


@pytest.mark.parametrize(
    ("gpus", "device", "message"), [(1, "auto", "Ray has 1"), (0, "cuda", "Ray has 0"), (8, "cuda:1", "own GPU")]
)
def test_workers_that_would_wait_for_ever_are_refused(gpus, device, message):
    with pytest.raises(holdwater.SettingsError, match=message):
        place_workers([{"CPU": 8, "GPU": gpus}], 2, device, 1)


def test_a_workers_gpus_share_a_node():
    assert place_workers([{"CPU": 8, "GPU": 3}, {"CPU": 8, "GPU": 3}, {"CPU": 2}], None, "auto", 2) == (2, 2, 9)
    with pytest.raises(holdwater.SettingsError, match="must share a node, so 0 fit"):
        place_workers([{"CPU": 8, "GPU": 1}] * 2, None, "auto", 2)
