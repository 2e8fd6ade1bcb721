"""The one shape of every job: a shard of Arrow rows goes in, and named Arrow tables come out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from holdwater.meter import Meter

Prepare = Callable[[pa.Table, Meter], Any]


class Shard(NamedTuple):
    """Input rows `start` up to `stop`, parted into the readable ones and the rejects."""

    start: int
    stop: int
    rows: pa.Table
    rejects: pa.Table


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


class Job(Protocol):
    """Picklable until its first shard, so it loads models on first use."""

    name: str
    schemas: dict[str, pa.Schema]
    """The tables that `process` returns. It may add `rejects`, for rows that it finds unreadable."""
    settings: dict[str, Any]
    """Those that change a result, and so bind the run folder. Plain JSON."""
    models: dict[str, dict[str, str | None]]
    """The name and revision of each model. They bind it too."""
    prepare: Prepare | None
    """Work that needs no model. It may run in another process, ahead of `process`."""

    def process(self, work: Work) -> dict[str, pa.Table]: ...
