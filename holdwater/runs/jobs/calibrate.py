"""`calibrate`: a labelled run in, a calibration file out. Also what binds such a file to a later run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.errors import InputError, RunFolderError, SettingsError, first_line, require_count
from holdwater.runs.manifest import differences
from holdwater.runs.result import Run, open_run
from holdwater.runs.settings import FilePath, full_path, sort_options
from holdwater.scoring.calibration.features import EXPLANATIONS_READ, SCORES_READ, features
from holdwater.scoring.calibration.model import CalibrationFile
from holdwater.scoring.schema import KINDS

_UNBOUND = ("precision", "seed", "shard_size", "calibration")


@dataclass(frozen=True)
class FitSettings:
    error_rate: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("seed", self.seed, minimum=0)
        if not isinstance(self.error_rate, float) or not 0 < self.error_rate < 1:
            raise SettingsError(f"--error-rate must be a share between 0 and 1, not {self.error_rate!r}")


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` found. docs/calibration.md describes the tables."""

    validation: pa.Table
    weights: pa.Table
    held_out: pa.Table
    skipped: dict[str, str]
    """Why a kind got no model."""
    path: Path | None


def calibrate(run: Run | FilePath, output: FilePath | None = None, **options: Any) -> Calibration:
    """Fits the probability that an answer is right, from a run whose questions have a `gold`.

    `output` is the file for `calibration=`. The keywords are the flags of `holdwater calibrate`.
    """
    from holdwater.scoring.calibration.fit import cross_validate, deal_folds, fit, shortfall, validate

    (settings,) = sort_options(options, FitSettings)
    run = run if isinstance(run, Run) else open_run(run)
    labelled, found = _labelled(run)
    models, validation, held_out = {}, {}, []
    skipped: dict[str, str] = {}
    for kind in KINDS:
        is_kind = pc.equal(labelled["kind"], kind).to_numpy()
        usable = is_kind & ~np.isnan(found["answer_agreement"])
        rows, own = labelled.filter(usable), {name: values[usable] for name, values in found.items()}
        correct, questions = rows["correct"].to_numpy(), rows["question"].to_numpy()
        if cause := shortfall(correct, questions):
            skipped |= {kind: cause} if is_kind.any() else {}
            continue
        folds = deal_folds(correct, questions, settings.seed)
        confidence = cross_validate(own, correct, folds)
        models[kind] = fit(own, correct)
        validation[kind] = validate(confidence, own["answer_agreement"], correct, settings.error_rate, settings.seed)
        held_out.append(pa.table({"id": rows["id"], "kind": rows["kind"], "fold": folds, "confidence": confidence}))
    if not models:
        raise InputError("can't calibrate: " + "; ".join(f"of kind {kind}, {why}" for kind, why in skipped.items()))
    file = CalibrationFile(_bound(run.manifest["settings"]), run.manifest["models"], models)
    weights = [
        {"kind": kind, "feature": name, **term._asdict()}
        for kind in models
        for name, term in models[kind].terms.items()
    ]
    return Calibration(
        validation=pa.Table.from_pylist([{"kind": kind, **figures} for kind, figures in validation.items()]),
        weights=pa.Table.from_pylist(weights),
        held_out=pa.concat_tables(held_out),
        skipped=skipped,
        path=None if output is None else _write(full_path(output), file.to_json(validation)),
    )


def open_calibration(
    path: FilePath, settings: dict[str, Any], models: dict[str, Any], source: dict[str, Any] | None = None
) -> CalibrationFile:
    """Refuses a file made with other settings or models than a job's.

    `source` is the manifest of a run whose replies the job scores again. It tells how they were generated.
    """
    file = CalibrationFile.read(full_path(path))
    if source and "model" in file.models:
        settings, models = source["settings"] | settings, source["models"] | models
    if ("model" in file.models) != ("model" in models):
        cause = (
            "it was fitted on replies from `holdwater run`, and these can't be shown to come from the same model"
            if "model" in file.models
            else "it was fitted on saved replies, which can't be shown to come from this model"
        )
        raise SettingsError(f"--calibration {path} does not fit this run: {cause}")
    used = {name: model for name, model in file.models.items() if name in models}  # ranked words need no NLI model
    wanted = json.loads(json.dumps(_bound(settings)))
    if changes := list(dict.fromkeys([*differences(file.settings, wanted), *differences(used, models)])):
        raise SettingsError(f"--calibration {path} was made with other settings: {'; '.join(changes)}")
    return file


def _bound(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _UNBOUND}


def _labelled(run: Run) -> tuple[pa.Table, dict[str, np.ndarray]]:
    """The rows that have a label, and their features. `question` becomes a number that rows with one text share."""
    if "explanations" not in run.manifest["tables"]:
        raise InputError(f"can't calibrate a `{run.manifest['job']}` run; it takes one from `score` or `run`")
    if not run.stats["questions"]:
        raise InputError("can't calibrate: the run holds no scores yet")
    try:
        scores = run.dataset("scores").to_table(columns=["id", "kind", "question", "correct", *SCORES_READ])
        explanations = run.dataset("explanations").to_table(columns=EXPLANATIONS_READ)
    except (OSError, pa.ArrowInvalid) as error:
        raise RunFolderError(f"a file of {run.path} is damaged: {first_line(error)}") from error
    has_label = scores["correct"].is_valid().to_numpy()
    if not has_label.any():
        raise InputError("can't calibrate: no question has a `gold` answer, so nothing says which answers are right")
    owner = np.cumsum(pc.equal(explanations["role"], "original").to_numpy()) - 1
    scores, explanations = scores.filter(has_label), explanations.filter(has_label[owner])
    texts = pc.coalesce(scores["question"], scores["id"]).cast(pa.large_string())
    labelled = scores.select(["id", "kind", "correct"]).append_column("question", pc.index_in(texts, pc.unique(texts)))
    return labelled, features(scores, explanations)


def _write(path: Path, content: dict[str, Any]) -> Path:
    """Replaces nothing but another calibration file, and that in one step."""
    if path.exists():
        try:
            CalibrationFile.read(path)
        except InputError as error:
            raise SettingsError(f"{path} exists and is no calibration file; choose another --output") from error
    draft = path.with_name(f".{path.name}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")
        draft.replace(path)
    except OSError as error:
        raise SettingsError(f"can't write {path}: {error.strerror}") from error
    return path
