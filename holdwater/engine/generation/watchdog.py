"""Ends vLLM's processes when ours is killed. They would not notice, and would keep the card from the next run.

The watcher runs this file as a script, so it imports nothing of holdwater's.
"""

import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

_POLL_SECONDS = 0.1


@contextmanager
def watching_new_children() -> Iterator[Callable[[], None]]:
    """Children that start inside this block won't outlive this process. Yields what calls the watch off."""
    earlier = [str(child.pid) for child in psutil.Process().children()]
    command = [sys.executable, "-P", __file__, str(os.getpid()), *earlier]
    # In a session of its own, so that Ctrl-C misses it.
    watcher = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)

    def stop() -> None:
        watcher.kill()
        watcher.wait()

    try:
        with watcher.stdin:  # type: ignore[union-attr]  # closing it tells the watcher that the block has ended
            yield stop
    except BaseException:
        stop()
        raise


def _watch(owner: int, *earlier: int) -> None:
    watched: set[psutil.Process] = set()
    spared, is_starting = {os.getpid(), *earlier}, True
    while os.getppid() == owner:
        if is_starting:
            is_starting = not select.select([sys.stdin], [], [], 0)[0]
            with suppress(psutil.Error):
                watched.update(child for child in psutil.Process(owner).children() if child.pid not in spared)
        time.sleep(_POLL_SECONDS)
    for child in list(watched):
        with suppress(psutil.Error):
            watched.update(child.children(recursive=True))
    for process in watched:
        with suppress(psutil.Error):
            # Python's resource tracker frees the others' shared memory, and then ends by itself.
            if "multiprocessing.resource_tracker" not in " ".join(process.cmdline()):
                process.kill()


if __name__ == "__main__":
    _watch(*map(int, sys.argv[1:]))
