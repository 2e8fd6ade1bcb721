"""Runs shards in this process, while helper processes prepare the next ones."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pickle import PicklingError
from typing import Any

from holdwater.engine.devices import usable_cores
from holdwater.errors import HoldwaterError, SettingsError
from holdwater.meter import Meter
from holdwater.runs.folder import RunFolder
from holdwater.runs.job import Job, Shard
from holdwater.runs.progress import Forecast
from holdwater.runs.worker import Outcome, finish_shard, prepare_shard
from holdwater.scoring.nli import MOST_IN_FLIGHT

# A helper takes a second to start, which is about the time to prepare this many questions.
ROWS_PER_HELPER = 512
_MOST_HELPERS = 8  # together they prepare more than one process can read and write
ONE_THREAD = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


def run_locally(
    job: Job,
    folder: RunFolder | None,
    shards: Iterator[tuple[Shard, Meter]],
    bounds: list[tuple[int, int]],
    forecast: Forecast,
) -> Generator[Outcome, None, None]:
    rows = sum(stop - start for start, stop in bounds)
    helpers = min(usable_cores(), rows // ROWS_PER_HELPER, len(bounds) - 1, _MOST_HELPERS)
    # A bare GPU image, where the benchmark must run, has no loky.
    if job.prepare and helpers > 0 and usable_cores() > 1 and find_spec("loky"):
        ready = _prepare_in_helpers(job, shards, helpers)
    else:
        ready = ((shard, *prepare_shard(job.prepare, shard.rows, meter)) for shard, meter in shards)
    with closing(ready), ThreadPoolExecutor(MOST_IN_FLIGHT) as threads:
        flying: deque[Future[list[Outcome]]] = deque()
        for shard, prepared, meter in ready:
            outcomes = finish_shard(job, folder, shard, prepared, meter, forecast)
            if job.in_flight == 1:
                yield from outcomes
                continue
            flying.append(threads.submit(list, outcomes))
            if len(flying) == job.in_flight:
                yield from flying.popleft().result()
        for each in flying:
            yield from each.result()


@contextmanager
def helper_pool(count: int) -> Iterator[Executor]:
    # Unlike multiprocessing, loky neither forks a process that has CUDA nor runs the user's script again.
    import loky

    pool = loky.ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _prepare_in_helpers(job: Job, shards: Iterator[tuple[Shard, Meter]], helpers: int) -> Any:
    with ExitStack() as stack:
        pool = stack.enter_context(helper_pool(helpers))
        reader = ThreadPoolExecutor(1)
        stack.callback(reader.shutdown, cancel_futures=True)

        def read_and_send() -> tuple[Shard, Future[Any]] | None:
            for shard, meter in shards:
                return shard, pool.submit(prepare_shard, job.prepare, shard.rows, meter)
            return None

        ahead = deque(reader.submit(read_and_send) for _ in range(helpers + 1))
        try:
            while sent := ahead.popleft().result():
                ahead.append(reader.submit(read_and_send))
                yield sent[0], *sent[1].result()
        except PicklingError as error:
            raise SettingsError("a measure can't be pickled for the helpers; load its parts on first use") from error
        except BrokenExecutor as error:
            raise HoldwaterError(
                "a helper process died, perhaps for lack of memory; the same command continues the run"
            ) from error


def _serve(parent: int) -> None:
    """A helper leaves Ctrl-C to the run, and ends when the run does, even by `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
