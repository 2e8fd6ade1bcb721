"""What to measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.user_models import is_named
from holdwater.errors import SettingsError, require_choice, require_count, require_switch
from holdwater.paths import FilePath

_ON_THE_HOST = ("parse", "tokenise", "plan", "reduce", "token_rank", "no_model", "simulated")
STAGES = (*_ON_THE_HOST, "nli", "end_to_end", "generate", "scenes")


@dataclass(frozen=True)
class BenchSettings:
    synthetic: bool = False
    peers: bool = False
    stage: Sequence[str] = STAGES
    repeats: int = 3
    limit: int | None = None
    pairs: int | None = None
    device_rate: int = 20_000
    model: FilePath | None = None
    images: FilePath | None = None
    masks: FilePath | None = None
    classes: FilePath | None = None
    classifier: FilePath | None = None
    models: FilePath | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "stage", (self.stage,) if isinstance(self.stage, str) else tuple(self.stage))
        for stage in self.stage:
            require_choice("stage", stage, STAGES)
        for name in ("synthetic", "peers", "progress"):
            require_switch(name, getattr(self, name))
        require_count("repeats", self.repeats)
        require_count("device_rate", self.device_rate)
        for name in ("limit", "pairs"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        if (self.images is None) != (self.masks is None) or (self.classes and not self.masks):
            raise SettingsError("--images and --masks go together, and --classes needs both")

    def check_with(self, nli: NliSettings) -> None:
        if not is_named(nli.nli):
            raise SettingsError("bench times holdwater's own backends, so --nli must be a name or a folder")
        if self.synthetic and (self.model or self.classifier or nli.nli != NliSettings().nli):
            raise SettingsError("--synthetic loads no model, and contradicts --model, --classifier and --nli")
        if self.peers and "end_to_end" in self.stage and not self.synthetic and not find_spec("sentence_transformers"):
            raise SettingsError("--peers needs sentence-transformers; install holdwater[bench]")
