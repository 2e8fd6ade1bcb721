"""Where a scene's features come from, and what is made of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from holdwater.errors import SettingsError, require_choice, require_count, require_switch
from holdwater.perception.knowledge import MOST_CONTRASTS

FILLS = ("black", "mean", "blur")


@dataclass(frozen=True)
class SceneSettings:
    masks: str | os.PathLike[str] | None = None
    classes: str | os.PathLike[str] | None = None
    ignore: Sequence[int | str] | int | str | None = None
    rename: Mapping[str, str] | None = None
    fill: str = "black"
    contrasts: int = 3
    tables: bool = False
    pictures: bool = False

    def __post_init__(self) -> None:
        for name in ("masks", "classes"):
            if not isinstance(getattr(self, name), str | os.PathLike | None):
                raise SettingsError(f"--{name} must be a path, not {getattr(self, name)!r}")
        require_choice("fill", self.fill, FILLS)
        require_count("contrasts", self.contrasts, minimum=0)
        if self.contrasts > MOST_CONTRASTS:
            raise SettingsError(f"--contrasts can be at most {MOST_CONTRASTS}, not {self.contrasts}")
        require_switch("tables", self.tables)
        require_switch("pictures", self.pictures)
        if not isinstance(self.ignore, Sequence | int | None) or not all(self.ignored):
            raise SettingsError(f"--ignore takes classes by id or name, not {self.ignore!r}")
        if not isinstance(self.rename, Mapping | None) or not all(
            isinstance(new, str) and new.strip() for new in (self.rename or {}).values()
        ):
            raise SettingsError(f"--rename must give each class a new name, not {self.rename!r}")

    @property
    def ignored(self) -> list[str]:
        given = [self.ignore] if isinstance(self.ignore, int | str) else self.ignore or []
        return sorted({str(each).strip() for each in given})

    @property
    def renamed(self) -> dict[str, str]:
        return {str(old).strip(): new.strip() for old, new in (self.rename or {}).items()}
