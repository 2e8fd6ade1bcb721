"""Turns the ids of a label map into named features. Classes that share a name are one feature."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from holdwater.errors import SettingsError

Colour = tuple[int, ...]

NO_CLASS = -1


class UnusableImage(Exception):
    """An image or its label map can't be used. The message is its reject's cause."""


class ClassRow(NamedTuple):
    id: int
    name: str
    colour: Colour | None = None


class Features(NamedTuple):
    names: tuple[str, ...]
    numbers: np.ndarray
    """For each pixel, 1 for the first name and so on, or 0 for none."""

    @property
    def pixel_shares(self) -> list[float]:
        return (np.bincount(self.numbers.ravel())[1:] / self.numbers.size).tolist()


class Legend:
    def __init__(
        self,
        classes: Sequence[ClassRow] = (),
        ignore: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        model_labels: Sequence[str] | None = None,
    ) -> None:
        """`ignore` and `rename` give classes by id or by name. With no classes or labels, every id is a class."""
        self._names = dict(enumerate(model_labels or ())) | {row.id: row.name for row in classes}
        self._takes_any_id = not self._names
        self._is_for_model = model_labels is not None
        if model_labels and len(self._names) > len(model_labels):
            raise SettingsError(
                f"--classes has the id {max(self._names)}, and the segmenter's run from 0 to {len(model_labels) - 1}"
            )
        self.ids_by_colour = {row.colour: row.id for row in classes if row.colour}
        renamed = {id_: new for old, new in (rename or {}).items() for id_ in self._find(old, "--rename", {})}
        self._ignored = {NO_CLASS}.union(*(self._find(each, "--ignore", renamed) for each in ignore))
        self._names |= renamed
        self.colours = {self._names[row.id]: row.colour for row in reversed(classes) if row.colour}

    def _find(self, given: str, option: str, renamed: Mapping[int, str]) -> set[int]:
        # The id of unlabelled pixels, such as 255, is often missing from --classes, yet must be ignorable.
        any_id = self._takes_any_id or (option == "--ignore" and not self._is_for_model)
        if given.isdecimal() and (any_id or int(given) in self._names):
            return {int(given)}
        names = [*self._names.items(), *renamed.items()]
        if found := {id_ for id_, name in names if name.casefold() == given.casefold()}:
            return found
        known = ", ".join(f"{id_} {name}" for id_, name in list(self._names.items())[:40])
        raise SettingsError(f"{option} {given} is no class; " + (f"they are {known}" if known else "give it by its id"))

    def name(self, id_: int) -> str | None:
        """None for a class that is ignored."""
        if id_ in self._ignored:
            return None
        if id_ not in self._names and not self._takes_any_id:
            raise UnusableImage(
                f"its label map has the id {id_}, which --classes lacks; add it, or pass --ignore {id_}"
            )
        return self._names.get(id_, f"class {id_}")

    def features(self, ids: np.ndarray) -> Features:
        """Those that are present, in the order of their ids."""
        starts = np.flatnonzero(np.append(True, ids.ravel()[1:] != ids.ravel()[:-1]))  # far fewer to sort than pixels
        present, places = np.unique(ids.ravel()[starts], return_inverse=True)
        names = [self.name(id_) for id_ in present.tolist()]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(filter(None, names)), 1)}
        by_place = np.array([numbers[name] if name else 0 for name in names], np.int16)
        return Features(tuple(numbers), by_place[places].repeat(np.diff(starts, append=ids.size)).reshape(ids.shape))
