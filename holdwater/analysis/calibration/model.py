"""A logistic model and a gate for each kind of explanation, and the JSON file of docs/calibration.md."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from annotated_types import Gt

from holdwater.analysis.calibration.features import DERIVED, WRITER, Evidence, gather, trust_of_version_1
from holdwater.analysis.columns import ACCEPTED, CONFIDENCE, CONFIDENCE_COUNTS, GATE_COUNTS
from holdwater.analysis.ranking import HAIR
from holdwater.errors import InputError, first_line
from holdwater.scoring.measure import Measure
from holdwater.scoring.shard import ParsedShard

FORMAT_VERSION = 2  # version 1 has no gates, and its `trust` has an earlier formula
_NEAR = 0.8  # the ratio within which a number of probes is like the commonest
_RARE = 0.05


@dataclass(frozen=True)
class Term:
    weight: float
    """Log-odds for each standard deviation."""
    mean: float
    std: Annotated[float, Gt(0)]


@dataclass(frozen=True)
class Logistic:
    intercept: float
    features: dict[str, Term]

    def log_odds(self, found: Mapping[str, np.ndarray]) -> np.ndarray:
        """A missing feature counts as its mean."""
        log_odds = np.full(len(found["answer_agreement"]), self.intercept)
        for name, term in self.features.items():
            log_odds += term.weight * np.nan_to_num((found[name] - term.mean) / term.std)
        return log_odds

    def predict(self, found: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.log_odds(found)))


@dataclass(frozen=True)
class Scope:
    """What the labelled questions were like. Rare ones are outside it, since they hardly weigh in an error rate."""

    probes: tuple[int, int]
    """The fewest and the most that vote."""
    samples: tuple[int, int]
    """The same, for the samples among them."""
    closed_answer: tuple[int, int]
    """The same, for that feature."""
    features: list[str]
    """Those that may not be missing."""
    writers: list[str]
    """The models that wrote the replies, where known."""

    @classmethod
    def of(cls, evidence: Evidence, weighed: Collection[str]) -> "Scope":
        usual = np.bincount(evidence.probes).argmax()
        near = (evidence.probes >= usual * _NEAR) & (evidence.probes * _NEAR <= usual)
        closed = np.quantile(evidence.found["closed_answer"], (_RARE, 1 - _RARE), method="nearest")
        spans = evidence.probes[near], evidence.samples[near], closed
        probes, samples, closed_answer = ((int(each.min()), int(each.max())) for each in spans)
        features = [name for name in weighed if np.isnan(evidence.found[name][near]).mean() <= _RARE]
        written = Counter(filter(None, evidence.writers))
        writers = [name for name, count in written.items() if count >= _RARE * max(written.values())]
        return cls(probes, samples, closed_answer, features, sorted(writers))

    def unlike(self, evidence: Evidence) -> Mapping[str, np.ndarray]:
        """The questions that are outside, by the name of the count that gives the cause."""
        is_stranger = [bool(self.writers and name and name not in self.writers) for name in evidence.writers]
        lacking = [np.isnan(evidence.found[name]) for name in ("answer_agreement", *self.features)]
        return {
            "unlike_probes": _outside(evidence.probes, self.probes) | _outside(evidence.samples, self.samples),
            "unlike_writer": np.array(is_stranger, bool),
            "unlike_answer": _outside(evidence.found["closed_answer"], self.closed_answer),
            "unlike_evidence": np.any(lacking, axis=0),
        }

    def covers(self, evidence: Evidence) -> np.ndarray:
        return evidence.answered & ~np.any(list(self.unlike(evidence).values()), axis=0)


@dataclass(frozen=True)
class Gate:
    error_rate: float
    threshold: float | None
    """None where the labels could vouch for none."""
    scope: Scope
    labels: int
    deciles: list[tuple[float, float]]
    """Some confidences, each with the share of the labelled answers that reach it. They show a later run's shift."""

    def accepts(self, confidence: np.ndarray, evidence: Evidence) -> np.ndarray:
        lowest = np.inf if self.threshold is None else self.threshold - HAIR
        return self.scope.covers(evidence) & (confidence >= lowest)


@dataclass(frozen=True)
class Calibrated(Logistic):
    """All that a file holds about one kind of explanation."""

    gate: Gate | None = None
    validation: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CalibrationFile:
    """Its fields, and theirs, are the file's keys."""

    format_version: int
    settings: dict[str, Any]
    models: dict[str, Any]
    """With `settings`, what the file binds to."""
    kinds: dict[str, Calibrated]

    __pydantic_config__ = {"allow_inf_nan": False}  # noqa: RUF012

    @property
    def features(self) -> set[str]:
        return {name for model in self.kinds.values() for name in model.features}.union(
            *(model.gate.scope.features for model in self.kinds.values() if model.gate)
        )

    @property
    def digest(self) -> str:
        """Of what decides a confidence and its acceptance, so that a file may be moved or reformatted."""
        kinds = {
            kind: {key: value for key, value in asdict(model).items() if key != "validation" and value is not None}
            for kind, model in self.kinds.items()
        }
        return hashlib.sha256(json.dumps(kinds, sort_keys=True).encode()).hexdigest()[:16]

    def gates_to_json(self) -> dict[str, Any]:
        return {kind: asdict(model.gate) for kind, model in self.kinds.items() if model.gate}

    @classmethod
    def read(cls, path: Path) -> "CalibrationFile":
        from pydantic import TypeAdapter, ValidationError  # here, so that `import holdwater` stays quick

        try:
            stored = json.loads(path.read_bytes())
            if isinstance(stored, dict) and (version := stored.get("format_version", 1)) not in (1, FORMAT_VERSION):
                raise InputError(f"{path} has format version {version}, which needs a later holdwater")
            return TypeAdapter(cls).validate_python(stored)
        except OSError as error:
            raise InputError(f"the calibration file {path} can't be read: {error.strerror}") from error
        except ValidationError as error:
            place, cause = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"].lower()
            raise InputError(f"{path} is not a calibration file: {place or 'as a whole'}: {cause}") from error
        except ValueError as error:
            raise InputError(f"{path} is not a calibration file: {first_line(error)}") from error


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
            lacking = np.any([np.isnan(evidence.found[name][known]) for name in model.features], axis=0)
            shard.meter.count("confidences_partial", int(np.sum(lacking)))
            if gate := model.gate:
                accepted |= own & gate.accepts(confidence, evidence)
                uncounted = own & evidence.answered
                for cause, unlike in gate.scope.unlike(evidence).items():
                    shard.meter.count(cause, np.sum(uncounted & unlike))
                    uncounted &= ~unlike
        confidence[~evidence.answered] = 0
        shard.meter.count("confidences_null", np.isnan(confidence).sum())
        return {
            "confidence": pa.array(confidence, mask=np.isnan(confidence)),
            "accepted": accepted if self.file.format_version > 1 else [None] * len(accepted),
        }

    def _evidence(self, shard: ParsedShard) -> Evidence:
        stored, replies = self.file.features - DERIVED.keys(), shard.rows["replies"].combine_chunks().flatten()
        has_first_trust = self.file.format_version == 1 and "trust" in stored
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


def _outside(values: np.ndarray, limits: tuple[int, int]) -> np.ndarray:
    return (values < limits[0]) | (values > limits[1])
