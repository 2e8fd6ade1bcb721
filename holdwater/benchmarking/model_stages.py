"""Times each stage that needs a model, beside its peers: the NLI runtimes, scoring from end to end, and generation."""

import gc
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch

from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.selfcheck import beside_selfcheck
from holdwater.benchmarking.workload import RealModel, Workload, chain_pairs, explanations_in, made_up_questions
from holdwater.engine.devices import cpu_has_bf16, dtype_of, exact_fp32
from holdwater.engine.entailment.deberta import Dense, cpu_layer
from holdwater.engine.entailment.loading import WINDOW, label_columns
from holdwater.engine.entailment.protocol import THRESHOLD, PairModel
from holdwater.engine.entailment.runtime import Runtime, choose_runtime
from holdwater.engine.generation import Engine, EngineSettings, Request, plan_generator
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.pretrained import load_pretrained, quiet_transformers
from holdwater.engine.tuning import read_record
from holdwater.errors import ModelError
from holdwater.meter import Meter
from holdwater.runs.result import Run

CPU_RUNTIMES = [("torch", "fp32"), ("onnx", "fp32"), ("torch", "bf16"), ("torch", "int8")]
_GPU_RUNTIMES = [("torch", "fp32"), ("torch", "fp16"), ("torch", "bf16"), ("onnx", "fp16")]
_WARM_UP_PAIRS = 32
_PRODUCTS = 10
_LOOP_COMPARISONS = 32  # the loop takes half an hour over what ours does in a minute
Pair = tuple[str, str]
Chains = tuple[list[str], list[str]]
Predict = Callable[[list[Pair]], np.ndarray]
_SAMPLES, _MAX_TOKENS, _LOOP_QUESTIONS = 5, 96, 2


class ModelStages:
    def __init__(self, work: Workload) -> None:
        # The peers know no rule for unrelated steps, so beside them ours asks about those too.
        work = work.scored_with(screen=False, match_unrelated=work.scoring.match_unrelated or work.settings.peers)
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
        every = CPU_RUNTIMES if self.work.device == "cpu" else _GPU_RUNTIMES
        for backend, precision in [self.default[:2]] if chosen else every:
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
        screened, screened_run = self._time_scoring(work.scored_with(screen=True), model)
        yield _beside_exact(screened, screened_run, ours, run)
        if work.settings.peers and isinstance(work.subject, RealModel) and run.stats["nli_pairs"]:
            sample = [(self.texts[a], self.texts[b]) for a, b in zip(self.premises, self.hypotheses, strict=True)]
            for peer in score_with_peers(work, work.subject, run, sample, self.disagreement):
                yield peer.beside(ours)
        elif work.settings.peers:
            yield Result("end_to_end", "peers", skipped="they need a real model, and pairs to ask it")

    def consistency(self) -> Iterator[Result]:
        work, runtime = self.work, self.default
        if not (work.settings.peers and isinstance(work.subject, RealModel)):
            yield Result("consistency", "", skipped="it needs --peers and a real model")
            return
        fast = _peers_precision(work.device)
        predict = _predictor(work.subject, fast, work.device, 8 if work.device == "cpu" else 256)
        ours = f"{runtime.backend} {runtime.precision}"
        yield from beside_selfcheck(work, work.subject.load(runtime), ours, predict, fast)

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

    def _runtime(self, backend: str, precision: str) -> Runtime:
        if backend == "onnx" and not find_spec("onnxruntime"):
            raise ModelError("ONNX Runtime is not installed")
        subject, device = self.work.subject, self.work.device
        record = read_record(subject.files, device) if isinstance(subject, RealModel) else None
        return choose_runtime(backend, precision, device, subject.config, record)


def _beside_exact(screened: Result, screened_run: Run, exact: Result, exact_run: Run) -> Result:
    """A question that is too large for the exact path leaves nothing to compare."""
    ours, theirs = (run.explanations["agreement"].drop_null().to_numpy() for run in (screened_run, exact_run))
    if screened.per_second and exact.per_second and len(ours) == len(theirs) > 0:
        screened.details["times_the_exact_path"] = screened.per_second / exact.per_second
        screened.details["mean_difference_from_ours"] = float(np.abs(ours - theirs).mean())
    return screened


def ceiling(precision: str, device: str, repeats: int) -> Result:
    """One large product through the fastest layer that we have for this precision."""
    rows, inputs, outputs = (1152, 768, 3072) if device == "cpu" else (8192, 8192, 8192)
    x, layer = torch.randn(rows, inputs), Dense(torch.randn(outputs, inputs), torch.zeros(outputs))
    x = x.to(device, dtype_of("fp32" if precision == "int8" else precision))
    is_prepacked = device == "cpu" and torch.backends.mkldnn.is_available()
    multiply = partial(cpu_layer(layer, precision) if is_prepacked else layer.to(device, x.dtype), x)

    def products() -> None:
        with exact_fp32():
            for _ in range(_PRODUCTS):
                multiply()

    return measure("ceiling", precision, "GFLOP", 2 * rows * inputs * outputs * _PRODUCTS / 1e9, products, repeats)[0]


def gflop_per_token(config: dict[str, Any]) -> float | None:
    """Of the linear layers that a classifier can't avoid: its last layer needs only keys and values."""
    hidden, wide, layers = (config.get(name) for name in ("hidden_size", "intermediate_size", "num_hidden_layers"))
    if not (hidden and wide and layers):
        return None
    return float(2 * ((layers - 1) * (4 * hidden**2 + 2 * hidden * wide) + 2 * hidden**2) / 1e9)


def score_with_peers(
    work: Workload, subject: RealModel, run: Run, sample: list[Pair], disagreement: Callable[[np.ndarray], Any]
) -> Iterator[Result]:
    """sentence-transformers, as the paper's authors call it and tuned. Each gets parsed steps, and runs once."""
    chains, mode = list(chain_pairs(run)), work.scoring.entailment
    ours = run.explanations.filter(pc.field("kind") == "cot")["agreement"].drop_null().to_numpy()
    cells = np.array([len(original) * len(probe) for original, probe in chains])
    for name, precision, method, part in (
        ("tuned sentence-transformers", _peers_precision(work.device), tuned, slice(None)),
        ("the authors' loop", "fp32", loop, slice(None, None, max(len(chains) // _LOOP_COMPARISONS, 1))),
    ):
        labels = _predictor(subject, precision, work.device, 256 if method is tuned and work.device != "cpu" else 32)
        predict = partial(_entailment_of, labels)
        result, scores = measure(
            "end_to_end",
            f"{name}, {precision}",
            "explanations",
            explanations_in(run) * cells[part].sum() / cells.sum(),
            partial(method, chains[part], mode, predict),
            repeats=1,
            warm_up=partial(predict, sample[:32]),
        )
        result.details["mean_difference_from_ours"] = float(np.abs(np.array(scores) - ours[part]).mean())
        if precision != "fp32":
            result.details |= disagreement(predict(sample))
        yield result


def loop(chains: list[Chains], mode: str, predict: Predict) -> list[float]:
    """One `predict` for each pair of chains."""
    scores = []
    for original, probe in chains:
        pairs = [*product(original, probe), *(product(probe, original) if mode == "mutual" else [])]
        scores.append(_score(original, probe, mode, dict(zip(pairs, predict(pairs), strict=True))))
    return scores


def tuned(chains: list[Chains], mode: str, predict: Predict) -> list[float]:
    """One sorted `predict` for all distinct pairs of different steps, and one for the way back of those that entail."""

    def ask(distinct: set[Pair]) -> dict[Pair, float]:
        pairs = sorted(distinct, key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
        return dict(zip(pairs, predict(pairs), strict=True)) if pairs else {}

    known = ask({(a, b) for original, probe in chains for a, b in product(original, probe) if a != b})
    if mode == "mutual":
        known |= ask({(b, a) for (a, b), value in known.items() if value >= THRESHOLD} - known.keys())
    return [_score(original, probe, mode, known) for original, probe in chains]


def _score(original: list[str], probe: list[str], mode: str, known: dict[Pair, float]) -> float:
    def cell(a: str, b: str) -> float:
        if mode == "soft":
            return 1.0 if a == b else float(known[a, b])
        return float(a == b or (known[a, b] >= THRESHOLD and (mode == "forward" or known[b, a] >= THRESHOLD)))

    return cota([[cell(a, b) for b in probe] for a in original])


def cota(cells: Sequence[Sequence[float]]) -> float:
    """The plain way, with which tests compare the kernels too."""
    rows, columns = [max(row) for row in cells], [max(column) for column in zip(*cells, strict=True)]
    return (sum(rows) + sum(columns)) / (len(rows) + len(columns))


def _peers_precision(device: str) -> str:
    return "fp16" if device != "cpu" else "bf16" if cpu_has_bf16() else "fp32"


def _entailment_of(labels: Predict, pairs: list[Pair]) -> np.ndarray:
    return labels(pairs)[:, 0]


def _predictor(subject: RealModel, precision: str, device: str, batch_size: int) -> Predict:
    from sentence_transformers import CrossEncoder

    with quiet_transformers():
        folder = str(subject.files.weights_folder())
        model = CrossEncoder(folder, device=device, max_length=WINDOW, model_kwargs={"dtype": dtype_of(precision)})

    def predict(pairs: list[Pair]) -> np.ndarray:
        logits = model.predict(pairs, batch_size=batch_size, convert_to_tensor=True, show_progress_bar=False)
        return torch.softmax(logits.float(), -1)[:, label_columns(subject.config, subject.name)].cpu().numpy()

    return predict


def generation_stage(work: Workload, store: ModelStore) -> Iterator[Result]:
    """Each question gets a greedy reply and five samples. vLLM goes last, as it keeps its share of the card."""
    name, repeats = work.settings.model, work.settings.repeats
    if name is None:
        yield Result("generate", "", skipped="it needs --model")
        return
    # Other questions in each repeat, so that no engine gains from the prompts of the last one.
    count = work.settings.limit or (10 if work.device == "cpu" else 256)
    questions = [f"{row['question']} Think step by step." for row in made_up_questions(count * repeats + 1)]
    plain = None
    if work.settings.peers:
        plain = _plain_loop(store.find(name, "--model"), work, questions[: _LOOP_QUESTIONS + 1])
    for kind in ("transformers", "vllm"):
        if not find_spec(kind):
            yield Result("generate", kind, skipped="it is not installed")
            continue
        gc.collect()
        torch.cuda.empty_cache()
        settings = EngineSettings(name, kind, work.nli.device, trust_remote_code=work.nli.trust_remote_code)
        rounds = iter([questions[:1], *(questions[1 + n :: repeats] for n in range(repeats))])
        result, _ = measure(
            "generate", kind, "tokens", int, partial(_generate, plan_generator(settings, store).load(), rounds), repeats
        )
        if plain and plain.per_second and result.per_second:
            result.details["times_the_plain_loop"] = result.per_second / plain.per_second
        yield result
    if plain:
        yield plain


def _generate(engine: Engine, rounds: Iterator[list[str]]) -> int:
    requests = [
        Request([{"role": "user", "content": question}], temperature=float(n > 0), max_tokens=_MAX_TOKENS, seed=n)
        for question in next(rounds)
        for n in range(1 + _SAMPLES)
    ]
    return sum(reply.tokens for reply in engine.generate(requests, Meter()))


def _plain_loop(files: ModelFiles, work: Workload, questions: list[str]) -> Result:
    """A question at a time: one call for the greedy reply, and one for its samples together."""
    from transformers import AutoTokenizer

    dtype = "auto" if work.device != "cpu" else "bfloat16" if cpu_has_bf16() else "float32"
    tokenizer = AutoTokenizer.from_pretrained(files.tokenizer_folder(), trust_remote_code=work.nli.trust_remote_code)
    model = load_pretrained("AutoModelForCausalLM", files, work.nli.trust_remote_code, dtype).to(work.device)

    def ask(questions: list[str], max_tokens: int) -> int:
        tokens, end = 0, tokenizer.eos_token_id
        for text in questions:
            if tokenizer.chat_template:
                turns = [{"role": "user", "content": text}]
                text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
            prompt = tokenizer(text, return_tensors="pt").to(work.device)
            for sampling in ({"do_sample": False}, {"do_sample": True, "top_k": 0, "num_return_sequences": _SAMPLES}):
                with quiet_transformers():
                    written = model.generate(**prompt, max_new_tokens=max_tokens, pad_token_id=end, **sampling)
                written = written[:, prompt["input_ids"].shape[1] :]
                tokens += int(((written != end).sum(1) + (written == end).any(1)).sum())
        return tokens

    timed, warm_up = partial(ask, questions[1:], _MAX_TOKENS), partial(ask, questions[:1], 4)
    return measure("generate", "plain model.generate loop", "tokens", int, timed, 1, warm_up)[0]
