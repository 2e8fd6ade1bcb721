"""Builds an NLI model for a runtime, and tries it before it is trusted."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from holdwater.engine.devices import resolve_device
from holdwater.engine.entailment.deberta import LeanDeberta, is_lean_deberta, with_cpu_layers
from holdwater.engine.entailment.model import NetworkEntailment
from holdwater.engine.entailment.networks import Network, OnnxNetwork, PackedNetwork, PaddedNetwork, PlainClassifier
from holdwater.engine.entailment.protocol import THRESHOLD, PairModel
from holdwater.engine.entailment.runtime import Runtime, can_pack, choose_runtime, has_fused_attention
from holdwater.engine.entailment.settings import NliSettings, entailment_label
from holdwater.engine.entailment.tokens import PairTemplate, StepTokenizer, export_tokenizer
from holdwater.engine.export_cache import ONNX_FILE, cached_folder, export_onnx
from holdwater.engine.model_files import ModelFiles
from holdwater.engine.precision import DTYPES
from holdwater.engine.pretrained import load_pretrained
from holdwater.errors import ModelError
from holdwater.meter import Meter

WINDOW = 512
# A probability this close to the threshold is asked again in fp32. docs/nli.md has the evidence.
RECHECK_MARGINS = {"cpu": {"bf16": 0.05, "int8": 0.2}, "cuda": {"fp16": 0.03, "bf16": 0.2}}
_GRAPH_VERSION = 2  # raise it with any change to an exported module

_OBVIOUS_PAIRS = [
    ("A woman is playing the piano in a hall.", "A woman is playing an instrument.", True),
    ("Two brown dogs are running on the beach.", "Some animals are running.", True),
    ("The shop is open today.", "The shop is closed today.", False),
    ("A man is reading a book.", "A man is reading a book that his sister wrote in Paris.", False),
]


def load_nli(files: ModelFiles, settings: NliSettings) -> PairModel:
    config = files.config()
    runtime = choose_runtime(settings.backend, settings.precision, resolve_device(settings.device), config)
    tokenizer = export_tokenizer(files, settings.trust_remote_code)
    template = pair_template(tokenizer, config)
    try:
        if runtime.backend == "onnx":
            graphs = (export_graph(files, each, settings.trust_remote_code) for each in _and_fp32(runtime.precision))
            networks: list[Network] = [OnnxNetwork(each, len(config["id2label"]), runtime.device) for each in graphs]
        else:
            networks = torch_networks(load_classifier(files, settings.trust_remote_code), template, runtime)
    except torch.OutOfMemoryError as error:
        raise ModelError(f"--nli {files.name} does not fit in what is left of the GPU's memory") from error
    model = assemble(networks, template, label_columns(config, files.name), runtime)
    try_obvious_pairs(model, tokenizer, files.name, runtime)
    return model


def pair_template(tokenizer: StepTokenizer, config: dict[str, Any]) -> PairTemplate:
    return tokenizer.template(
        min(WINDOW, config.get("max_position_embeddings") or WINDOW), config.get("pad_token_id") or 0
    )


def label_columns(config: dict[str, Any], name: str) -> list[int]:
    """Where entailment is among the logits, and then contradiction, which a model of two labels may lack."""
    contradiction = [int(at) for at, label in config["id2label"].items() if str(label).lower().startswith("contradict")]
    return [entailment_label(config, name), *contradiction[:1]]


def load_classifier(files: ModelFiles, trust_remote_code: bool) -> Any:
    return load_pretrained("AutoModelForSequenceClassification", files, trust_remote_code)


def assemble(networks: list[Network], template: PairTemplate, columns: list[int], runtime: Runtime) -> PairModel:
    model, *precise = (NetworkEntailment(network, template, columns, str(runtime)) for network in networks)
    if precise:
        model.recheck = precise[0], RECHECK_MARGINS[runtime.device.partition(":")[0]][runtime.precision]
    return model


def torch_networks(stock: Any, template: PairTemplate, runtime: Runtime) -> list[Network]:
    """The network for this runtime and, where its close calls are asked again, an fp32 one after it."""
    module, inputs = _inference_module(stock, template)
    device, precisions = runtime.device, _and_fp32(runtime.precision)

    def network(module: Any, precision: str) -> Network:
        packs = can_pack(stock.config.to_dict()) and has_fused_attention(precision, device)
        return PackedNetwork(module, device) if packs else PaddedNetwork(module, inputs, device)

    if device != "cpu":
        return [network(copy.deepcopy(module).to(device, DTYPES[each]), each) for each in precisions]
    if isinstance(module, LeanDeberta) and torch.backends.mkldnn.is_available():
        return [network(with_cpu_layers(module, each), each) for each in precisions]
    return [network(module.to(DTYPES[runtime.precision]), runtime.precision)]


def _and_fp32(precision: str) -> list[str]:
    return list(dict.fromkeys([precision, "fp32"]))


def export_graph(files: ModelFiles, precision: str, trust_remote_code: bool) -> Path:
    def build(folder: Path) -> None:
        template = pair_template(export_tokenizer(files, trust_remote_code), files.config())
        write_graph(load_classifier(files, trust_remote_code), template, precision, folder)

    return cached_folder(files.store, f"nli-{precision}", [files.revision, _GRAPH_VERSION], build) / ONNX_FILE


def write_graph(stock: Any, template: PairTemplate, precision: str, folder: Path) -> Path:
    module, inputs = _inference_module(stock, template)
    example = {name: torch.ones(3, 9, dtype=torch.int64) for name in inputs}
    example["attention_mask"][0, -1] = 0  # or the trace could take a shortcut that holds only for unpadded batches
    if template.after:
        example["input_ids"][:, -2] = template.after[-1]  # BART classifies from this token
    export_onnx(module.to(DTYPES[precision]), example, {0: "batch", 1: "length"}, folder)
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
