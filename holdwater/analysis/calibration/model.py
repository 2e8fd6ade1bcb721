"""A logistic model and a gate for each kind of explanation, and the JSON file of docs/calibration.md."""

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

from holdwater.analysis.calibration.features import DERIVED, WRITER, Evidence, gather, trust_of_version_1
from holdwater.analysis.calibration.gate import Gate, Scope
from holdwater.analysis.columns import ACCEPTED, CONFIDENCE, CONFIDENCE_COUNTS, GATE_COUNTS
from holdwater.errors import InputError, first_line
from holdwater.scoring.measure import Measure
from holdwater.scoring.shard import ParsedShard

FORMAT_VERSION = 2  # version 1 has no gates, and its `trust` has an earlier formula


class Term(NamedTuple):
    weight: float
    """Log-odds for each standard deviation."""
    mean: float
    std: float


@dataclass(frozen=True)
class Logistic:
    intercept: float
    terms: dict[str, Term]

    def log_odds(self, found: Mapping[str, np.ndarray]) -> np.ndarray:
        """A missing feature counts as its mean."""
        log_odds = np.full(len(found["answer_agreement"]), self.intercept)
        for name, term in self.terms.items():
            log_odds += term.weight * np.nan_to_num((found[name] - term.mean) / term.std)
        return log_odds

    def predict(self, found: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.log_odds(found)))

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
    gates: dict[str, Gate]
    version: int = FORMAT_VERSION

    @property
    def features(self) -> set[str]:
        weighed = {name for model in self.kinds.values() for name in model.terms}
        return weighed.union(*(gate.scope.features for gate in self.gates.values()))

    @property
    def digest(self) -> str:
        """Of what decides a confidence and its acceptance, so that a file may be moved or reformatted."""
        return hashlib.sha256(json.dumps(self._kinds_to_json(), sort_keys=True).encode()).hexdigest()[:16]

    def to_json(self, validation: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
        kinds = {kind: each | {"validation": validation[kind]} for kind, each in self._kinds_to_json().items()}
        return {"format_version": self.version, "settings": self.settings, "models": self.models, "kinds": kinds}

    def gates_to_json(self) -> dict[str, Any]:
        return {kind: gate._asdict() | {"scope": gate.scope._asdict()} for kind, gate in self.gates.items()}

    def _kinds_to_json(self) -> dict[str, Any]:
        gates = {kind: {"gate": gate} for kind, gate in self.gates_to_json().items()}
        return {kind: model.to_json() | gates.get(kind, {}) for kind, model in self.kinds.items()}

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "CalibrationFile":
        try:
            stored = json.loads(Path(path).read_bytes())
            if (version := stored["format_version"]) not in (1, FORMAT_VERSION):
                raise InputError(
                    f"{path} has format version {version}, and this holdwater reads up to {FORMAT_VERSION}; "
                    "upgrade holdwater"
                )
            kinds = {kind: Logistic.from_json(model) for kind, model in stored["kinds"].items()}
            gates = {kind: _gate(each["gate"]) for kind, each in stored["kinds"].items() if version > 1}
            return cls(dict(stored["settings"]), dict(stored["models"]), kinds, gates, version)
        except OSError as error:
            raise InputError(f"the calibration file {path} can't be read: {error.strerror}") from error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise InputError(f"{path} is not a calibration file: {cause}") from error


class Confidence(Measure):
    """The measure that `--calibration` adds."""

    name = "confidence"
    columns = (ACCEPTED, CONFIDENCE)
    counts = CONFIDENCE_COUNTS | GATE_COUNTS

    def __init__(self, file: CalibrationFile, after: list[str]) -> None:
        self.file, self.uses = file, after

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        """The confidence is 0 with no answer, and null with no probe's answer or no model for the kind."""
        evidence = self._evidence(shard)
        confidence, accepted = np.full(len(shard.rows), np.nan), np.zeros(len(shard.rows), bool)
        for kind, model in self.file.kinds.items():
            own = pc.equal(shard.rows["kind"], kind).to_numpy()
            known = own & ~np.isnan(evidence.found["answer_agreement"])
            confidence[known] = model.predict(evidence.found)[known]
            lacking = np.any([np.isnan(evidence.found[name][known]) for name in model.terms], axis=0)
            shard.meter.count("confidences_partial", int(np.sum(lacking)))
            if gate := self.file.gates.get(kind):
                accepted |= own & gate.accepts(confidence, evidence)
                uncounted = own & evidence.answered
                for cause, unlike in gate.scope.unlike(evidence).items():
                    shard.meter.count(cause, np.sum(uncounted & unlike))
                    uncounted &= ~unlike
        confidence[~evidence.answered] = 0
        shard.meter.count("confidences_null", np.isnan(confidence).sum())
        return {
            "confidence": pa.array(confidence, mask=np.isnan(confidence)),
            "accepted": accepted if self.file.gates else [None] * len(accepted),
        }

    def _evidence(self, shard: ParsedShard) -> Evidence:
        stored, replies = self.file.features - DERIVED.keys(), shard.rows["replies"].combine_chunks().flatten()
        has_first_trust = self.file.version == 1 and "trust" in stored
        stored |= {"logprob"} if has_first_trust else set()
        # What the job doesn't measure comes from the run that is scored again, or is null.
        unmeasured = dict.fromkeys(stored - shard.explanations.keys(), pa.nulls(len(shard.rows)))
        given = {name: shard.rows[name] for name in {*unmeasured, "question", WRITER} & set(shard.rows.column_names)}
        of_replies = {name: replies.field(name) for name in ("role", WRITER) if name in replies.type.names}
        scores, explanations = pa.table(unmeasured | given | shard.scores), pa.table(shard.explanations | of_replies)
        evidence = gather(scores, explanations, stored)
        if has_first_trust:
            evidence.found["trust"] = trust_of_version_1(evidence)
        return evidence


def _gate(stored: dict[str, Any]) -> Gate:
    scope, threshold = stored["scope"], stored["threshold"]
    ranges = ([int(low), int(high)] for low, high in (scope[key] for key in ("probes", "samples", "closed_answer")))
    return Gate(
        _finite(stored["error_rate"]),
        None if threshold is None else _finite(threshold),
        Scope(*ranges, features=list(map(str, scope["features"])), writers=list(map(str, scope["writers"]))),
        int(stored["labels"]),
        [[_finite(cut), _finite(share)] for cut, share in stored["deciles"]],
    )


def _finite(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{value!r:.40} is not a finite number")
    return float(value)
