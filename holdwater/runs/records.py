"""A record says that a shard is finished, and what it took. A run's stats are the sum of its records."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from holdwater.meter import Meter


class ShardRecord(TypedDict):
    start: int
    stop: int
    counts: dict[str, int]
    seconds: dict[str, float]
    runtimes: dict[str, str]
    files: list[str]
    sizes: NotRequired[dict[str, int]]
    """The bytes in each file of the shard, its tables included."""
    checksums: NotRequired[dict[str, int]]
    """The CRC-32 of each."""
    generation: NotRequired["ShardRecord"]
    """The share of this record that went into generating text."""


def read_record(path: Path) -> ShardRecord | None:
    """None for one that is damaged."""
    try:
        record = json.loads(path.read_bytes())
        is_whole = record.keys() >= ShardRecord.__required_keys__ and record["start"] == int(path.stem)
    except (FileNotFoundError, ValueError, AttributeError):
        return None
    return record if is_whole else None


def record_of(start: int, stop: int, meter: Meter, files: Iterable[str] = ()) -> ShardRecord:
    seconds = {stage: round(value, 6) for stage, value in meter.seconds.items()}
    return ShardRecord(
        start=start, stop=stop, counts=dict(meter.counts), seconds=seconds, runtimes=meter.runtimes, files=list(files)
    )


def total(records: list[ShardRecord], rows: int, damaged: bool = False) -> dict[str, Any]:
    counts: Counter[str] = Counter(questions=0, explanations=0, nli_pairs=0, rejects=0)
    seconds: dict[str, float] = {}
    runtimes: dict[str, set[str]] = {}
    for record in records:
        counts.update(record["counts"])
        for stage, value in record["seconds"].items():
            seconds[stage] = round(seconds.get(stage, 0) + value, 6)
        for model, runtime in record["runtimes"].items():
            runtimes.setdefault(model, set()).add(runtime)
    done = sum(record["stop"] - record["start"] for record in records)
    return {
        "complete": done == rows and not damaged,
        "rows": done,
        "shards": len(records),
        **counts,
        "seconds": seconds,
        "runtimes": {model: sorted(used) for model, used in runtimes.items()},
    }
