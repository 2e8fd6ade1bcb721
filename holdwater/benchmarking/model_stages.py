"""Times the NLI model in each runtime, and scoring from end to end."""

import gc
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from holdwater.benchmarking.ceiling import ceiling, gflop_per_token
from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.peers import score_with_peers
from holdwater.benchmarking.subjects import RealModel
from holdwater.benchmarking.workload import Workload, explanations_in
from holdwater.engine.entailment.protocol import THRESHOLD, PairModel
from holdwater.engine.entailment.runtime import Runtime, choose_runtime
from holdwater.errors import ModelError
from holdwater.meter import Meter
from holdwater.runs.result import Run

_CPU_RUNTIMES = [("torch", "fp32"), ("onnx", "fp32"), ("torch", "bf16"), ("torch", "int8")]
_GPU_RUNTIMES = [("torch", "fp32"), ("torch", "fp16"), ("torch", "bf16"), ("onnx", "fp16")]
_WARM_UP_PAIRS = 32


class ModelStages:
    def __init__(self, work: Workload) -> None:
        work = work.with_screen(False)
        self.work, self.repeats = work, work.settings.repeats
        self.default = self._runtime(work.nli.backend, work.nli.precision)
        wanted = work.settings.pairs or (256 if work.device == "cpu" else 32_768)
        rows = work.first(max(work.model_questions, wanted // 50))
        ready = work.pipeline.prepare(rows, Meter()).prepared["agreement"]
        links = np.random.default_rng(0).permutation(np.flatnonzero(~ready.plan.identical))[:wanted]
        self.premises, self.hypotheses = ready.plan.premises[links], ready.plan.hypotheses[links]
        self.texts, self.steps = ready.steps, work.subject.tokenizer(ready.steps)
        self._ceilings: dict[str, Result] = {}

    def nli(self) -> Iterator[Result]:
        """Every runtime that the device has, unless --backend or --precision names one."""
        if not len(self.premises):
            yield Result("nli", "", skipped="the input has no pair of different steps")
            return
        chosen = (self.work.nli.backend, self.work.nli.precision) != ("auto", "auto")
        for backend, precision in [self.default[:2]] if chosen else self._all_runtimes():
            try:
                runtime = self._runtime(backend, precision)
            except ModelError as error:
                yield Result("nli", f"{backend} {precision}", skipped=str(error).partition(";")[0])
                continue
            if precision not in self._ceilings:
                self._ceilings[precision] = ceiling(precision, self.work.device, self.repeats)
                yield self._ceilings[precision]
            yield self._time_runtime(runtime)
            gc.collect()

    def end_to_end(self) -> Iterator[Result]:
        """The exact path, the screen, and the peers, which are exact too."""
        work, model = self.work, self.work.subject.load(self.default)
        ours, run = self._time_scoring(work, model)
        if self.default.precision != "fp32" and len(self.premises):
            ours.details |= self.disagreement(self._ask(model, Meter()))
        yield ours
        screened, screened_run = self._time_scoring(work.with_screen(True), model)
        yield _beside_exact(screened, screened_run, ours, run)
        if work.settings.peers and isinstance(work.subject, RealModel) and run.stats["nli_pairs"]:
            sample = [(self.texts[a], self.texts[b]) for a, b in zip(self.premises, self.hypotheses, strict=True)]
            for peer in score_with_peers(work, work.subject, run, sample, self.disagreement):
                yield peer.beside(ours)
        elif work.settings.peers:
            yield Result("end_to_end", "peers", skipped="they need a real model, and pairs to ask it")

    def _time_scoring(self, work: Workload, model: PairModel) -> tuple[Result, Run]:
        result, run = measure(
            "end_to_end",
            f"holdwater{' --screen' * work.scoring.screen}, {self.default.backend} {self.default.precision}",
            "explanations",
            explanations_in,
            lambda: work.score(model, work.model_questions),
            self.repeats,
            warm_up=lambda: work.score(model, 1 if work.device == "cpu" else work.model_questions),
        )
        result.details |= {name: run.stats.get(name, 0) for name in ("questions", "nli_pairs", "nli_tokens")}
        result.details["model_waited"] = run.profile and run.profile["model_waited"]
        return result, run

    @cached_property
    def reference(self) -> np.ndarray:
        return self._ask(self.work.subject.load(self._runtime("torch", "fp32")), Meter())

    def disagreement(self, probabilities: np.ndarray) -> dict[str, Any]:
        return {
            "pairs": len(probabilities),
            "decisions_unlike_fp32": int(np.sum((probabilities >= THRESHOLD) != (self.reference >= THRESHOLD))),
            "largest_error": float(np.abs(probabilities - self.reference).max()),
        }

    def _time_runtime(self, runtime: Runtime) -> Result:
        model, meter = self.work.subject.load(runtime), Meter()
        result, probabilities = measure(
            "nli",
            f"{runtime.backend} {runtime.precision}",
            "pairs",
            len(self.premises),
            lambda: self._ask(model, meter),
            self.repeats,
            warm_up=lambda: self._ask(model, Meter(), _WARM_UP_PAIRS if runtime.device == "cpu" else None),
        )
        if runtime[:2] == ("torch", "fp32"):
            self.reference = probabilities
        tokens = meter.counts["nli_tokens"] / meter.counts["nli_pairs"]
        result.details = {
            "tokens_per_pair": tokens,
            "pairs_rechecked": meter.counts["nli_pairs_rechecked"] // self.repeats,
        }
        cost, top = gflop_per_token(self.work.subject.config), self._ceilings[runtime.precision].per_second
        if cost and top and result.per_second:
            result.details["share_of_ceiling"] = result.per_second * tokens * cost / top
        if runtime[:2] != ("torch", "fp32"):
            result.details |= self.disagreement(probabilities)
        return result

    def _ask(self, model: PairModel, meter: Meter, count: int | None = None) -> np.ndarray:
        return model.probabilities(self.steps, self.premises[:count], self.hypotheses[:count], meter)

    def _all_runtimes(self) -> list[tuple[str, str]]:
        return _CPU_RUNTIMES if self.work.device == "cpu" else _GPU_RUNTIMES

    def _runtime(self, backend: str, precision: str) -> Runtime:
        if backend == "onnx" and not find_spec("onnxruntime"):
            raise ModelError("ONNX Runtime is not installed")
        return choose_runtime(backend, precision, self.work.device, self.work.subject.config)


def _beside_exact(screened: Result, screened_run: Run, exact: Result, exact_run: Run) -> Result:
    """A question that is too large for the exact path leaves nothing to compare."""
    ours, theirs = (run.explanations["agreement"].drop_null().to_numpy() for run in (screened_run, exact_run))
    if screened.per_second and exact.per_second and len(ours) == len(theirs) > 0:
        screened.details["times_the_exact_path"] = screened.per_second / exact.per_second
        screened.details["mean_difference_from_ours"] = float(np.abs(ours - theirs).mean())
    return screened
