"""What `holdwater check` found to be right and fastest for an NLI model on this machine, kept for later jobs."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from holdwater.engine.devices import device_name, library_versions, resolve_device, usable_cores
from holdwater.engine.entailment.settings import NLI, NliSettings
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.user_models import is_named
from holdwater.errors import ModelError

BANDS = (32, 48, 64, 128, 512)
"""A batch takes the attention kernel of the first of these lengths that holds its longest pair."""
_NO_PART_IN_NLI = ("vllm", "pyarrow")


class Tuning(NamedTuple):
    plain: bool = False
    """Padded batches through torch's own operations, with no kernel of ours."""
    tokens_per_batch: int | None = None
    attention: tuple[str, ...] = ("whole 32", "tiled 16", "tiled 32", "tiled 32", "tiled 32")
    """For each of BANDS. Untimed, these take the fewest instructions of those that hardly spill on any card."""
    fuses_gelu: bool = False
    pairs_per_second: float = 0


Record = dict[tuple[str, str], Tuning]
"""By backend and precision, for those that agreed with fp32."""


def keep_record(files: ModelFiles, device: str, record: Record) -> Path:
    path = files.store.place_of(_entry(files, device))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({" ".join(runtime): each._asdict() for runtime, each in record.items()}, indent=2))
    return path


def read_record(files: ModelFiles, device: str) -> Record:
    """Empty where there is none for this device, model and libraries, or it is damaged."""
    entry = _entry(files, device)
    for path in (files.store.place_of(entry), files.store.cache / entry):  # the second may be read-only
        with suppress(OSError, ValueError, TypeError, AttributeError):
            kept = json.loads(path.read_bytes())
            return {name.partition(" ")[::2]: Tuning(**tuning) for name, tuning in kept.items()}
    return {}


def fastest(record: Record, backend: str, precision: str) -> tuple[str, str] | None:
    """Of the runtimes that these options allow."""
    allowed = [each for each in record if backend in ("auto", each[0]) and precision in ("auto", each[1])]
    return max(allowed, key=lambda each: record[each].pairs_per_second, default=None)


def measured_rate(settings: NliSettings, store: ModelStore) -> float | None:
    """The pairs a second that `check` measured for a job with these settings. It never asks the network."""
    # Most machines have no record, and learning the device takes seconds.
    if is_named(settings.nli) and any(any(at.glob("tuning-*")) for at in (store.cache, store.place_of("-").parent)):
        with suppress(ModelError):
            files = replace(store, download=False).find(settings.nli, NLI.option)
            record = read_record(files, resolve_device(settings.device))
            if runtime := fastest(record, settings.backend, settings.precision):
                return record[runtime].pairs_per_second
    return None


def _entry(files: ModelFiles, device: str) -> str:
    versions = [version for name, version in library_versions().items() if name not in _NO_PART_IN_NLI]
    key = files.revision, device_name(device), usable_cores() if device == "cpu" else None, versions
    return f"tuning-{hashlib.sha256(repr(key).encode()).hexdigest()[:20]}.json"
