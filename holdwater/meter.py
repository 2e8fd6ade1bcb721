"""Counts and times the work on one shard. The run's stats and its profile are sums of these."""

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, SupportsInt


class Span(NamedTuple):
    stage: str
    start: float
    seconds: float
    process: int
    thread: int


class Meter:
    def __init__(self, on_count: Callable[[str, int], None] | None = None) -> None:
        self.counts: Counter[str] = Counter()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.spans: list[Span] = []
        self.runtimes: dict[str, str] = {}
        """How each model really ran, such as {"nli": "onnx fp16 on cuda"}."""
        self.on_count = on_count
        self._inner_seconds = 0.0

    def count(self, name: str, amount: SupportsInt = 1) -> None:
        self.counts[name] += int(amount)
        if self.on_count:
            self.on_count(name, int(amount))

    def add(self, counts: Mapping[str, int], seconds: Mapping[str, float], runtimes: Mapping[str, str]) -> None:
        self.counts.update(counts)
        for stage, value in seconds.items():
            self.seconds[stage] += value
        self.runtimes |= runtimes

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"on_count": None}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Times a stage, less the stages inside it, so that the seconds add up."""
        outer, self._inner_seconds = self._inner_seconds, 0.0
        started_at, start = time.time(), time.perf_counter()
        try:
            yield
        finally:
            elapsed = time.perf_counter() - start
            self.seconds[name] += elapsed - self._inner_seconds
            self._inner_seconds = outer + elapsed
            self.spans.append(Span(name, started_at, elapsed, os.getpid(), threading.get_native_id()))
