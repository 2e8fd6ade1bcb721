"""What a run was made from, and whether another run may continue it."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from holdwater.engine.devices import library_versions
from holdwater.engine.model_files import earlier_revision
from holdwater.inputs import Source
from holdwater.options import is_default
from holdwater.runs.job import Job
from holdwater.runs.released import FORMER_DEFAULTS, upgraded_settings
from holdwater.runs.settings import RunSettings
from holdwater.scoring.measures import MEASURES

VERSION = "0.3.0"
FORMAT_VERSION = 1


def describe(job: Job, source: Source, rows: int, settings: RunSettings) -> dict[str, Any]:
    manifest = {
        "format_version": FORMAT_VERSION,
        "job": job.name,
        "settings": job.settings | settings.binding(),
        "models": job.models,
        "input": {"fingerprint": source.fingerprint, "rows": source.rows},
        "rows": rows,
        "tables": [*job.schemas, "rejects"],
        **job.contents(),
        "formats": source.formats,
        "input_files": list(map(str, source.files)),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": library_versions() | {"holdwater": VERSION},
    }
    return dict(json.loads(json.dumps(manifest)))  # as it will read back


def release_of(manifest: dict[str, Any]) -> str:
    return str(manifest.get("versions", {}).get("holdwater", "0.1.0"))


def binding_differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    if stored["job"] != wanted["job"]:
        return [f"it holds a `{stored['job']}` run"]
    other_input = ["the input differs, or how it is read"] if stored["input"] != wanted["input"] else []
    theirs, ours = upgraded_settings(stored["settings"]), wanted["settings"]
    return [
        *other_input,
        *setting_differences(theirs, ours if release_of(stored) == VERSION else _with_their_rules(theirs, ours)),
        *differences(stored["models"], wanted["models"]),
    ]


def _with_their_rules(stored: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """What a release decides by itself may differ, since no score of another release is mixed with ours."""
    rules = {"limits", "terms", *(f"{measure.name} settings" for measure in MEASURES)}
    rules |= {name for name in FORMER_DEFAULTS if is_default(name, wanted.get(name))}
    named = {*(stored.get("measure") or ())}
    needed = {need for measure in MEASURES if measure.name in named for need in measure.needs}
    rules |= {"measure"} if named and named <= {*(wanted.get("measure") or ())} <= named | needed else set()
    return wanted | {name: stored.get(name) for name in rules}


def setting_differences(stored: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    """A later release may add options, which had their defaults before, and pieces of wording."""
    stored, wanted = upgraded_settings(stored), upgraded_settings(wanted)
    both = stored, {name: value for name, value in wanted.items() if name in stored or not is_default(name, value)}
    shared = both[0].get("wording", {}).keys() & both[1].get("wording", {}).keys()
    stored, wanted = (each | {"wording": {name: each["wording"][name] for name in shared}} for each in both)
    return differences(stored, wanted)


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from differences(stored.get(key), wanted.get(key), f"{name} {key}".strip())
    elif stored != wanted and not (name.endswith("revision") and wanted and stored == earlier_revision(wanted)):
        yield f"{name} was {stored!r:.70}, now {wanted!r:.70}"
