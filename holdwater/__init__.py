"""Tells whether a model's explanations hold water.

The names in `__all__` are the public interface. Everything in the subpackages is private, and may change.
"""

from holdwater import statistics
from holdwater.engine.entailment.protocol import Entailment
from holdwater.engine.generation import Generator, Reply, Request
from holdwater.errors import HoldwaterError, InputError, ModelError, RunFolderError, SettingsError
from holdwater.runs.jobs.calibrate import Calibration, calibrate
from holdwater.runs.jobs.generate import run
from holdwater.runs.jobs.score import score
from holdwater.runs.result import Run, open_run

__all__ = [
    "Calibration",
    "Entailment",
    "Generator",
    "HoldwaterError",
    "InputError",
    "ModelError",
    "Reply",
    "Request",
    "Run",
    "RunFolderError",
    "SettingsError",
    "calibrate",
    "open_run",
    "run",
    "score",
    "statistics",
]
