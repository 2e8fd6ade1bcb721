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

from holdwater.analysis.calibration.features import DERIVED, features
from holdwater.analysis.columns import CONFIDENCE, CONFIDENCE_COUNTS
from holdwater.errors import InputError, first_line
from holdwater.scoring.measure import Measure
from holdwater.scoring.shard import ParsedShard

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
    def features(self) -> set[str]:
        return {name for model in self.kinds.values() for name in model.terms}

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


class Confidence(Measure):
    """The measure that `--calibration` adds."""

    name = "confidence"
    columns = (CONFIDENCE,)
    counts = CONFIDENCE_COUNTS

    def __init__(self, file: CalibrationFile, after: list[str]) -> None:
        self.file, self.uses = file, after

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        """It is 0 with no answer, and null with no probe's answer or no model for the kind."""
        stored = self.file.features - DERIVED.keys()
        # What the job doesn't measure comes from the run that is scored again, or is null.
        given = {name: shard.rows[name] for name in stored.intersection(shard.rows.column_names)}
        scores = pa.table(
            dict.fromkeys(stored, pa.nulls(len(shard.rows)))
            | given
            | shard.scores
            | {"question": shard.rows["question"]}
        )
        roles = shard.rows["replies"].combine_chunks().flatten().field("role")
        found = features(scores, pa.table(shard.explanations | {"role": roles}), stored)
        confidence = np.full(len(scores), np.nan)
        for kind, model in self.file.kinds.items():
            own = pc.equal(shard.rows["kind"], kind).to_numpy() & ~np.isnan(found["answer_agreement"])
            confidence[own] = model.predict(found)[own]
            lacking = np.any([np.isnan(found[name][own]) for name in model.terms], axis=0)
            shard.meter.count("confidences_partial", int(np.sum(lacking)))
        confidence[scores["answer"].is_null().to_numpy()] = 0
        shard.meter.count("confidences_null", np.isnan(confidence).sum())
        return {"confidence": pa.array(confidence, mask=np.isnan(confidence))}


def _finite(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{value!r:.40} is not a finite number")
    return float(value)
