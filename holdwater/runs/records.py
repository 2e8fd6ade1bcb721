"""A record says that a shard is finished, and what it took. A run's stats are the sum of its records."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypedDict

from holdwater.meter import Meter


class Record(TypedDict):
    start: int
    stop: int
    counts: dict[str, int]
    seconds: dict[str, float]
    runtimes: dict[str, str]
    files: list[str]


def record_of(start: int, stop: int, meter: Meter, files: Iterable[str] = ()) -> Record:
    seconds = {stage: round(value, 6) for stage, value in meter.seconds.items()}
    return Record(
        start=start, stop=stop, counts=dict(meter.counts), seconds=seconds, runtimes=meter.runtimes, files=list(files)
    )


def total(records: list[Record], rows: int) -> dict[str, Any]:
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
        "complete": done == rows,
        "rows": done,
        "shards": len(records),
        **counts,
        "seconds": seconds,
        "runtimes": {model: sorted(used) for model, used in runtimes.items()},
    }
