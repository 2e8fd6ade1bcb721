"""Says what a machine has, compares its kernels and backends with plain fp32, times them, and keeps the winners."""

import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holdwater.benchmarking.kernel_trials import FUSED_NEEDS, attention_inputs, cpu_trials, triton_trials
from holdwater.benchmarking.measure import describe_hardware, measure, timing_on
from holdwater.benchmarking.model_stages import CPU_RUNTIMES, ceiling, gflop_per_token
from holdwater.benchmarking.settings import CheckSettings
from holdwater.benchmarking.workload import made_up_chains
from holdwater.engine.devices import cpu_features, driver_needed, library_versions, resolve_device
from holdwater.engine.entailment.loading import Checkpoint, trial_odds, trial_tolerance, try_obvious_pairs
from holdwater.engine.entailment.model import TOKENS_PER_BATCH, NetworkEntailment
from holdwater.engine.entailment.runtime import Runtime, choose_runtime, is_packed
from holdwater.engine.entailment.settings import NLI
from holdwater.engine.model_files import ModelStore
from holdwater.engine.onnx_session import obstacle_to_onnx
from holdwater.engine.tuning import BANDS, Record, Tuning, keep_record
from holdwater.errors import ModelError
from holdwater.kernels.trial import fault_of, require_close
from holdwater.meter import Meter

TOKENS_PER_EXPLANATION = 6.9 * 42  # the pairs that the paper's chains ask, and their length
_NVIDIA_DEVICE = Path("/dev/nvidiactl")
_TIMED_SECONDS = 1.5
_CLEAR_GAIN = 1.05  # less than this may be noise, and the default stays
_CPU_TAKES_EVERY = 5  # of the trial's pairs


def run_check(settings: CheckSettings) -> dict[str, Any]:
    device = resolve_device(settings.device)
    findings = find_software(device, settings.device)
    files = ModelStore.for_job(settings.models).find(settings.nli, NLI.option)
    report: dict[str, Any] = {
        "nli": files.identity,
        "hardware": describe_hardware(device),
        "versions": library_versions(),
        "findings": findings,
        "kernel_faults": {},
        "attention_tokens_per_second": {},
        "runtimes": [],
        "record": None,
    }
    checkpoint = Checkpoint(files, settings.trust_remote_code)
    with timing_on(device):
        # A kernel that crashes takes CUDA with it, and that is when the report is most needed.
        stop = fault_of(_verify_and_tune, checkpoint, device, report, settings.progress)
    runtimes = {each["name"]: each["fault"] for each in report["runtimes"]}
    found = report["kernel_faults"] | runtimes | {"the rest of the check": stop}
    faults = {name: fault for name, fault in found.items() if fault}
    return report | {"faults": faults, "passed": not faults}


def _verify_and_tune(checkpoint: Checkpoint, device: str, report: dict[str, Any], progress: bool) -> None:
    def doing(step: str) -> None:
        if progress:
            print(f"checking {step}", file=sys.stderr)

    doing("the kernels")
    trials, heads = cpu_trials(), checkpoint.config.get("num_attention_heads", 1)
    is_fused = device != "cpu" and is_packed(Runtime("torch", "fp16", device), checkpoint.config)
    if device != "cpu" and find_spec("triton"):
        trials |= triton_trials(device, heads, is_fused)
    report["kernel_faults"] = {name: fault_of(trial) for name, trial in trials.items()}
    sound = [name for name, fault in report["kernel_faults"].items() if not fault]
    if is_fused and set(sound).issuperset(FUSED_NEEDS):
        report["attention_tokens_per_second"] = time_attention(device, heads, sound)
    doing("plain fp32, the reference")
    race = Race(checkpoint, device, report["runtimes"])
    for name, runtime in contenders(checkpoint, device, report["attention_tokens_per_second"]).items():
        doing(name)
        race.enter(name, runtime)
    try:
        report["record"] = str(keep_record(checkpoint.files, device, race.record))
    except (OSError, ModelError) as error:
        report["findings"]["Record"] = f"could not be kept, so jobs will go without it ({error})"


def find_software(device: str, asked: str) -> dict[str, str]:
    """Raises where a job would miss the card. What only costs speed is a finding."""
    if device != "cpu":
        found = {"Driver": f"works; {driver_needed()}", "ONNX Runtime": obstacle_to_onnx(device) or "works on the card"}
    elif asked == "auto" and _NVIDIA_DEVICE.exists():
        cause = "check CUDA_VISIBLE_DEVICES and nvidia-smi" if torch.version.cuda else "it is a CPU build"
        raise ModelError(f"this machine has an NVIDIA driver, but torch {torch.__version__} sees no GPU: {cause}")
    else:
        useful = cpu_features() & {"avx2", "avx512f", "avx512vnni", "avx512bf16", "amx-bf16"}
        found = {"Instruction sets": ", ".join(sorted(useful)) or "none that holdwater has kernels for"}
    packages = {"Triton": "triton"} if device != "cpu" else {}
    packages |= {"vLLM": "vllm", "Ray": "ray"}
    return found | {name: "installed" if find_spec(package) else "not installed" for name, package in packages.items()}


def time_attention(device: str, heads: int, sound: list[str], launches: int = 100) -> dict[str, dict[str, float]]:
    """For each band of lengths, the tokens a second of each sound kernel that can take it."""
    from holdwater.kernels.disentangled_attention_triton import VARIANTS, attention

    def launch(*arguments: Any) -> None:
        for _ in range(launches):
            attention(*arguments)

    rates: dict[str, dict[str, float]] = {}
    for shorter, band in zip((20, *BANDS), BANDS, strict=False):
        count = max(2 * TOKENS_PER_BATCH[torch.device(device).type] // (shorter + band), 1)
        lengths = np.linspace(band, shorter + 1, count).astype(int).tolist()
        qkv, offsets, tables = attention_inputs(lengths, heads, device)
        rates[str(band)] = {}
        for name in (name for name in VARIANTS if name in sound and VARIANTS[name].takes(band)):
            work = partial(launch, qkv, offsets, band, tables, name)
            result, _ = measure("attention", name, "tokens", launches * len(qkv), work, repeats=3)
            rates[str(band)][name] = result.per_second or 0
    return rates


def contenders(checkpoint: Checkpoint, device: str, attention: dict[str, dict[str, float]]) -> dict[str, Runtime]:
    """All that `auto` might take here. On a GPU that leaves out bf16, which is no faster than fp16, and coarser."""
    found = {}
    if device == "cpu":
        for backend, precision in CPU_RUNTIMES:
            with suppress(ModelError):  # this CPU or model lacks it
                found[f"{backend} {precision}"] = choose_runtime(backend, precision, device, checkpoint.config)
        return found
    fp16 = Runtime("torch", "fp16", device)
    found = {"torch fp32": fp16.plain("fp32"), "torch fp16, plain": fp16.plain("fp16")}
    if attention and all(attention.values()):
        best = tuple(max(rates, key=rates.__getitem__) for rates in attention.values())
        found["torch fp16, fused"] = fp16._replace(tuning=Tuning(attention=best))
        found["torch fp16, fused with GELU"] = fp16._replace(tuning=Tuning(attention=best, fuses_gelu=True))
    return found | ({} if obstacle_to_onnx(device) else {"onnx fp16": Runtime("onnx", "fp16", device)})


class Race:
    """Times each runtime that agrees with the reference, close calls included, and remembers the best of each kind."""

    def __init__(self, checkpoint: Checkpoint, device: str, results: list[dict[str, Any]]) -> None:
        self.results = results
        self.record: Record = {}
        self._checkpoint, self._ceilings = checkpoint, dict[str, float]()
        self._odds: Callable[[NetworkEntailment], np.ndarray] = partial(
            trial_odds, encode=checkpoint.tokenizer, every=_CPU_TAKES_EVERY if device == "cpu" else 1
        )
        plain = Runtime("torch", "fp32", device).plain("fp32")
        reference = checkpoint.load(plain)
        try_obvious_pairs(reference, checkpoint.tokenizer, checkpoint.name, plain)
        self._expected = self._odds(reference)
        texts, self._pairs = made_up_chains(100)
        self._steps = checkpoint.tokenizer(texts)

    def enter(self, name: str, runtime: Runtime) -> None:
        result: dict[str, Any] = {"name": name}
        result["fault"] = fault_of(self._compare_and_time, runtime, result)
        self.results.append(result)
        gc.collect()
        torch.cuda.empty_cache()

    def _compare_and_time(self, runtime: Runtime, result: dict[str, Any]) -> None:
        model = self._checkpoint.load(runtime)
        odds = self._odds(model)
        require_close(odds, self._expected, trial_tolerance(runtime))
        usual, rates = model.tokens_per_batch, {}
        for size in (usual, usual // 2, usual * 2):
            model.tokens_per_batch = size
            rates[size], tokens = self._rate(model)
        size = max(rates, key=lambda size: rates[size] * (_CLEAR_GAIN if size == usual else 1))
        if runtime.precision not in self._ceilings:
            self._ceilings[runtime.precision] = ceiling(runtime.precision, runtime.device, 3).per_second or np.inf
        cost, top = gflop_per_token(self._checkpoint.config), self._ceilings[runtime.precision]
        result |= {
            "largest_error_in_log_odds": float(np.abs(odds - self._expected).max()),
            "pairs_per_second_by_batch": {str(size): rate for size, rate in sorted(rates.items())},
            "tokens_per_batch": size,
            "tokens_per_pair": tokens,
            "pairs_per_second": rates[size],
            "ceiling_gflop_per_second": top,
            "share_of_ceiling": cost and rates[size] * tokens * cost / top,
            "seconds_per_million": 1e6 * TOKENS_PER_EXPLANATION / (rates[size] * tokens),
        }
        kind = runtime.backend, runtime.precision
        if rates[size] > self.record.get(kind, Tuning()).pairs_per_second:
            self.record[kind] = runtime.tuning._replace(tokens_per_batch=size, pairs_per_second=rates[size])

    def _rate(self, model: NetworkEntailment) -> tuple[float, float]:
        """Pairs a second, and tokens a pair. The pairs double until they take long enough, which also warms up."""
        count, seconds = 8, 0.0
        while seconds < _TIMED_SECONDS:
            count, meter, start = 2 * count, Meter(), time.perf_counter()
            premises, hypotheses = np.resize(self._pairs, (count, 2)).T
            model.probabilities(self._steps, premises, hypotheses, meter)
            seconds = time.perf_counter() - start
        return count / seconds, meter.counts["nli_tokens"] / count
