"""Takes a run folder for one run or one part of it: starts it, continues it, or refuses."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from holdwater.engine.entailment.settings import NliSettings
from holdwater.errors import RunFolderError
from holdwater.paths import FilePath
from holdwater.runs.folder import RunFolder
from holdwater.runs.healing import heal, renew
from holdwater.runs.manifest import VERSION, binding_differences, release_of
from holdwater.runs.records import total
from holdwater.runs.released import with_their_nli

log = logging.getLogger(__name__)


@contextmanager
def claim(folder: RunFolder, manifest: dict[str, Any], share: tuple[int, int], overwrite: bool) -> Iterator[None]:
    """The locks are the kernel's, so a killed run leaves none behind."""
    if folder.path.exists() and not folder.path.is_dir():
        raise RunFolderError(f"{folder.path} is a file; --output needs a folder")
    named_like_ours = [f"generated/{folder.kept_path(*bounds).name}" for bounds in folder.kept_bounds().items()]
    for name in (*manifest["tables"], "shards", "stats.json", *named_like_ours):
        # In this order, since another part may be starting the run: it writes the manifest first.
        if (folder.path / name).exists() and not folder.has_manifest() and not folder.has_lost_manifest():
            raise RunFolderError(f"{folder.path} is no run folder, but already has {name!r}; choose another")
    with ExitStack() as held:
        with folder.writing():
            folder.work.mkdir(parents=True, exist_ok=True)
            with _guard(folder):
                others = [path for path in folder.work.glob("part-*.lock") if _is_held(path)]
                mine = folder.work / "part-{}-of-{}.lock".format(*share)
                if any(path == mine or not path.stem.endswith(f"-of-{share[1]}") for path in others):
                    raise RunFolderError(
                        f"another run is working in {folder.path}; wait for it, or share the folder with --part I/N"
                    )
                held.enter_context(FileLock(mine))
                _bind(folder, manifest, overwrite, alone=not others)
                heal(folder)
                if release_of(folder.manifest()) != VERSION:
                    _take_over(folder, manifest, alone=not others)
        try:
            yield
        except BaseException:
            with suppress(RunFolderError):  # the first error is the one to report
                write_stats(folder)
            raise
        write_stats(folder)


def nli_for(output: FilePath | None, overwrite: bool, settings: NliSettings) -> NliSettings:
    """The NLI model with which a job can continue that folder."""
    if output is not None and not overwrite:
        with suppress(RunFolderError):  # It is new, or claiming it will say what is wrong.
            return with_their_nli(settings, RunFolder(output).manifest().get("models", {}), output)
    return settings


def write_stats(folder: RunFolder) -> None:
    with folder.writing(), _guard(folder):
        manifest = folder.manifest()
        stats = total(folder.records(), manifest["rows"], bool(folder.damage(manifest["tables"])))
        folder.write_json("stats.json", stats)
        if stats["complete"]:
            folder.tidy(manifest["tables"])


def _guard(folder: RunFolder) -> FileLock:
    return FileLock(folder.work / "manifest.lock")


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def _bind(folder: RunFolder, wanted: dict[str, Any], overwrite: bool, alone: bool) -> None:
    """Writes the manifest of a new run, or checks that the stored one describes the same run."""
    if overwrite and folder.has_lost_manifest():
        folder.clear(wanted["tables"])
        folder.write_json("manifest.json", wanted)
        return
    if not folder.has_manifest():
        if folder.has_lost_manifest():
            raise RunFolderError(f"{folder.path} has lost its manifest.json; --overwrite starts the run anew")
        folder.write_json("manifest.json", wanted)
        return
    stored = folder.manifest()
    stops = [record["stop"] for record in folder.records()] + list(folder.kept_bounds().values())
    # A table's file whose record is lost still holds its first row.
    reached = max(stops + [int(path.stem) + 1 for path in folder.shard_files(stored["tables"])], default=0)
    # A run that failed before it stored anything, say on a mistyped model, can be replaced without --overwrite.
    if overwrite or (alone and not reached):
        folder.clear(stored["tables"])
        folder.write_json("manifest.json", wanted)
        return
    changes = binding_differences(stored, wanted)
    if not changes and wanted["rows"] < reached:
        changes = [f"it already holds rows up to {reached}, more than --limit {wanted['rows']}"]
    if changes:
        raise RunFolderError(
            f"{folder.path} holds another run: {'; '.join(changes)}. Choose another folder, or pass --overwrite"
        )
    if wanted["rows"] != stored["rows"] and release_of(stored) == VERSION:
        folder.write_json("manifest.json", stored | {"rows": wanted["rows"]})


def _take_over(folder: RunFolder, wanted: dict[str, Any], alone: bool) -> None:
    """Another release's folder stays as it is if it is finished."""
    stored = folder.manifest()
    if total(folder.records(), wanted["rows"])["complete"]:
        log.warning(f"{folder.path} was finished by holdwater {release_of(stored)}, and stays as it is.")
    elif alone:
        renew(folder, wanted)
    else:
        raise RunFolderError(f"holdwater {release_of(stored)} is still working in {folder.path}; wait for it")
