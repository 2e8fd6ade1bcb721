"""Times each stage that needs no model, and whether the host could keep a GPU busy."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.workload import LookUp, Workload, explanations_in
from holdwater.engine.entailment.model import TOKENS_PER_BATCH
from holdwater.engine.entailment.tokens import PairTemplate, SortedPairs
from holdwater.kernels.token_rank import compare_rankings
from holdwater.meter import Meter
from holdwater.scoring.measures.agreement.entail import entail, reduce
from holdwater.scoring.measures.agreement.plan import intern, plan
from holdwater.scoring.parse import parse

_LIST_PAIRS, _WORDS, _PROBES = 1_000_000, 5, 15


def shard_stages(work: Workload) -> Iterator[Result]:
    """On one shard, in one process."""
    wanted = {"parse", "tokenise", "plan", "reduce"}.intersection(work.settings.stage)
    if not wanted:
        return
    rows, mode = work.first(), work.scoring.entailment
    parsed = work.pipeline.prepare(rows, Meter())
    ready = parsed.prepared["agreement"]
    probes = ready.chain_probes
    originals = parsed.first_replies[parsed.question_of_reply[probes]]

    def plan_and_waves() -> np.ndarray:
        planned = plan(intern(parsed.explanations["steps"], originals, probes), mode == "mutual", work.scoring.screen)
        return entail(planned, None, mode, work.shared(LookUp()), Meter())

    values = plan_and_waves()
    stages: list[tuple[str, str, Callable[[], object]]] = [
        ("parse", "python", lambda: parse(rows, work.scoring, Meter())),
        ("tokenise", "distinct steps", lambda: work.subject.tokenizer(ready.steps)),
        ("plan", "intern and waves", plan_and_waves),
        ("reduce", "numba", lambda: reduce(ready.plan, values)),
    ]
    if work.device != "cpu":
        on_device = torch.from_numpy(values).to(work.device)
        stages.append(("reduce", "triton", lambda: reduce(ready.plan, on_device)))
    for stage, variant, run in stages:
        if stage in wanted and stage != "parse" and not len(probes):
            yield Result(stage, variant, skipped="no chain in the first shard has a probe")
        elif stage in wanted:
            yield measure(stage, variant, "explanations", len(parsed.question_of_reply), run, work.settings.repeats)[0]


def token_rank(first: Sequence[Hashable], second: Sequence[Hashable], k: int) -> float:
    return sum(a == b for a, b in zip(first[:k], second[:k], strict=False)) / k


def token_agreement(first: Sequence[Hashable], second: Sequence[Hashable], k: int) -> float:
    return len(set(first[:k]) & set(second[:k])) / k


def token_rank_stage(work: Workload) -> Iterator[Result]:
    """Each original against its 15 probes, as in a run."""
    k, repeats = work.scoring.top_k, work.settings.repeats
    right = np.flatnonzero(np.arange(_LIST_PAIRS * (_PROBES + 1) // _PROBES + 1) % (_PROBES + 1))[:_LIST_PAIRS]
    left = right - right % (_PROBES + 1)
    words = np.random.default_rng(0).integers(0, 8, (right[-1] + 1, _WORDS), np.int32)
    offsets = np.arange(len(words) + 1) * _WORDS
    lists = words.tolist()
    pairs = [(lists[a], lists[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]

    def kernel() -> tuple[np.ndarray, np.ndarray]:
        return compare_rankings(words.ravel(), offsets, left, right, k)

    def plain() -> tuple[list[float], list[float]]:
        return [token_rank(a, b, k) for a, b in pairs], [token_agreement(a, b, k) for a, b in pairs]

    fast, ours = measure("token_rank", "numba", "list pairs", len(pairs), kernel, repeats)
    slow, expected = measure("token_rank", "plain Python", "list pairs", len(pairs), plain, repeats, lambda: None)
    np.testing.assert_array_equal(ours, expected)
    yield from (fast, slow.beside(fast))


def no_model_stage(work: Workload) -> Result:
    """The whole input, from its file to Parquet, with helper processes and their start."""
    score = partial(work.score, LookUp(), None)
    return measure("no_model", "look-up", "explanations", explanations_in, score, work.settings.repeats)[0]


class SimulatedDevice(LookUp):
    """Answers `rate` pairs a second, in the order asked, while the host goes on. The host builds real batches."""

    is_asynchronous = True

    def __init__(self, rate: int, template: PairTemplate) -> None:
        self._rate, self._template, self._queueing = rate, template, threading.Lock()
        self._busy: list[tuple[float, float]] = []
        self._first_shard_done = 0.0

    def probabilities(self, steps: Any, premises: np.ndarray, hypotheses: np.ndarray, meter: Meter) -> np.ndarray:
        pairs, done = SortedPairs(steps, premises, hypotheses, self._template), 0
        with self._queueing:
            while done < len(premises):
                count = len(pairs.batch(done, TOKENS_PER_BATCH["cuda"], pads=True, on_gpu=True).padded()["input_ids"])
                start = max(time.perf_counter(), self._busy[-1][1] if self._busy else 0)
                self._busy.append((start, start + count / self._rate))
                done += count
            answered = self._busy[-1][1]
        meter.count("nli_pairs", done)
        answers = super().probabilities(steps, premises, hypotheses, meter)
        time.sleep(max(answered - time.perf_counter(), 0))
        return answers

    def upload(self, values: np.ndarray) -> np.ndarray:
        """Each shard ends with this."""
        self._first_shard_done = self._first_shard_done or time.perf_counter()
        return values

    def idle_share(self) -> float | None:
        """From the end of the first shard to the last answer."""
        busy = [(start, end) for start, end in self._busy if start >= self._first_shard_done]
        return 1 - sum(end - start for start, end in busy) / (busy[-1][1] - self._first_shard_done) if busy else None

    def pairs_per_second(self) -> float:
        """Over the same time. At a rate that no host can feed, this is the host's limit."""
        return self._rate * (1 - (self.idle_share() or 0))


def simulated_stage(work: Workload) -> Result:
    rate, template = work.settings.device_rate, work.subject.template
    idle = []

    def score(limit: int | None = None) -> int:
        device = SimulatedDevice(rate, template)
        pairs = work.score(device, limit).stats["nli_pairs"]
        idle.append(device.idle_share())
        return int(pairs)

    result, _ = measure("simulated", f"{rate:,} pairs/s", "pairs", int, score, work.settings.repeats, lambda: score(8))
    shares = [share for share in idle[1:] if share is not None]
    result.details["device_idle"] = float(np.median(shares)) if shares else None
    return result
