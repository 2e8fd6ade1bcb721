"""The options that every job has, and the sorting of keywords into settings."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from holdwater.errors import SettingsError, require_count, require_switch

FilePath = str | os.PathLike[str]


def full_path(path: FilePath) -> Path:
    """No shell expands the `~` of `--output=~/run`, or of a path in Python."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  # pathlib raises for `~name` of no user


@dataclass(frozen=True)
class RunSettings:
    limit: int | None = None
    shard_size: int = 256
    seed: int = 0
    workers: int | None = None
    ray_address: str | None = None
    part: str | None = None
    overwrite: bool = False
    models: FilePath | None = None
    profile: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        require_count("shard_size", self.shard_size)
        require_count("seed", self.seed, minimum=0)
        for name in ("limit", "workers"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        for name in ("overwrite", "profile", "progress"):
            require_switch(name, getattr(self, name))
        index, count = self.share
        if index >= count:
            raise SettingsError(f"--part counts from 0, so {self.part} does not exist")
        if self.overwrite and count > 1:
            raise SettingsError("--overwrite contradicts --part: each part would remove the others' work")

    @property
    def share(self) -> tuple[int, int]:
        match = re.fullmatch(r"(\d+)/(\d+)", "0/1" if self.part is None else str(self.part))
        if not match:
            raise SettingsError(f"--part must look like 0/4, not {self.part!r}")
        return int(match[1]), int(match[2])

    @property
    def uses_ray(self) -> bool:
        return self.ray_address is not None or (self.workers or 1) > 1


@dataclass(frozen=True)
class TableSettings:
    """How tables are read. The readers check these."""

    column: Mapping[str, str] | None = None
    per_file: bool = False


class UnknownOptionError(SettingsError, TypeError):
    """Also a TypeError, as an unknown keyword is everywhere in Python."""


def keywords(settings_class: Any) -> list[str]:
    return [field.name for field in fields(settings_class) if field.init]


def sort_options(options: Mapping[str, Any], *classes: Any) -> list[Any]:
    """Builds each settings class from the keywords that it has. One that none has is an error."""
    known = [name for settings_class in classes for name in keywords(settings_class)]
    for name in options:
        if name not in known:
            similar = difflib.get_close_matches(name, known, n=1)
            raise UnknownOptionError(
                f"unknown option {name!r}" + (f"; did you mean {similar[0]!r}?" if similar else "")
            )
    return [each(**{name: options[name] for name in keywords(each) if name in options}) for each in classes]
