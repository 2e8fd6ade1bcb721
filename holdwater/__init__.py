"""Tells whether a model's explanations hold water.

The names in `__all__` are the public interface. Everything in the subpackages is private, and may change.
"""

from holdwater import statistics
from holdwater.bench.api import bench
from holdwater.engine.entailment.protocol import Entailment
from holdwater.engine.generation import Generator, Reply, Request
from holdwater.engine.vision.protocol import Classifier, Segmenter
from holdwater.errors import HoldwaterError, InputError, ModelError, RunFolderError, SettingsError
from holdwater.report.command import Report, report  # the function hides its package's name
from holdwater.runs.jobs.calibrate import Calibration, calibrate
from holdwater.runs.jobs.chat import chat
from holdwater.runs.jobs.fetch import fetch
from holdwater.runs.jobs.generate import run
from holdwater.runs.jobs.grade import grade
from holdwater.runs.jobs.narrate import narrate
from holdwater.runs.jobs.scene import scene
from holdwater.runs.jobs.score import score
from holdwater.runs.result import Run, open_run

__all__ = [
    "Calibration",
    "Classifier",
    "Entailment",
    "Generator",
    "HoldwaterError",
    "InputError",
    "ModelError",
    "Reply",
    "Report",
    "Request",
    "Run",
    "RunFolderError",
    "Segmenter",
    "SettingsError",
    "bench",
    "calibrate",
    "chat",
    "fetch",
    "grade",
    "narrate",
    "open_run",
    "report",
    "run",
    "scene",
    "score",
    "statistics",
]
