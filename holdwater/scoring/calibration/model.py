"""A logistic model for each kind of explanation, and the JSON file that holds them. docs/calibration.md defines it."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.errors import InputError, SettingsError, first_line
from holdwater.meter import Meter
from holdwater.scoring.calibration.features import EXPLANATIONS_READ, FEATURES, features

FORMAT_VERSION = 1


class Term(NamedTuple):
    weight: float
    """Log-odds for each standard deviation."""
    mean: float
    std: float


@dataclass(frozen=True)
class Logistic:
    intercept: float
    terms: dict[str, Term]

    def predict(self, found: Mapping[str, np.ndarray]) -> np.ndarray:
        """A missing feature counts as its mean."""
        log_odds = np.full(len(found["answer_agreement"]), self.intercept)
        for name, term in self.terms.items():
            log_odds += term.weight * np.nan_to_num((found[name] - term.mean) / term.std)
        return np.exp(-np.logaddexp(0, -log_odds))

    def to_json(self) -> dict[str, Any]:
        return {"intercept": self.intercept, "features": {name: term._asdict() for name, term in self.terms.items()}}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Logistic":
        terms = {name: Term(*(_finite(term[key]) for key in Term._fields)) for name, term in stored["features"].items()}
        for name, term in terms.items():
            if name not in FEATURES:
                raise ValueError(f"there is no feature {name!r}")
            if term.std <= 0:
                raise ValueError(f"the std of {name} is not above 0")
        return cls(_finite(stored["intercept"]), terms)


@dataclass(frozen=True)
class CalibrationFile:
    settings: dict[str, Any]
    models: dict[str, Any]
    """With `settings`, what the file binds to."""
    kinds: dict[str, Logistic]

    @property
    def digest(self) -> str:
        """Of what decides a confidence, so that a file may be moved or reformatted."""
        fitted = {kind: model.to_json() for kind, model in self.kinds.items()}
        return hashlib.sha256(json.dumps(fitted, sort_keys=True).encode()).hexdigest()[:16]

    def to_json(self, validation: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
        kinds = {kind: model.to_json() | {"validation": validation[kind]} for kind, model in self.kinds.items()}
        return {"format_version": FORMAT_VERSION, "settings": self.settings, "models": self.models, "kinds": kinds}

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "CalibrationFile":
        try:
            stored = json.loads(Path(path).read_bytes())
            if (version := stored["format_version"]) != FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this holdwater reads version {FORMAT_VERSION}; "
                    "upgrade holdwater"
                )
            kinds = {kind: Logistic.from_json(model) for kind, model in stored["kinds"].items()}
            return cls(dict(stored["settings"]), dict(stored["models"]), kinds)
        except OSError as error:
            raise InputError(f"the calibration file {path} can't be read: {error.strerror}") from error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise InputError(f"{path} is not a calibration file: {cause}") from error

    def with_confidence(self, scores: pa.Table, explanations: pa.Table, meter: Meter) -> pa.Table:
        """It is 0 with no answer, and null with no probe's answer or no model for the kind."""
        found = features(scores, explanations.select(EXPLANATIONS_READ))
        confidence = np.full(len(scores), np.nan)
        for kind, model in self.kinds.items():
            own = pc.equal(scores["kind"], kind).to_numpy() & ~np.isnan(found["answer_agreement"])
            confidence[own] = model.predict(found)[own]
            lacking = np.any([np.isnan(found[name][own]) for name in model.terms], axis=0)
            meter.count("confidences_partial", int(np.sum(lacking)))
        confidence[scores["answer"].is_null().to_numpy()] = 0
        meter.count("confidences_null", np.isnan(confidence).sum())
        return scores.append_column("confidence", pa.array(confidence, mask=np.isnan(confidence)))


@dataclass(frozen=True)
class CalibrationSettings:
    calibration: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.calibration is not None and not isinstance(self.calibration, str | os.PathLike):
            raise SettingsError(f"--calibration must be a file's path, not a {type(self.calibration).__name__}")


def _finite(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{value!r:.40} is not a finite number")
    return float(value)
