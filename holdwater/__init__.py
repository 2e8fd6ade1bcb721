"""Tells whether a model's explanations hold water.

The names in `__all__` are the public interface. Everything in the subpackages is private, and may change.
"""

from holdwater import statistics
from holdwater.api.bench import bench, check
from holdwater.api.calibrate import Calibration, calibrate
from holdwater.api.compare import compare
from holdwater.api.explanations import Scorer, run, score
from holdwater.api.fetch import fetch
from holdwater.api.report import report
from holdwater.api.reward import Reward
from holdwater.api.scenes import chat, grade, narrate, scene
from holdwater.api.select import Selection, select
from holdwater.engine.entailment.protocol import Entailment
from holdwater.engine.generation import Generator, Reply, Request
from holdwater.engine.vision.settings import Classifier, Segmenter
from holdwater.errors import HoldwaterError, InputError, ModelError, RunFolderError, SettingsError
from holdwater.reporting.parts import Report
from holdwater.runs.comparing import Comparison
from holdwater.runs.result import Run, open_run
from holdwater.scoring.measure import Column, Measure

__all__ = [
    "Calibration",
    "Classifier",
    "Column",
    "Comparison",
    "Entailment",
    "Generator",
    "HoldwaterError",
    "InputError",
    "Measure",
    "ModelError",
    "Reply",
    "Report",
    "Request",
    "Reward",
    "Run",
    "RunFolderError",
    "Scorer",
    "Segmenter",
    "Selection",
    "SettingsError",
    "bench",
    "calibrate",
    "chat",
    "check",
    "compare",
    "fetch",
    "grade",
    "narrate",
    "open_run",
    "report",
    "run",
    "scene",
    "score",
    "select",
    "statistics",
]
