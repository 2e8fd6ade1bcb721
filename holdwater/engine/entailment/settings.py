"""Which NLI model to run, and how."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from holdwater.engine.entailment.protocol import Entailment
from holdwater.engine.user_models import ModelSlot, is_named
from holdwater.errors import ModelError, SettingsError
from holdwater.options import OnDevice, option

NliModel = str | os.PathLike[str] | Entailment | Callable[[], Entailment]

DEFAULT_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
NLI = ModelSlot("--nli", "Entailment", "entail")


@dataclass(frozen=True)
class NliSettings(OnDevice):
    panel = "NLI model"
    nli: NliModel = option(DEFAULT_NLI, "The NLI model, or its folder.", "NAME", check=NLI.check)
    backend: Literal["auto", "onnx", "torch"] = option("auto", "What runs the NLI model.")
    precision: Literal["auto", "fp32", "fp16", "bf16", "int8"] = option("auto", "Its arithmetic.", binds=True)

    def check(self) -> None:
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
