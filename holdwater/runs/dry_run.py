"""`--dry-run`: jobs that only count what `score` or `run` would do."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import pyarrow as pa

from holdwater.inputs import Source
from holdwater.meter import Meter
from holdwater.runs.counts import LEFT_OUT, in_words
from holdwater.runs.execute import execute
from holdwater.runs.job import Job, Work
from holdwater.runs.progress import LONG_SECONDS, in_round_units
from holdwater.runs.result import Run
from holdwater.runs.settings import RunSettings
from holdwater.runs.sizing import chain_work, memory_shares, replies_asked, ways_to_ask_less
from holdwater.scoring.measure import LANGUAGE_MODEL, NLI
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.parse import parse
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.probing.generate import questions_of
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.wording import counted, series

_PAIRS_PER_SECOND = 50  # docs/performance.md
_ASSUMED_STEPS = 5
_BRIEF_TOKENS = 48


class _Count(Job):
    rate: float | None = None
    """The NLI pairs a second that were measured on this machine."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.schemas, self.settings, self.models, self._pipeline = {}, {"dry_run": True}, {}, pipeline
        self._compares = any(isinstance(measure, Agreement) for measure in pipeline.measures)

    def process(self, work: Work) -> dict[str, pa.Table]:
        return {}

    def in_words(self, stats: Mapping[str, Any]) -> Iterator[str]:
        if pairs := stats.get("expected_pairs"):
            rate, where = self.rate or _PAIRS_PER_SECOND, "`holdwater check` found" if self.rate else "on two CPU cores"
            seconds = pairs / rate
            yield f"At {rate:,.0f} pairs a second, as {where}, they take {in_round_units(seconds)}."
            if seconds > LONG_SECONDS:
                yield ways_to_ask_less(self._pipeline.settings)
        if others := [each.name for each in self._pipeline.needing(NLI) if not isinstance(each, Agreement)]:
            yield f"Not counted: the pairs of {' and '.join(others)}."

    def _measures_requests(self, stats: Mapping[str, Any]) -> list[tuple[str, int]]:
        counts = ((measure.name, stats.get(f"{measure.name}_requests", 0)) for measure in self._pipeline.measures)
        return [(name, count) for name, count in counts if count]


class CountReplies(_Count):
    name = "score"

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(pipeline)
        self.prepare = self._count

    def room_for(self, batch: pa.RecordBatch) -> Any:
        return memory_shares(batch["replies"], batch.nbytes, max_pairs=0)

    def _count(self, rows: pa.Table, meter: Meter) -> None:
        shard = parse(rows, self._pipeline.settings, meter, self._pipeline.limits_pairs)
        meter.count("questions", len(rows))
        meter.count("explanations", len(shard.question_of_reply))
        meter.count("steps", len(shard.explanations["steps"].flatten()))
        meter.count("expected_pairs", round(chain_work(rows, shard)[0].sum()) if self._compares else 0)
        for measure, question in product(self._pipeline.needing(LANGUAGE_MODEL), shard.questions):
            asked = (measure.requests(question.kind, len(reply.steps), 1) for reply in question.replies)
            meter.count(f"{measure.name}_requests", sum(map(sum, asked)))
        for status in shard.scores["status"].value_counts().to_pylist():
            meter.count(f"questions_{status['values']}", status["counts"])

    def in_words(self, stats: Mapping[str, Any]) -> Iterator[str]:
        yield ", ".join(counted(stats[name], name) for name in ("questions", "explanations", "steps")) + " or words."
        yield f"About {counted(stats['expected_pairs'], 'NLI pairs')}." if stats["expected_pairs"] else "No NLI pairs."
        yield from super().in_words(stats)
        yield from (f"Up to {count:,} requests for {name}." for name, count in self._measures_requests(stats))
        yield from (counted(count, meaning, 9) for count, meaning in in_words(stats, LEFT_OUT))
        if stats.get("questions_too_large") and self._compares:
            yield "Those over --max-pairs may fit with --screen, and --measure answers has no such limit."


class CountRequests(_Count):
    name = "run"

    def __init__(self, pipeline: Pipeline, probing: ProbeSettings) -> None:
        super().__init__(pipeline)
        self._probing = probing

    def process(self, work: Work) -> dict[str, pa.Table]:
        probing, count = self._probing, work.meter.count
        chains, prompts = "cot" in probing.kind, probing.prompts(self._pipeline.settings.top_k)
        count("questions", len(work.rows))
        for question in questions_of(work.rows):
            given = question.paraphrases
            paraphrases = probing.paraphrases if given is None else min(len(given), probing.paraphrases)
            replies, probes = replies_asked(probing, paraphrases), [_ASSUMED_STEPS] * (probing.samples + paraphrases)
            brief, whole = paraphrases if given is None else 0, replies
            count("explanations", replies)
            count("paraphrase_requests", brief)
            for measure, kind in product(self._pipeline.measures, probing.kind):
                few, full = measure.requests(kind, _ASSUMED_STEPS, 1 + len(probes))
                count(f"{measure.name}_requests", few + full)
                brief, whole = brief + few, whole + full
            prompt = prompts.explanation(probing.kind[0], question, question.text)
            count("requests", brief + whole)
            count("expected_prompt_tokens", (brief + whole) * sum(len(turn["content"]) for turn in prompt) // 4)
            count("expected_tokens", brief * _BRIEF_TOKENS + whole * probing.max_tokens)
            count("steps", chains * (_ASSUMED_STEPS + sum(probes)))
            if chains and probes and self._compares:
                count("expected_pairs", round(self._pipeline.settings.expected_pairs(_ASSUMED_STEPS, probes)))
        return {}

    def in_words(self, stats: Mapping[str, Any]) -> Iterator[str]:
        rewordings = stats.get("paraphrase_requests", 0)
        uses = [f"{stats['explanations']:,} for explanations", f"{rewordings:,} to write paraphrases"]
        uses += [f"about {count:,} for {name}" for name, count in self._measures_requests(stats)]
        yield f"{', '.join(counted(stats[name], name) for name in ('questions', 'requests'))}: {series(uses)}."
        read, written = (stats.get(name, 0) for name in ("expected_prompt_tokens", "expected_tokens"))
        yield f"The model reads about {read:,} tokens, and writes up to about {written:,}."
        more = ["each reply with no final answer", *(["each paraphrase that is dropped"] if rewordings else [])]
        yield f"More follow for {', and for '.join(more)}." + " --stop-early will save some." * self._probing.stop_early
        if stats["expected_pairs"]:
            guess = f"{stats['steps']:,} steps, and about {counted(stats['expected_pairs'], 'NLI pairs')}"
            yield f"If a chain has {_ASSUMED_STEPS} steps: {guess}."
        yield from super().in_words(stats)


def count_only(job: _Count, source: Source, settings: RunSettings, rate: float | None) -> Run:
    """Prints the counts, and returns them as the stats of a run whose only table is `rejects`."""
    run = execute(job, source, None, replace(settings, workers=None, ray_address=None, profile=False))
    run.stats = {"steps": 0, "expected_pairs": 0, "requests": 0} | run.stats  # a part may have no rows
    job.rate = rate
    lines = list(job.in_words(run.stats))
    if run.stats["rejects"]:
        lines.append(counted(run.stats["rejects"], "input rows that would be rejected", 9))
    print(*lines, "This was a dry run: no model was loaded, and nothing was written.", sep="\n")
    return run
