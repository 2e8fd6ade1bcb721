"""A user's own model: an object that fits one of the public Protocols, or a factory of one."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeGuard

from holdwater.errors import ModelError, SettingsError


@dataclass(frozen=True)
class ModelSlot:
    """An option that takes a name, a folder, or an object with a `name` and one method."""

    option: str
    protocol: str
    method: str

    def check(self, model: Any) -> None:
        if not ((is_named(model) and model != "") or callable(model) or hasattr(model, self.method)):
            raise SettingsError(
                f"{self.option} must be a name, a folder, your own {self.protocol} or its factory, not {model!r}"
            )

    def build(self, model: Any) -> Any:
        built = model() if self._is_factory(model) else model
        name = getattr(built, "name", None)
        if not isinstance(name, str) or not name or not callable(getattr(built, self.method, None)):
            raise ModelError(
                f"{self.option}: {type(built).__name__} is no {self.protocol}; that needs a `name` and `{self.method}`"
            )
        return built

    def identify(self, model: Any) -> dict[str, str | None]:
        """Its entry in the manifest. A factory is named without calling it, as that would load its model."""
        name = getattr(model, "name", None) if self._is_factory(model) else self.build(model).name
        if not isinstance(name, str):
            if isinstance(model, partial):
                # Its arguments may choose the model, but may also hold a key, which must not reach the manifest.
                raise ModelError(f"{self.option}: give the partial a `name` attribute, which tells what model it makes")
            name = (model if hasattr(model, "__qualname__") else type(model)).__qualname__
        return {"name": name, "revision": None}

    def _is_factory(self, model: Any) -> bool:
        return isinstance(model, type) or not hasattr(model, self.method)


def is_named(model: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(model, str | os.PathLike)
