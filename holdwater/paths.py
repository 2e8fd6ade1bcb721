"""Paths as users give them, and the files that a run writes among them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdwater.errors import SettingsError, first_line

FilePath = str | os.PathLike[str]

_WRITTEN = re.compile(
    r"(manifest|stats)\.json|\w+/0\d{11}(-\d{12})?\.(parquet|json)|profile/\w+-\d+-of-\d+\.json|pictures/[^/]+\.png"
)


def full_path(path: FilePath) -> Path:
    """No shell expands the `~` of `--output=~/run`, or of a path in Python."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  # pathlib raises for `~name` of no user


def read_option_file(option: str, path: FilePath) -> str:
    """The text of a small file. `option` is what stands before its path on the command line."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, TypeError, ValueError) as error:
        raise SettingsError(f"{option}{path} can't be read as a UTF-8 file ({first_line(error)})") from error
    if not text:
        raise SettingsError(f"{option}{path} is empty")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which becomes `path` only if all goes well."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise SettingsError(f"can't write {path}: {error.strerror or first_line(error)}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def require_outside_runs(path: Path) -> None:
    """Refuses an output among the files of any run. A stranger in a table's folder would be read as its rows."""
    for file in (path.parent.resolve() / path.name, path.resolve()):
        for folder in file.parents:
            try:
                own = [*json.loads((folder / "manifest.json").read_bytes())["tables"], "shards", "generated", ".work"]
            except (OSError, ValueError, LookupError, TypeError):
                continue
            if file.relative_to(folder).parts[0] in own or written_by_run(file, folder):
                raise SettingsError(f"{path} is among the run's own files in {folder}; choose another --output")


def written_by_run(file: Path, output: FilePath) -> bool:
    """Whether a file that could pass for input is the work of the run in `output`, or of its report."""
    file, folder = file.resolve(), full_path(output).resolve()
    if file.parent == folder / "report" and (index := file.parent / ".files").exists():
        return file.name in index.read_text().split()
    is_named = file.is_relative_to(folder) and _WRITTEN.fullmatch(file.relative_to(folder).as_posix())
    return bool(is_named) and (folder / "manifest.json").exists()
