"""`calibrate`: a labelled run in, a calibration file out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.calibration.features import EXPLANATIONS_READ, features
from holdwater.analysis.calibration.model import CalibrationFile
from holdwater.api.options import Flag, public
from holdwater.errors import InputError, RunFolderError, SettingsError, first_line, require_count
from holdwater.paths import FilePath, full_path, replacing
from holdwater.runs.calibration import bound_settings
from holdwater.runs.released import contents_of
from holdwater.runs.result import Run
from holdwater.runs.scores import scored_run, scores_of
from holdwater.scoring.schema import KINDS

_FLAGS = {
    "error_rate": Flag(float, "SHARE", "Find the threshold above which at most this share of answers is wrong."),
    "seed": Flag(int, "N", "Seeds the folds and the bootstrap."),
}


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` found. docs/calibration.md describes the tables."""

    validation: pa.Table
    weights: pa.Table
    held_out: pa.Table
    skipped: dict[str, str]
    """Why a kind got no model."""
    path: Path | None


@public({"Calibration": _FLAGS})
def calibrate(
    run: Run | FilePath, output: FilePath | None = None, *, error_rate: float = 0.1, seed: int = 0
) -> Calibration:
    """Fits the probability that an answer is right, from a run whose questions have a `gold`.

    `output` is the file for `calibration=`.
    """
    from holdwater.analysis.calibration.fit import cross_validate, deal_folds, fit, shortfall, validate

    require_count("seed", seed, minimum=0)
    if not isinstance(error_rate, float) or not 0 < error_rate < 1:
        raise SettingsError(f"--error-rate must be a share between 0 and 1, not {error_rate!r}")
    run = scored_run(run)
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
        folds = deal_folds(correct, questions, seed)
        confidence = cross_validate(own, correct, folds)
        models[kind] = fit(own, correct)
        validation[kind] = validate(confidence, own["answer_agreement"], correct, error_rate, seed)
        held_out.append(pa.table({"id": rows["id"], "kind": rows["kind"], "fold": folds, "confidence": confidence}))
    if not models:
        raise InputError("can't calibrate: " + "; ".join(f"of kind {kind}, {why}" for kind, why in skipped.items()))
    file = CalibrationFile(bound_settings(run.manifest["settings"]), run.manifest["models"], models)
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


def _labelled(run: Run) -> tuple[pa.Table, dict[str, np.ndarray]]:
    """The rows that have a label, and their features. `question` becomes a number that rows with one text share."""
    stored = [name for name in scores_of(run) if name != "confidence"]
    if "answer_agreement" not in stored:
        raise InputError("can't calibrate a run without --measure answers, on which every confidence rests")
    evidence = [name for name in EXPLANATIONS_READ if name in contents_of(run.manifest)["columns"]["explanations"]]
    try:
        scores = run.dataset("scores").to_table(columns=["id", "kind", "question", "correct", "answer", *stored])
        explanations = run.dataset("explanations").to_table(columns=evidence)
    except (OSError, pa.ArrowInvalid) as error:
        raise RunFolderError(f"a file of {run.path} is damaged: {first_line(error)}") from error
    has_label = scores["correct"].is_valid().to_numpy()
    if not has_label.any():
        raise InputError("can't calibrate: no question has a `gold` answer, so nothing says which answers are right")
    owner = np.cumsum(pc.equal(explanations["role"], "original").to_numpy()) - 1
    scores, explanations = scores.filter(has_label), explanations.filter(has_label[owner])
    texts = pc.coalesce(scores["question"], scores["id"]).cast(pa.large_string())
    labelled = scores.select(["id", "kind", "correct"]).append_column("question", pc.index_in(texts, pc.unique(texts)))
    return labelled, features(scores, explanations, stored)


def _write(path: Path, content: dict[str, Any]) -> Path:
    """Replaces nothing but another calibration file, and that in one step."""
    if path.exists():
        try:
            CalibrationFile.read(path)
        except InputError as error:
            raise SettingsError(f"{path} exists and is no calibration file; choose another --output") from error
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")
    return path
