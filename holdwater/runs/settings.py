"""The options that every job has."""

import re
from dataclasses import dataclass

from holdwater.errors import SettingsError, require_count, require_switch
from holdwater.paths import FilePath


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
    dry_run: bool = False

    def __post_init__(self) -> None:
        require_count("shard_size", self.shard_size)
        require_count("seed", self.seed, minimum=0)
        for name in ("limit", "workers"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        for name in ("overwrite", "profile", "progress", "dry_run"):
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
