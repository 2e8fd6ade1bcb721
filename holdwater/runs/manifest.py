"""What a run was made from, and whether another run may continue it."""

import json
import platform
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from holdwater.runs.job import Job
from holdwater.runs.source import Source

FORMAT_VERSION = 1
_LIBRARIES = (
    "holdwater",
    "torch",
    "transformers",
    "vllm",
    "onnxruntime",
    "onnxruntime-gpu",
    "triton",
    "numba",
    "pyarrow",
)


def describe(job: Job, source: Source, rows: int, shard_size: int) -> dict[str, Any]:
    manifest = {
        "format_version": FORMAT_VERSION,
        "job": job.name,
        "settings": job.settings | {"shard_size": shard_size},
        "models": job.models,
        "input": {"fingerprint": source.fingerprint, "rows": source.rows},
        "rows": rows,
        "tables": [*job.schemas, "rejects"],
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": library_versions(),
    }
    return dict(json.loads(json.dumps(manifest)))  # as it will read back


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def binding_differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    if stored["job"] != wanted["job"]:
        return [f"it holds a `{stored['job']}` run"]
    other_input = ["the input differs, or how it is read"] if stored["input"] != wanted["input"] else []
    return [
        *other_input,
        *differences(stored["settings"], wanted["settings"]),
        *differences(stored["models"], wanted["models"]),
    ]


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from differences(stored.get(key), wanted.get(key), f"{name} {key}".strip())
    elif stored != wanted:
        yield f"{name} was {stored!r:.70}, now {wanted!r:.70}"
