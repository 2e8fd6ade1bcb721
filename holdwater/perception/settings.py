"""Where a scene's features come from, and what is made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from holdwater.errors import SettingsError
from holdwater.options import Settings, option
from holdwater.paths import FilePath
from holdwater.perception.knowledge import MOST_CONTRASTS


@dataclass(frozen=True)
class SceneSettings(Settings):
    panel = "Scenes"
    masks: FilePath | None = option(None, "Your label maps: a PNG with each image's stem. No segmenter runs.", "DIR")
    classes: FilePath | None = option(None, "id,name and optionally r,g,b. Rows of one name are one feature.", "CSV")
    ignore: Sequence[int | str] | None = option(None, "A class, by id or name, that is never removed.", "ID")
    rename: Mapping[int | str, str] | None = option(None, "Rename a class. Those of one name are merged.", "OLD=NEW")
    fill: Literal["black", "mean", "blur"] = option("black", "What stands in for a removed feature.", binds=True)
    contrasts: Annotated[int, Interval(ge=0, le=MOST_CONTRASTS)] = option(
        3, "How many labels after the prediction are explained too.", binds=True
    )
    # These change no number, but a finished shard would not gain its files.
    tables: bool = option(False, "Write each image's knowledge table as a CSV file.", binds=True)
    pictures: bool = option(False, "Draw each image with its features and their effects.", binds=True)

    def check(self) -> None:
        if not all(self.ignored):
            raise SettingsError(f"--ignore takes classes by id or name, not {self.ignore!r}")
        if not all(self.renamed.values()):
            raise SettingsError(f"--rename must give each class a new name, not {self.rename!r}")

    @property
    def ignored(self) -> list[str]:
        return sorted({str(each).strip() for each in self.ignore or ()})

    @property
    def renamed(self) -> dict[str, str]:
        return {str(old).strip(): new.strip() for old, new in (self.rename or {}).items()}
