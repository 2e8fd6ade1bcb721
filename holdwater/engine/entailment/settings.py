"""Which NLI model to run, and how."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from holdwater.engine.devices import check_device
from holdwater.engine.entailment.protocol import Entailment
from holdwater.engine.user_models import ModelSlot, is_named
from holdwater.errors import ModelError, SettingsError, require_choice, require_switch

NliModel = str | os.PathLike[str] | Entailment | Callable[[], Entailment]

DEFAULT_NLI = "cross-encoder/nli-deberta-v3-base"
BACKENDS = ("auto", "onnx", "torch")
PRECISIONS = ("auto", "fp32", "fp16", "bf16", "int8")
NLI = ModelSlot("--nli", "Entailment", "entail")


@dataclass(frozen=True)
class NliSettings:
    nli: NliModel = DEFAULT_NLI
    backend: str = "auto"
    precision: str = "auto"
    device: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        NLI.check(self.nli)
        require_choice("backend", self.backend, BACKENDS)
        require_choice("precision", self.precision, PRECISIONS)
        check_device(self.device)
        require_switch("trust_remote_code", self.trust_remote_code)
        if not is_named(self.nli) and (self.backend, self.precision) != ("auto", "auto"):
            raise SettingsError("--backend and --precision have no effect on your own Entailment")
        if self.backend == "onnx" and self.precision in ("bf16", "int8"):
            raise SettingsError(f"--precision {self.precision} runs on --backend torch, not onnx")
        if self.precision == "fp16" and self.device == "cpu":
            raise SettingsError("--precision fp16 is for GPUs, and contradicts --device cpu")
        if self.precision == "int8" and self.device.startswith("cuda"):
            raise SettingsError(f"--precision int8 is for CPUs, and contradicts --device {self.device}")


def entailment_label(config: dict[str, Any], name: str) -> int:
    labels = config.get("id2label") or {}
    found = [index for index, label in labels.items() if str(label).lower().startswith("entail")]
    if len(found) != 1 or len(labels) < 2:
        known = ", ".join(map(str, list(labels.values())[:5])) or "none"
        raise ModelError(
            f"--nli {name} is not an NLI model: its `id2label` needs one entailment label (it has {known})"
        )
    return int(found[0])
