"""Builds an NLI model for a runtime, and tries it before it is trusted."""

import copy
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holdwater.engine.devices import dtype_of, resolve_device
from holdwater.engine.entailment.deberta import LeanDeberta, is_lean_deberta, with_cpu_layers
from holdwater.engine.entailment.model import NetworkEntailment, Recheck
from holdwater.engine.entailment.networks import (
    FusedNetwork,
    Network,
    OnnxNetwork,
    PackedNetwork,
    PaddedNetwork,
    PlainClassifier,
)
from holdwater.engine.entailment.protocol import THRESHOLD, PairModel
from holdwater.engine.entailment.runtime import Runtime, choose_runtime, is_packed
from holdwater.engine.entailment.settings import DEFAULT_NLI, NliSettings, entailment_label
from holdwater.engine.entailment.tokens import PairTemplate, StepTokenizer, TokenisedSteps, export_tokenizer
from holdwater.engine.export_cache import ONNX_FILE, cached_folder, export_onnx
from holdwater.engine.model_files import ModelFiles
from holdwater.engine.pretrained import load_pretrained
from holdwater.engine.tuning import BANDS, read_record
from holdwater.errors import ModelError
from holdwater.kernels.trial import fault_of, require_close
from holdwater.meter import Meter

log = logging.getLogger(__name__)

WINDOW = 512
# A probability this close to the threshold is asked again in fp32. docs/nli.md has the evidence.
RECHECK_MARGINS = {
    "cpu": {"fp32": 0.002, "bf16": 0.1, "int8": 0.21},
    "cuda": {"fp32": 0.002, "fp16": 0.03, "bf16": 0.2},
}
_GRAPH_VERSION = 2  # raise it with any change to an exported module

_OBVIOUS_PAIRS = [
    ("A woman is playing the piano in a hall.", "A woman is playing an instrument.", True),
    ("Two brown dogs are running on the beach.", "Some animals are running.", True),
    ("The shop is open today.", "The shop is closed today.", False),
    ("A man is reading a book.", "A man is reading a book that his sister wrote in Paris.", False),
]
# Each short length four times, so that a program goes through several sequences, and both sides of every tile's edge.
_TRIAL_LENGTHS = [*range(5, 65)] * 4 + [*range(65, 130), 191, 192, 193, 255, 256, 257, 385, 511, 512]
_SUREST = 1e-4  # beyond this, fp32 can't hold the odds


class Checkpoint:
    """An NLI model, from which any runtime can be built."""

    caution = 1
    """Times the margin, since a model other than the default can be far more sensitive to rounding."""

    def __init__(self, files: ModelFiles, trust_remote_code: bool) -> None:
        self.files, self.trust_remote_code = files, trust_remote_code
        self.name, self.config = files.name, files.config()
        self.tokenizer = export_tokenizer(files, trust_remote_code)
        self.caution = 1 if self.name == DEFAULT_NLI else 2

    @property
    def template(self) -> PairTemplate:
        window = min(WINDOW, self.config.get("max_position_embeddings") or WINDOW)
        return self.tokenizer.template(window, self.config.get("pad_token_id") or 0)

    def weights(self) -> Any:
        return load_pretrained("AutoModelForSequenceClassification", self.files, self.trust_remote_code)

    def graph(self, precision: str) -> Path:
        def build(folder: Path) -> None:
            write_graph(self.weights(), self.template, precision, folder)

        key = [self.files.revision, _GRAPH_VERSION]
        return cached_folder(self.files.store, f"nli-{precision}", key, build) / ONNX_FILE

    def networks(self, runtime: Runtime) -> list[Network]:
        """As `torch_networks`. On a GPU, plain fp32 stands behind ONNX too, since ONNX is tried against it."""
        if runtime.backend == "torch":
            return torch_networks(self.weights(), self.template, runtime)
        precise = [] if runtime.device == "cpu" else self.networks(runtime.plain("fp32"))
        return [OnnxNetwork(self.graph(runtime.precision), len(self.config["id2label"]), runtime.device), *precise]

    def load(self, runtime: Runtime) -> NetworkEntailment:
        try:
            columns = label_columns(self.config, self.name)
            return assemble(self.networks(runtime), self.template, columns, runtime, self.caution)
        except torch.OutOfMemoryError as error:
            raise ModelError(f"--nli {self.name} does not fit in what is left of the GPU's memory") from error


def load_nli(files: ModelFiles, settings: NliSettings) -> PairModel:
    device = resolve_device(settings.device)
    runtime = choose_runtime(settings.backend, settings.precision, device, files.config(), read_record(files, device))
    checkpoint = Checkpoint(files, settings.trust_remote_code)
    model, runtime = (checkpoint.load(runtime), runtime) if device == "cpu" else load_verified(checkpoint, runtime)
    try_obvious_pairs(model, checkpoint.tokenizer, files.name, runtime)
    return model


def load_verified(checkpoint: Checkpoint, runtime: Runtime) -> tuple[NetworkEntailment, Runtime]:
    """The first that agrees with fp32, of this runtime, plain torch in its precision, and plain fp32."""
    model = checkpoint.load(runtime)
    if not model.recheck:
        return model, runtime
    expected = trial_odds(model.recheck.model, checkpoint.tokenizer)
    fault = fault_of(lambda: require_close(trial_odds(model, checkpoint.tokenizer), expected, trial_tolerance(runtime)))
    if not fault:
        return model, runtime
    is_plain = runtime.backend == "torch" and not is_packed(runtime, checkpoint.config)
    plainer = runtime.plain("fp32" if is_plain else runtime.precision)
    log.warning(
        f"The NLI model's fast path ({runtime}) failed its trial against fp32 ({fault}), "
        f"so it runs as plain {plainer}, more slowly. `holdwater check` tells more."
    )
    model = None  # type: ignore[assignment]  # frees the card for the next
    return load_verified(checkpoint, plainer)


def trial_odds(model: NetworkEntailment, encode: StepTokenizer, every: int = 1) -> np.ndarray:
    """The log-odds of each label, for pairs of many lengths cut from one text. Odds show errors in sure answers too."""
    sentences, random = [step for pair in _OBVIOUS_PAIRS for step in pair[:2]], np.random.default_rng(0)
    text = encode([sentences[at] for at in random.integers(0, len(sentences), 300)]).ids
    template, found = model.template, []
    special = len(template.before + template.between + template.after)
    lengths = np.array(sorted(_TRIAL_LENGTHS)[::-every]).clip(special + 2, template.window)
    for band in np.unique(bands := np.searchsorted(BANDS, lengths)):  # one batch of all would try one kernel alone
        room = lengths[bands == band] - special
        sizes = np.stack([room - (right := np.minimum(room // 2, 9)), right], axis=1).ravel()
        starts = random.integers(0, len(text) - WINDOW, len(sizes))
        ids = np.concatenate([text[start : start + size] for start, size in zip(starts, sizes, strict=True)])
        premises = np.arange(len(room)) * 2
        found.append(model.labels(TokenisedSteps(ids, np.cumsum([0, *sizes])), premises, premises + 1, Meter()))
    return _log_odds(np.concatenate(found)[:, : len(model.columns)].clip(_SUREST, 1 - _SUREST))


def trial_tolerance(runtime: Runtime) -> float:
    """In log-odds, the least error that could carry a pair from beyond the margin across the threshold."""
    return float(_log_odds(THRESHOLD + RECHECK_MARGINS[runtime.kind][runtime.precision]))


def _log_odds(probability: Any) -> Any:
    return np.log(probability / (1 - probability))


def label_columns(config: dict[str, Any], name: str) -> list[int]:
    """Where entailment is among the logits, and then contradiction, which a model of two labels may lack."""
    contradiction = [int(at) for at, label in config["id2label"].items() if str(label).lower().startswith("contradict")]
    return [entailment_label(config, name), *contradiction[:1]]


def assemble(
    networks: list[Network], template: PairTemplate, columns: list[int], runtime: Runtime, caution: int = 1
) -> NetworkEntailment:
    model = NetworkEntailment(networks[0], template, columns, str(runtime))
    model.tokens_per_batch = runtime.tuning.tokens_per_batch or model.tokens_per_batch
    if len(networks) > 1:
        precise = NetworkEntailment(networks[1], template, columns, str(runtime), is_urgent=True)
        model.recheck = Recheck(precise, caution * RECHECK_MARGINS[runtime.kind][runtime.precision])
    return model


def torch_networks(stock: Any, template: PairTemplate, runtime: Runtime) -> list[Network]:
    """The network for this runtime and, where its close calls are asked again, an fp32 one after it."""
    module, inputs = _inference_module(stock, template)
    device, precisions = runtime.device, dict.fromkeys([runtime.precision, "fp32"])

    def network(module: Any, precision: str) -> Network:
        if not is_packed(runtime._replace(precision=precision), stock.config.to_dict()):
            return PaddedNetwork(module, inputs, device)
        return PackedNetwork(module) if device == "cpu" else FusedNetwork(module, device, runtime.tuning)

    if device != "cpu":
        return [network(copy.deepcopy(module).to(device, dtype_of(each)), each) for each in precisions]
    if isinstance(module, LeanDeberta) and torch.backends.mkldnn.is_available() and not runtime.tuning.plain:
        return [network(with_cpu_layers(module, each), each) for each in precisions]
    return [network(module.to(dtype_of(runtime.precision)), runtime.precision)]


def write_graph(stock: Any, template: PairTemplate, precision: str, folder: Path) -> Path:
    module, inputs = _inference_module(stock, template)
    example = {name: torch.ones(3, 9, dtype=torch.int64) for name in inputs}
    example["attention_mask"][0, -1] = 0  # or the trace could take a shortcut that holds only for unpadded batches
    if template.after:
        example["input_ids"][:, -2] = template.after[-1]  # BART classifies from this token
    export_onnx(module.to(dtype_of(precision)), example, {0: "batch", 1: "length"}, folder)
    return folder / ONNX_FILE


def _inference_module(stock: Any, template: PairTemplate) -> tuple[torch.nn.Module, list[str]]:
    inputs = ["input_ids", "attention_mask"]
    if is_lean_deberta(stock.config.to_dict()):
        return LeanDeberta(stock, template.window), inputs
    has_segments = any(template.type_ids) and getattr(stock.config, "type_vocab_size", 0) > 1
    return PlainClassifier(stock).eval(), inputs + ["token_type_ids"] * has_segments


def try_obvious_pairs(model: PairModel, encode: Callable[[list[str]], Any], name: str, runtime: Runtime) -> None:
    steps = encode([step for premise, hypothesis, _ in _OBVIOUS_PAIRS for step in (premise, hypothesis)])
    premises = np.arange(len(_OBVIOUS_PAIRS)) * 2
    probabilities = model.probabilities(steps, premises, premises + 1, Meter())
    for (premise, hypothesis, entails), probability in zip(_OBVIOUS_PAIRS, probabilities, strict=True):
        if (probability >= THRESHOLD) != entails:
            advice = "" if runtime.precision == "fp32" else "try --precision fp32; if that fails too, "
            raise ModelError(
                f"--nli {name} ({runtime}) gives {probability:.2f} that {premise!r} entails {hypothesis!r}; "
                f"{advice}correct the order of `id2label` in its config.json"
            )
