"""A model that is loaded once, by the worker that first needs it."""

from collections.abc import Callable
from typing import Generic, TypeVar

from holdwater.meter import Meter

Model = TypeVar("Model")


class OnDemand(Generic[Model]):
    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load
        self._model: Model | None = None

    def get(self, meter: Meter) -> Model:
        if self._model is None:
            with meter.stage("load"):
                self._model = self._load()
        return self._model

    def close(self) -> None:
        if close := getattr(self._model, "close", None):
            close()
        self._model = None
