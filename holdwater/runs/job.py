"""The one shape of every job: a shard of Arrow rows goes in, and named Arrow tables come out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from holdwater.meter import Meter

Prepare = Callable[[pa.Table, Meter], Any]
Model = TypeVar("Model")


class Shard(NamedTuple):
    """Input rows `start` up to `stop`, parted into the readable ones and the rejects."""

    start: int
    stop: int
    rows: pa.Table
    rejects: pa.Table
    readable: np.ndarray
    """For each input row, whether it is in `rows`."""

    def between(self, start: int, stop: int) -> "Shard":
        if (start, stop) == (self.start, self.stop):
            return self
        first, last = start - self.start, stop - self.start
        a, b = (int(self.readable[:at].sum()) for at in (first, last))
        return Shard(start, stop, self.rows[a:b], self.rejects[first - a : last - b], self.readable[first:last])


class Cost(NamedTuple):
    work: np.ndarray
    """For each row, in a unit of the job's own that follows the time it takes."""
    per_count: Mapping[str, float]
    """The work that one of a meter's counts stands for, which shows progress inside the first shard."""


@dataclass
class Work:
    """What a job gets for one shard."""

    rows: pa.Table
    """It may be empty, where every row was a reject."""
    prepared: Any
    meter: Meter
    keep: Callable[[Callable[[], pa.Table]], pa.Table]
    """Saves a costly table as soon as it is made. A resumed shard gets it back without making it again."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Files to write with the shard's tables, by their path in the run folder."""


class OnDemand(Generic[Model]):
    """A model that is loaded once, by the worker that first needs it."""

    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load
        self._model: Model | None = None

    def get(self, meter: Meter) -> Model:
        if self._model is None:
            with meter.stage("load"):
                self._model = self._load()
        return self._model

    def close(self) -> None:
        if close := getattr(self._model, "close", None):
            close()
        self._model = None


class Job(Protocol):
    """Picklable until its first shard, so it loads models on first use. Jobs subclass it for the defaults."""

    name: str
    schemas: dict[str, pa.Schema]
    """The tables that `process` returns. It may add `rejects`, for rows that it finds unreadable."""
    settings: dict[str, Any]
    """Those that change a result, and so bind the run folder. Plain JSON."""
    models: dict[str, dict[str, str | None]]
    """The name and revision of each model. They bind it too."""
    prepare: Prepare | None = None
    """Work that needs no model. It may run in another process, ahead of `process`."""

    @property
    def in_flight(self) -> int:
        """How many shards `process` should have at once, each in a thread. It may grow once a model is loaded."""
        return 1

    def process(self, work: Work) -> dict[str, pa.Table]: ...

    def room_for(self, batch: pa.RecordBatch) -> np.ndarray:
        """The share of a shard's memory that each input row takes. A shard ends early once it is full."""
        return np.zeros(len(batch))

    def cost(self, rows: pa.Table, prepared: Any) -> Cost:
        return Cost(np.ones(len(rows)), {})

    def rows_at_once(self, work: np.ndarray, meter: Meter) -> int:
        """How many of the rows that are left in a shard to do before saving, given the work of each. At least 1."""
        return len(work)

    def took(self, work: np.ndarray, meter: Meter) -> None:
        """Tells the job what some rows have taken."""
        return

    def advice(self) -> str | None:
        """What to tell a user whose run will be long."""
        return None

    def contents(self) -> dict[str, Any]:
        """More entries for the manifest, which bind nothing."""
        return {}

    def close(self) -> None:
        """Frees what the job loaded and the garbage collector would not."""
        return
