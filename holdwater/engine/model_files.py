"""Finds a model's files, in a folder, the offline store or the hub, and pins them to one revision."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdwater.errors import ModelError, first_line

_TOKENIZER_FILES = ["*.json", "*.model", "*.txt", "*.jinja", "*.tiktoken", "*.py"]
_WEIGHT_FORMATS = ["*.safetensors", "pytorch_model*.bin"]
_SAMPLED_BYTES = 1 << 20


@dataclass(frozen=True)
class ModelStore:
    """Where models and their exports are kept: a folder that `holdwater fetch` fills, or else the user's caches."""

    folder: Path | None = None
    download: bool = True

    @classmethod
    def for_job(cls, models: str | os.PathLike[str] | None) -> "ModelStore":
        """A job that is pointed at a folder never touches the network."""
        folder = models or os.environ.get("HOLDWATER_MODELS")
        return cls(Path(folder).expanduser().resolve(), download=False) if folder else cls()

    @property
    def cache(self) -> Path:
        """Holds what holdwater derives from models, and files that come from outside the hub."""
        if self.folder:
            return self.folder / "holdwater"
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return Path(os.environ.get("HOLDWATER_CACHE") or user_cache / "holdwater")

    def find(self, name: str | os.PathLike[str], option: str) -> "ModelFiles":
        """Checks that a folder, `owner/model` or `owner/model@revision` exists, without reading its weights."""
        name = os.path.expanduser(name)  # noqa: PTH111  # pathlib would also tidy a hub name
        if Path(name).is_dir():
            if not (Path(name) / "config.json").is_file():
                raise ModelError(f"{option} {name}: that folder has no config.json, so it is not a transformers model")
            folder = Path(name).resolve()
            return ModelFiles(name, fingerprint_files(sorted(folder.iterdir())), option, self, folder)
        repository, _, revision = name.partition("@")
        snapshot = self.snapshot(repository, revision or None, ["config.json"], option)
        if not (snapshot / "config.json").is_file():
            raise ModelError(f"{option} {name}: it has no config.json, so it is not a transformers model")
        return ModelFiles(repository, snapshot.name, option, self)

    def snapshot(self, repository: str, revision: str | None, patterns: list[str], option: str) -> Path:
        import huggingface_hub
        from huggingface_hub.utils import disable_progress_bars

        disable_progress_bars()
        try:
            return Path(
                huggingface_hub.snapshot_download(
                    repository,
                    revision=revision,
                    allow_patterns=patterns,
                    ignore_patterns=["*/*", "consolidated*"],  # other runtimes' copies of the same weights
                    cache_dir=self.folder / "hub" if self.folder else None,
                    local_files_only=not self.download,
                )
            )
        except Exception as error:  # the hub's errors, and those of its HTTP client, share no base
            raise self.missing(repository, option, first_line(error)) from error

    def missing(self, name: str, option: str, cause: str) -> ModelError:
        if self.download:
            return ModelError(
                f"{option} {name}: no such folder, and no such model could be fetched ({cause}); "
                f"for a machine with no network, run `holdwater fetch {option} {name} --to DIR` and pass --models DIR"
            )
        return ModelError(
            f"{option} {name} is not in {self.folder}; on a machine with a network, "
            f"run `holdwater fetch {option} {name} --to {self.folder}`"
        )


@dataclass(frozen=True)
class ModelFiles:
    """One revision of a model. It is small and picklable, so every worker loads the same one."""

    name: str
    revision: str
    option: str
    store: ModelStore
    local_folder: Path | None = None

    @property
    def identity(self) -> dict[str, str | None]:
        """Its entry in the manifest. A folder is known by its content, so that it may move."""
        return {"name": self.local_folder.name if self.local_folder else self.name, "revision": self.revision}

    def config(self) -> dict[str, Any]:
        path = self._folder(["config.json"]) / "config.json"
        try:
            return dict(json.loads(path.read_bytes()))
        except ValueError as error:
            raise ModelError(f"{self.option} {self.name}: config.json is not valid JSON ({error})") from error

    def tokenizer_folder(self) -> Path:
        """A folder with everything but the weights."""
        return self._folder(_TOKENIZER_FILES)

    def weights_folder(self) -> Path:
        """A folder for `from_pretrained`. The first call downloads the weights."""
        for weights in _WEIGHT_FORMATS:
            folder = self._folder([*_TOKENIZER_FILES, weights])
            if any(folder.glob(weights)):
                return folder
        if self.local_folder or self.store.download:
            raise ModelError(f"{self.option} {self.name}: it has no safetensors or pytorch_model.bin weights")
        raise self.store.missing(self.name, self.option, "no weights")

    def _folder(self, patterns: list[str]) -> Path:
        return self.local_folder or self.store.snapshot(self.name, self.revision, patterns, self.option)


def fingerprint_files(paths: list[Path]) -> str:
    """Stands in for a revision. Large files are sampled: hashing 100 GB of weights would delay every start."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        size = path.stat().st_size
        digest.update(f"{path.name}:{size}".encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_SAMPLED_BYTES, size // 16)):
                file.seek(offset)
                digest.update(file.read(_SAMPLED_BYTES))
    return "sha256-" + digest.hexdigest()[:32]
