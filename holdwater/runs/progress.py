"""Shows the share of a run's work that is done, and the time left: a bar on a terminal, and lines in a log."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from holdwater.runs.job import Job

LONG_SECONDS = 600
_SIGNS_OF_LIFE = {"generated_tokens": "tokens", "nli_pairs": "NLI pairs", "views": "views"}
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_LOOKS = 30, 0.5
_SECONDS_TO_SETTLE = 5  # before that, a rate says little
_MOST_OF_UNFINISHED = 0.95


def in_round_units(seconds: float) -> str:
    for unit, size, least in (("days", 86_400, 3), ("h", 3600, 2), ("min", 60, 1.5)):
        if seconds >= least * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


class Forecast:
    """Work is in the job's own unit. Rows that are not weighed yet are taken to be like those that are."""

    def __init__(self, rows: int, done: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.rows, self.rows_done = rows, done
        self.counts: Counter[str] = Counter()
        self._to_do, self._clock, self._lock = rows - done, clock, threading.Lock()
        self._weighed_rows, self._weighed, self._begun, self._finished, self._counted = 0, 0.0, 0.0, 0.0, 0.0
        self._per_count: Mapping[str, float] = {}
        self._since = self._last_finish = clock()

    def weigh(self, rows: int, work: float, per_count: Mapping[str, float]) -> None:
        with self._lock:
            self._weighed_rows, self._weighed = self._weighed_rows + rows, self._weighed + work
            self._per_count = per_count

    def begin(self, work: float) -> None:
        with self._lock:
            self._begun += work

    def count(self, name: str, amount: int) -> None:
        if name in _SIGNS_OF_LIFE:
            with self._lock:
                if not self.counts and not self._finished:  # loading a model says nothing of the rate
                    self._since = self._clock()
                self.counts[name] += amount
                self._counted += amount * self._per_count.get(name, 0)

    def finish(self, rows: int, work: float) -> None:
        with self._lock:
            self.rows_done, self._finished = self.rows_done + rows, self._finished + work
            self._last_finish = self._clock()
            if self._weighed_rows < self.rows_done - (self.rows - self._to_do):  # Ray's workers tell only of ends
                self._weighed_rows, self._weighed = self._weighed_rows + rows, self._weighed + work
                self._begun = self._finished + work

    def look(self) -> tuple[float, float | None]:
        """The share of the work that is done, and the seconds left if they can be told yet."""
        with self._lock:
            now, total = self._clock(), self._weighed / max(self._weighed_rows, 1) * self._to_do
            # How far the shards in progress are: by the rate of those before, or for the first by what it has counted.
            spent = self._last_finish - self._since
            inside = self._finished * (now - self._last_finish) / spent if spent > 0 else self._counted
            done = self._finished + min(inside, _MOST_OF_UNFINISHED * (min(self._begun, total) - self._finished))
            share = done / total if total else 0.0
            left = (
                (now - self._since) * (1 - share) / share if share and now - self._since > _SECONDS_TO_SETTLE else None
            )
            return 1 - (1 - share) * self._to_do / max(self.rows, 1), left


class RunProgress:
    def __init__(self, job: Job, forecast: Forecast, shown: bool) -> None:
        self._name, self._advice, self._forecast, self._shown = job.name, job.advice(), forecast, shown
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(job.name, *columns, console=self._console, transient=True, auto_refresh=False)
        self._task = self._bar.add_task("", total=1)
        self._ended, self._watcher = threading.Event(), threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "RunProgress":
        if self._shown:
            if done := self._forecast.rows_done:
                self._console.print(f"Continuing: {done:,} of {self._forecast.rows:,} rows are already done.")
            if self._console.is_terminal:
                self._bar.start()
            self._watcher.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._shown:
            self._ended.set()
            self._watcher.join()
            if self._console.is_terminal:
                self._bar.stop()

    def _watch(self) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_LOOKS if self._console.is_terminal else _SECONDS_BETWEEN_LINES):
            self.show()

    def show(self) -> None:
        forecast = self._forecast
        share, left = forecast.look()
        said = f"{int(share * 100)}% of the work" + ("" if left is None else f", about {in_round_units(left)} left")
        said += f"; {forecast.rows_done:,} of {forecast.rows:,} rows done"
        if self._console.is_terminal:
            self._bar.update(self._task, completed=share, description=said, refresh=True)
        else:
            counts = ", ".join(f"{count:,} {_SIGNS_OF_LIFE[name]}" for name, count in dict(forecast.counts).items())
            self._console.print(f"{self._name}: {said}" + (counts and f"; {counts} so far"))
        if self._advice and left and left > LONG_SECONDS:
            self._console.print(self._advice)
            self._advice = None
