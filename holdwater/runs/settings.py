"""The options that every job has."""

import re
from dataclasses import dataclass

from holdwater.errors import SettingsError
from holdwater.options import Count, Offline, option


@dataclass(frozen=True)
class RunSettings(Offline):
    panel = "Run"
    limit: Count | None = option(None, "Take only the first N questions or images.")
    shard_size: Count = option(256, "The most questions or images that are processed and saved together.", binds=True)
    dry_run: bool = option(False, "Print what the job would cost. It loads no model, and writes nothing.")
    overwrite: bool = option(False, "Remove the folder's run, and start anew.")
    workers: Count | None = option(None, "How many Ray actors work, one for each GPU or tensor-parallel group.")
    ray_address: str | None = option(None, "A Ray cluster to use, in place of a local one.", "HOST:PORT")
    part: str | None = option(None, "Do part I of N, counted from 0. The parts share one folder.", "I/N")
    profile: bool = option(False, "Show where the time went, and write a trace for Perfetto.")
    progress: bool = option(False, "Show progress.")

    def check(self) -> None:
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
