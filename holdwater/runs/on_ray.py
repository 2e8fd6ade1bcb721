"""Runs shards on Ray: an actor for each GPU or tensor-parallel group, and tasks that prepare shards on spare cores."""

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from threading import Lock
from typing import Any

from holdwater.errors import HoldwaterError, RunFolderError, SettingsError, first_line
from holdwater.meter import Meter
from holdwater.runs.folder import RunFolder
from holdwater.runs.job import Job, Shard
from holdwater.runs.local import ONE_THREAD
from holdwater.runs.settings import RunSettings
from holdwater.runs.worker import Outcome, finish_shard, prepare_shard
from holdwater.scoring.nli import MOST_IN_FLIGHT

_RESTARTS = 5
# Shards queued for an actor while they are prepared. A job with nothing to prepare queues none, to share work evenly.
_AHEAD = MOST_IN_FLIGHT + 1


class ShardWorker:
    """Holds a job, and so its models, for as long as it lives."""

    def __init__(self, job: Job, folder: RunFolder) -> None:
        self.job, self.folder, self._alone = job, folder, Lock()

    def finish(self, shard: Shard, ready: tuple[Any, Meter]) -> list[Outcome]:
        if not self.folder.has_manifest():
            raise RunFolderError(f"a Ray worker can't see {self.folder.path}; put the run folder on shared storage")
        with self._alone:
            if self.job.in_flight == 1:
                return list(finish_shard(self.job, self.folder, shard, *ready))
        return list(finish_shard(self.job, self.folder, shard, *ready))


def require_ray() -> None:
    if not find_spec("ray"):
        raise SettingsError("--workers and --ray-address need Ray; install holdwater[ray]")


def run_on_ray(
    job: Job,
    folder: RunFolder,
    shards: Iterator[tuple[Shard, Meter]],
    settings: RunSettings,
    device: str,
    gpus_each: int,
) -> Generator[Outcome, None, None]:
    with connected(settings.ray_address) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        workers, gpus, threads = place_workers(nodes, settings.workers, device, gpus_each)
        # Actors reserve no cores, so the tasks that feed them can always run.
        actor = ray.remote(num_cpus=0, num_gpus=gpus, max_restarts=_RESTARTS, max_task_retries=_RESTARTS)(ShardWorker)
        threading = {"env_vars": dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads))}
        actors = [
            actor.options(runtime_env=threading, max_concurrency=MOST_IN_FLIGHT).remote(job, folder)
            for _ in range(workers)
        ]
        prepare = ray.remote(runtime_env={"env_vars": ONE_THREAD})(prepare_shard)
        free, busy = actors * (_AHEAD if job.prepare else 1), {}
        try:
            while True:
                while free and (item := next(shards, None)):
                    shard, meter = item
                    ready = prepare.remote(job.prepare, shard.rows, meter) if job.prepare else (None, meter)
                    busy[free[0].finish.remote(shard, ready)] = free[0]
                    del free[0]
                if not busy:
                    return
                (done,), _ = ray.wait(list(busy))
                free.append(busy.pop(done))
                yield from ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise HoldwaterError(f"Ray failed ({first_line(error)}); the same command continues the run") from error
        finally:
            for each in actors:
                ray.kill(each)


def place_workers(
    nodes: list[dict[str, float]], workers: int | None, device: str, gpus_each: int
) -> tuple[int, int, int]:
    """How many actors, and each one's GPUs and threads. Ray would wait for ever for GPUs that no one node has."""
    gpus = [0 if device == "cpu" else int(node.get("GPU", 0)) for node in nodes]
    if ":" in device:
        raise SettingsError(f"--device {device} contradicts --workers: Ray gives each worker its own GPU")
    on_gpus, room = any(gpus) or device == "cuda", sum(count // gpus_each for count in gpus)
    workers = workers or max(room, 1)
    if on_gpus and workers > room:
        spread = f"; a worker's must share a node, so {room} fit" if workers * gpus_each <= sum(gpus) else ""
        raise SettingsError(f"{workers} workers need {workers * gpus_each} GPUs, and Ray has {sum(gpus)}{spread}")
    cores = int(sum(node.get("CPU", 0) for node in nodes))
    return workers, gpus_each if on_gpus else 0, max(cores // workers, 1)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    from unittest import mock

    import ray

    if ray.is_initialized():  # the caller's own connection
        yield ray
        return
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        if address is None:
            # Despite its name, this keeps Ray on loopback on any system. Ray has already read it in this process.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
            stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # Ray's API server calls the clouds' metadata addresses even with usage stats and the dashboard off.
            # Nothing here needs it, and Ray has no switch for it.
            stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        try:
            ray.init(address or "local", logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            attempt = f"reach Ray at {address}" if address else "start Ray"
            raise HoldwaterError(f"can't {attempt}: {first_line(error)}") from error
        stack.callback(ray.shutdown)
        yield ray
