"""Runs the work on each image beside the models: in threads, or for a model that is fast enough, in processes."""

import pickle
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Spread:
    count: int
    helpers: Executor | None = None
    """That many processes. Threads alone top out near 100 images a second, as a tenth of the work holds the GIL."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any], at_once: int) -> Iterator[Any]:
        """In order, and only a little ahead of the caller."""
        pickled = import_module("cloudpickle").dumps(function) if self.helpers else b""  # it comes with loky

        def work(some: Sequence[Any]) -> list[Any]:
            if not self.helpers:
                return [function(item) for item in some]
            # A pipe would pass megabytes of pixels in small pieces, each under the GIL.
            with tempfile.NamedTemporaryFile(prefix="holdwater-") as file:
                self.helpers.submit(_work_into, file.name, pickled, some).result()
                return pickle.load(file)

        threads = ThreadPoolExecutor(self.count, "spread")
        left = iter(items)
        submitted = (threads.submit(work, some) for some in iter(lambda: list(islice(left, at_once)), []))
        try:
            with _quiet_pillow():
                ahead = deque(islice(submitted, 2 * self.count))
                while ahead:
                    yield from ahead.popleft().result()
                    ahead.extend(islice(submitted, 1))
        finally:
            threads.shutdown(cancel_futures=True)


_function = lru_cache(2)(pickle.loads)


def _work_into(path: str, pickled: bytes, items: Sequence[Any]) -> None:
    with _quiet_pillow(), Path(path).open("r+b") as file:
        pickle.dump([_function(pickled)(item) for item in items], file, protocol=5)


@contextmanager
def _quiet_pillow() -> Iterator[None]:
    """It warns of large images and odd EXIF tags. An image that can't be used becomes a reject instead."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield
