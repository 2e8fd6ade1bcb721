"""What to measure."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, get_args

from holdwater.engine.entailment.settings import DEFAULT_NLI, NliSettings
from holdwater.engine.user_models import is_named
from holdwater.errors import SettingsError
from holdwater.options import Count, Offline, OnDevice, option
from holdwater.paths import FilePath

log = logging.getLogger(__name__)

_OnTheHost = Literal["parse", "tokenise", "plan", "reduce", "token_rank", "no_model", "simulated"]
Stage = Literal[_OnTheHost, "nli", "end_to_end", "consistency", "generate", "scenes"]
STAGES = get_args(Stage)


@dataclass(frozen=True)
class BenchSettings(Offline):
    panel = "Benchmark"
    synthetic: bool = option(False, "Put random weights in the real architectures, which needs no download.")
    peers: bool = option(False, "Also time the usual ways to get the same results.")
    stage: Sequence[Stage] = option(STAGES, "Time only this stage.")
    repeats: Count = option(3, "How many runs are timed after the warm-up.")
    limit: Count | None = option(None, "Questions or images that go through a model: 10 on a CPU, more on a GPU.")
    pairs: Count | None = option(None, "Pairs for each NLI runtime: 256 on a CPU, 32,768 on a GPU.")
    device_rate: Count = option(20_000, "Pairs a second that the simulated stage's device answers.")
    model: FilePath | None = option(None, "The language model for the generate stage.", "NAME")
    images: FilePath | None = option(None, "Images for the scenes stage. They are made up if left out.", "DIR")
    masks: FilePath | None = option(None, "Their label maps.", "DIR")
    classes: FilePath | None = option(None, "The label maps' classes.", "CSV")
    classifier: FilePath | None = option(None, "The scenes stage's classifier, if not a random ResNet-50.", "NAME")
    progress: bool = option(False, "Show progress.")

    def check(self) -> None:
        if (self.images is None) != (self.masks is None) or (self.classes and not self.masks):
            raise SettingsError("--images and --masks go together, and --classes needs both")

    def check_with(self, nli: NliSettings) -> None:
        if not is_named(nli.nli):
            raise SettingsError("bench times holdwater's own backends, so --nli must be a name or a folder")
        if self.synthetic and (self.model or self.classifier):
            raise SettingsError("--synthetic loads no model, and contradicts --model and --classifier")
        if self.synthetic and nli.nli != DEFAULT_NLI:
            log.warning("--synthetic times DeBERTa-v3-base with random weights, whatever --nli names.")
        needs_peer = self.peers and not self.synthetic and {"end_to_end", "consistency"}.intersection(self.stage)
        if needs_peer and not find_spec("sentence_transformers"):
            raise SettingsError("--peers needs sentence-transformers; install holdwater[bench]")


@dataclass(frozen=True)
class CheckSettings(OnDevice, Offline):
    panel = "Check"
    nli: FilePath = option(DEFAULT_NLI, "The NLI model, or its folder.", "NAME")
    progress: bool = option(False, "Show progress.")
