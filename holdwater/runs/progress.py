"""Shows how far a run is: a bar on a terminal, and a line now and then in a log."""

import time
from collections import Counter
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

# On a CPU one shard can take minutes, and these move meanwhile.
_SIGNS_OF_LIFE = {"generated_tokens": "tokens", "nli_pairs": "NLI pairs", "views": "views"}
_SECONDS_BETWEEN_LINES = 30


class RunProgress:
    def __init__(self, job: str, rows: int, done: int, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, highlight=False)
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
        self._bar = Progress(
            job,
            *columns,
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            disable=not (shown and self._console.is_terminal),
            speed_estimate_period=3600,
        )
        self._task = self._bar.add_task("", total=rows, completed=done)
        self._job, self._rows, self._done = job, rows, done
        self._counts: Counter[str] = Counter()
        self._last_line = time.monotonic()

    def __enter__(self) -> "RunProgress":
        if self._done:
            self._console.print(f"Continuing: {self._done:,} of {self._rows:,} rows are already done.")
        self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def count(self, name: str, amount: int) -> None:
        if name in _SIGNS_OF_LIFE:
            self._counts[_SIGNS_OF_LIFE[name]] += amount
            self.advance(0)

    def advance(self, rows: int) -> None:
        self._done += rows
        work = ", ".join(f"{count:,} {name}" for name, count in self._counts.items())
        self._bar.update(self._task, advance=rows, description=work)
        if not self._console.is_terminal and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.print(
                f"{self._job}: {self._done:,} of {self._rows:,} rows done" + (work and f"; {work} so far")
            )
