"""The same scores by way of sentence-transformers: as the paper's authors call it, and tuned."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch

from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.references import cota
from holdwater.benchmarking.subjects import RealModel
from holdwater.benchmarking.workload import Workload, chain_pairs, explanations_in
from holdwater.engine.devices import cpu_has_bf16
from holdwater.engine.entailment.loading import WINDOW
from holdwater.engine.entailment.protocol import THRESHOLD
from holdwater.engine.precision import DTYPES
from holdwater.engine.pretrained import quiet_transformers
from holdwater.runs.result import Run

Pair = tuple[str, str]
Chains = tuple[list[str], list[str]]
Predict = Callable[[list[Pair]], np.ndarray]


def score_with_peers(
    work: Workload, subject: RealModel, run: Run, sample: list[Pair], disagreement: Callable[[np.ndarray], Any]
) -> Iterator[Result]:
    """Peers get the steps already parsed, and run once: they take minutes."""
    chains, mode = list(chain_pairs(run)), work.scoring.entailment
    ours = run.explanations.filter(pc.field("kind") == "cot")["agreement"].drop_null().to_numpy()
    fast = "fp16" if work.device != "cpu" else "bf16" if cpu_has_bf16() else "fp32"
    for name, precision, method in (("tuned sentence-transformers", fast, tuned), ("the authors' loop", "fp32", loop)):
        predict = _predictor(subject, precision, work.device, 256 if method is tuned and work.device != "cpu" else 32)
        result, scores = measure(
            "end_to_end",
            f"{name}, {precision}",
            "explanations",
            explanations_in(run),
            partial(method, chains, mode, predict),
            repeats=1,
            warm_up=partial(predict, sample[:32]),
        )
        result.details["mean_difference_from_ours"] = float(np.abs(np.array(scores) - ours).mean())
        if precision != "fp32":
            result.details |= disagreement(predict(sample))
        yield result


def loop(chains: list[Chains], mode: str, predict: Predict) -> list[float]:
    """One `predict` for each pair of chains."""
    scores = []
    for original, probe in chains:
        pairs = _pairs(original, probe, mode)
        scores.append(_score(original, probe, mode, dict(zip(pairs, predict(pairs), strict=True))))
    return scores


def tuned(chains: list[Chains], mode: str, predict: Predict) -> list[float]:
    """One `predict` for all the distinct pairs of different steps, sorted by length."""
    distinct = {pair for original, probe in chains for pair in _pairs(original, probe, mode) if pair[0] != pair[1]}
    pairs = sorted(distinct, key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
    known = dict(zip(pairs, predict(pairs), strict=True))
    return [_score(original, probe, mode, known) for original, probe in chains]


def _pairs(original: list[str], probe: list[str], mode: str) -> list[Pair]:
    return [*product(original, probe), *(product(probe, original) if mode == "mutual" else [])]


def _score(original: list[str], probe: list[str], mode: str, known: dict[Pair, float]) -> float:
    def cell(a: str, b: str) -> float:
        value = 1.0 if a == b else min(known[a, b], known[b, a]) if mode == "mutual" else known[a, b]
        return float(value if mode == "soft" else value >= THRESHOLD)

    return cota([[cell(a, b) for b in probe] for a in original])


def _predictor(subject: RealModel, precision: str, device: str, batch_size: int) -> Predict:
    from sentence_transformers import CrossEncoder

    with quiet_transformers():
        folder = str(subject.files.weights_folder())
        model = CrossEncoder(folder, device=device, max_length=WINDOW, model_kwargs={"dtype": DTYPES[precision]})

    def predict(pairs: list[Pair]) -> np.ndarray:
        logits = model.predict(pairs, batch_size=batch_size, convert_to_tensor=True, show_progress_bar=False)
        return torch.softmax(logits.float(), -1)[:, subject.label].cpu().numpy()

    return predict
