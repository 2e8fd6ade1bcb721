"""Finds a model's files, in a folder, the offline store or the hub, and pins them to one revision."""

import hashlib
import json
import logging
import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from holdwater.errors import ModelError, first_line
from holdwater.kernels.caches import can_write, in_home, writable

log = logging.getLogger(__name__)

_TOKENIZER_FILES = ["*.json", "*.model", "*.txt", "*.jinja", "*.tiktoken", "*.py"]
_WEIGHT_FORMATS = ["*.safetensors", "pytorch_model*.bin"]
_SAMPLED_BYTES = 1 << 20
_REMEMBERED_BYTES = 1 << 24  # smaller files are read each time
_SLOW_BYTES = 1 << 32
_SETTLED_SECONDS = 2  # the coarsest file clocks: a newer file could change again and keep its times


@dataclass(frozen=True)
class ModelStore:
    """Where models and their exports are kept: a folder that `holdwater fetch` fills, or else the user's caches."""

    folder: Path | None = None
    download: bool = True
    progress: bool = False

    @classmethod
    def for_job(cls, models: str | os.PathLike[str] | None) -> "ModelStore":
        """A job that is pointed at a folder never touches the network."""
        folder = models or os.environ.get("HOLDWATER_MODELS")
        return cls(Path(folder).expanduser().resolve(), download=False) if folder else cls()

    @property
    def cache(self) -> Path:
        """Holds what holdwater derives from models, and files that come from outside the hub."""
        return self.folder / "holdwater" if self.folder else _user_cache()

    def place_of(self, entry: str) -> Path:
        """Where an entry of the cache is, or is to be made. A read-only cache still serves what it has."""
        if os.path.isdir(self.cache / entry) or can_write(self.cache):  # noqa: PTH112  # pathlib raises if denied
            return self.cache / entry
        try:
            return writable(_user_cache()) / entry
        except OSError as error:
            raise ModelError(f"can't write to {self.cache} or to a temporary folder; set TMPDIR to one") from error

    def find(self, name: str | os.PathLike[str], option: str) -> "ModelFiles":
        """Checks that a folder, `owner/model` or `owner/model@revision` exists, without reading its weights."""
        name = os.path.expanduser(name)  # noqa: PTH111  # pathlib would also tidy a hub name
        if Path(name).is_dir():
            if not (Path(name) / "config.json").is_file():
                raise ModelError(f"{option} {name}: that folder has no config.json, so it is not a transformers model")
            folder = Path(name).resolve()
            try:
                files = sorted(folder.iterdir())
                revision = local_revision(files + _nested_files(folder), fingerprint_files(files))
            except OSError as error:
                raise ModelError(f"{option} {name}: can't read {error.filename} ({error.strerror})") from error
            return ModelFiles(name, revision, option, self, folder)
        repository, _, revision = name.partition("@")
        found = ModelFiles(repository, self._commit(repository, revision or None, option), option, self)
        if not self.download:
            found.weights_folder()  # they come last, so a fetch that was cut short shows here
        return found

    def require(self, name: object, option: str) -> None:
        """Fails where a job would, if it may not download and this model is not whole in the folder."""
        if not self.download and isinstance(name, str | os.PathLike):
            self.find(name, option)

    def announce(self, step: str) -> None:
        if self.progress:
            log.warning(step)

    def _commit(self, repository: str, revision: str | None, option: str) -> str:
        """The one that config.json comes from, as in transformers. A mirror's index may name one that it lacks."""
        from huggingface_hub import errors, hf_hub_download
        from huggingface_hub.utils import disable_progress_bars

        disable_progress_bars()
        try:
            cache, download = self._hub_cache(repository)
            found = hf_hub_download(
                repository, "config.json", revision=revision, cache_dir=cache, local_files_only=not download
            )
        except errors.RemoteEntryNotFoundError as error:
            raise ModelError(
                f"{option} {repository}: it has no config.json, so it is not a transformers model"
            ) from error
        except Exception as error:
            raise self.missing(repository, option, first_line(error)) from error
        return Path(found).parent.name

    def snapshot(self, repository: str, revision: str | None, patterns: list[str], option: str) -> Path:
        import huggingface_hub

        try:
            cache, download = self._hub_cache(repository)
            folder = huggingface_hub.snapshot_download(
                repository,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns=["*/*", "consolidated*"],  # other runtimes' copies of the same weights
                cache_dir=cache,
                local_files_only=not download,
            )
        except Exception as error:  # the hub's errors, and those of its HTTP client, share no base
            raise self.missing(repository, option, first_line(error)) from error
        files = [path for pattern in patterns for path in Path(folder).glob(pattern)] if download else []
        with ThreadPoolExecutor(8) as pool:
            for path in compress(files, pool.map(_is_damaged, files)):
                raise ModelError(
                    f"{option} {repository}: {path.name} differs from the hub's checksum; "
                    f"delete {path.resolve()}, and it is downloaded again"
                )
        return Path(folder)

    def _hub_cache(self, repository: str) -> tuple[Path, bool]:
        """The folder, and whether to download into it. A read-only one serves the models that it has as they are."""
        from huggingface_hub.constants import HF_HUB_CACHE

        if self.folder:
            return self.folder / "hub", self.download
        cache = Path(HF_HUB_CACHE)
        if not can_write(cache) and os.access(cache / _hub_name(repository), os.R_OK):
            return cache, False
        return writable(cache), self.download

    def missing(self, name: str, option: str, cause: str) -> ModelError:
        if self.download:
            return ModelError(
                f"{option} {name}: no such folder, and no such model could be fetched ({cause}); "
                f"for a machine with no network, run `holdwater fetch {option} {name} --to DIR` and pass --models DIR"
            )
        is_begun = self.folder and (self.folder / "hub" / _hub_name(name)).is_dir()
        return ModelError(
            f"{option} {name} is {'incomplete' if is_begun else 'not'} in {self.folder}; on a machine with a network, "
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
        from huggingface_hub.utils import disable_progress_bars, enable_progress_bars

        folder = self.tokenizer_folder()  # first, so that a model with all its weights is whole
        for weights in _WEIGHT_FORMATS:
            if self.store.progress and not any(_has_weights(folder, each) for each in _WEIGHT_FORMATS):
                self.store.announce(f"Downloading {self.name}.")
                enable_progress_bars()
            try:
                self._folder(["config.json", weights])
            finally:
                disable_progress_bars()
            if _has_weights(folder, weights):
                return folder
        if self.local_folder or self.store.download:
            raise ModelError(
                f"{self.option} {self.name}: it has no safetensors or pytorch_model.bin weights, or not all"
            )
        raise self.store.missing(self.name, self.option, "no weights")

    def _folder(self, patterns: list[str]) -> Path:
        return self.local_folder or self.store.snapshot(self.name, self.revision, patterns, self.option)


def local_revision(paths: list[Path], earlier: str) -> str:
    """Covers every byte of the files. It starts with `earlier`, the revision that version 0.1.0 recorded for them."""
    files = list(filter(Path.is_file, paths))
    with ThreadPoolExecutor(8) as pool:
        digests = list(zip((path.name for path in files), pool.map(file_digest, files), strict=True))
    return f"{earlier}+{hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:24]}"


def earlier_revision(revision: str) -> str:
    """What version 0.1.0 recorded for the same model. It may match a stored run or calibration, never a cache."""
    whole = re.fullmatch(r"(sha256-[0-9a-f]{32})\+[0-9a-f]{24}", revision)
    return whole[1] if whole else revision


def _hub_name(repository: str) -> str:
    return f"models--{repository.replace('/', '--')}"


def _has_weights(folder: Path, weights: str) -> bool:
    numbered = (re.fullmatch(r"(.*)-\d+-of-(\d+)\.\w+", path.name) for path in folder.glob(weights))
    present = Counter(found.groups() for found in numbered if found)
    return any(folder.glob(weights)) and all(count >= int(total) for (_, total), count in present.items())


def _is_damaged(path: Path) -> bool:
    """The hub's client compares only sizes, but it links each file to a blob that is named by the hub's digest."""
    name = path.readlink().name if path.is_symlink() and path.exists() else ""
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name) or (len(name) == 64 and file_digest(path) == name):
        return False
    in_git = hashlib.new("sha1" if len(name) == 40 else "sha256", b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: in_git).hexdigest() != name


def _user_cache() -> Path:
    return Path(os.environ.get("HOLDWATER_CACHE") or in_home("~/.cache/holdwater"))


def _nested_files(folder: Path) -> list[Path]:
    """What transformers loads from subfolders. Others, such as checkpoints and results, are not the model."""
    nested = set(folder.glob("additional_chat_templates/*"))
    for index in folder.glob("*.index.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # loading reports a broken one
            nested |= {folder / name for name in json.loads(index.read_bytes())["weight_map"].values() if "/" in name}
    return sorted(nested)


def file_digest(path: Path) -> str:
    """A large file is read once. Its change time, which no program can set, shows any later write."""
    found = path.stat()
    state = path.resolve(), found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    key, note = hashlib.sha256(repr(state).encode()).hexdigest(), None
    if found.st_size >= _REMEMBERED_BYTES and time.time() - found.st_ctime > _SETTLED_SECONDS:
        with suppress(OSError):
            note = writable(_user_cache()) / "digests" / key
            if len(known := note.read_bytes()) == hashlib.sha256().digest_size:
                return known.hex()
    if found.st_size >= _SLOW_BYTES:
        log.warning(f"Reading all of {path} once, to take its checksum.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if note:
        with suppress(OSError):  # it would only be read again
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_bytes(digest.digest())
    return digest.hexdigest()


def fingerprint_files(paths: list[Path]) -> str:
    """The digest of version 0.1.0, which samples large files. Stored runs have it, so it must not change."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        size = path.stat().st_size
        digest.update(f"{path.name}:{size}".encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_SAMPLED_BYTES, size // 16)):
                file.seek(offset)
                digest.update(file.read(_SAMPLED_BYTES))
    return "sha256-" + digest.hexdigest()[:32]
