"""Times one piece of work, and says what came out."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psutil
import torch

from holdwater.engine.devices import device_name, usable_cores

Value = TypeVar("Value")


@dataclass
class Result:
    stage: str
    variant: str
    unit: str = ""
    per_second: float | None = None
    """The median. None where the stage was skipped."""
    spread: float | None = None
    """The fastest repeat less the slowest, over the median. None with one repeat."""
    peak_memory_bytes: int | None = None
    """Of this process and its helpers, so it includes the models that are loaded."""
    peak_gpu_memory_bytes: int | None = None
    """As torch counts it, which leaves out ONNX Runtime's and vLLM's own."""
    skipped: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def beside(self, ours: "Result") -> "Result":
        """Notes on a peer's result how ours compares."""
        if ours.per_second and self.per_second:
            self.details["ours_is_faster_by"] = ours.per_second / self.per_second
        return self


def measure(
    stage: str,
    variant: str,
    unit: str,
    amount: float | Callable[[Value], int],
    work: Callable[[], Value],
    repeats: int,
    warm_up: Callable[[], object] | None = None,
) -> tuple[Result, Value]:
    """Runs `warm_up`, or else `work`, once untimed. `amount` is how many units one `work` does."""
    (warm_up or work)()
    if on_gpu := torch.cuda.is_initialized():
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    rates = []
    with _watching_memory() as samples:
        for _ in range(repeats):
            start = time.perf_counter()
            value = work()
            if on_gpu:
                torch.cuda.synchronize()
            rates.append((amount(value) if callable(amount) else amount) / (time.perf_counter() - start))
    median = statistics.median(rates)
    spread = (max(rates) - min(rates)) / median if repeats > 1 else None
    gpu_peak = torch.cuda.max_memory_allocated() if on_gpu else None
    return Result(stage, variant, unit, median, spread, max(samples), gpu_peak), value


def timing_on(device: str) -> Any:
    """`measure` waits for torch's current card, and Triton launches there."""
    return nullcontext() if device == "cpu" else torch.cuda.device(device)


def describe_hardware(device: str) -> dict[str, Any]:
    return {
        "cpu": device_name("cpu"),
        "cores": usable_cores(),
        "memory_bytes": psutil.virtual_memory().total,
        "gpu": None if device == "cpu" else device_name(device),
    }


@contextmanager
def _watching_memory() -> Iterator[list[int]]:
    process, stop = psutil.Process(), threading.Event()

    def resident() -> int:
        total = 0
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):  # a helper that has just ended
                total += each.memory_info().rss
        return total

    def watch() -> None:
        while not stop.wait(0.1):
            samples.append(resident())

    samples = [resident()]
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield samples
    finally:
        stop.set()
        watcher.join()
        samples.append(resident())
