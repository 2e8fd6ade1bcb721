"""Where one invocation's time went: a summary, and a trace for Perfetto."""

from collections import defaultdict
from typing import Any

from holdwater.meter import Meter, Span

MODEL_STAGES = frozenset({"entail", "recheck", "generate", "classify", "segment"})
# The count that each stage's throughput is measured in. Other stages go by explanations, or else by input rows.
_UNITS = {
    "entail": "nli_pairs",
    "recheck": "nli_pairs_rechecked",
    "generate": "generated_tokens",
    "classify": "views",
    "load": None,
}
_SAVINGS = ("saved_identical", "saved_repeated", "saved_unrelated", "saved_matched", "saved_reverse", "saved_screened")


class Profile:
    def __init__(self) -> None:
        self.meter = Meter()

    def add(self, meter: Meter, rows: int) -> None:
        self.meter.add({**meter.counts, "rows": rows}, meter.seconds, meter.runtimes)
        self.meter.spans += meter.spans

    def summary(self, wall_seconds: float) -> dict[str, Any]:
        counts, stages = self.meter.counts, {}
        for stage, seconds in self.meter.seconds.items():
            unit = _UNITS.get(stage, "explanations" if counts["explanations"] else "rows")
            rate = counts[unit] / seconds if unit and seconds else None
            stages[stage] = {"seconds": seconds, "unit": unit, "per_second": rate}
        slots = counts["nli_tokens"] + counts["nli_padding"]
        return {
            "wall_seconds": wall_seconds,
            "stages": stages,
            "model_waited": _waiting_share(self.meter.spans),
            "padding_waste": counts["nli_padding"] / slots if slots else None,
            "pairs": {name: counts[name] for name in ("every_cell_pairs", *_SAVINGS, "nli_pairs")},
        }

    def trace(self) -> dict[str, Any]:
        """In the Trace Event Format, with times in microseconds."""
        origin = min((span.start for span in self.meter.spans), default=0.0)
        events = [
            {
                "name": span.stage,
                "ph": "X",
                "ts": round((span.start - origin) * 1e6, 3),
                "dur": round(span.seconds * 1e6, 3),
                "pid": span.process,
                "tid": span.thread,
            }
            for span in self.meter.spans
        ]
        return {"traceEvents": events, "displayTimeUnit": "ms"}


def _waiting_share(spans: list[Span]) -> float | None:
    """Of the time from each worker's first model call to its last, the share with no model running or loading."""
    by_worker = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        if span.stage in MODEL_STAGES or span.stage == "load":
            by_worker[span.process].append(span)
    waited = elapsed = 0.0
    for own in by_worker.values():
        busy_until = own[0].start
        for span in own:
            waited += max(span.start - busy_until, 0)
            busy_until = max(busy_until, span.start + span.seconds)
        elapsed += busy_until - own[0].start - sum(span.seconds for span in own if span.stage == "load")
    return waited / elapsed if elapsed > 0 else None
