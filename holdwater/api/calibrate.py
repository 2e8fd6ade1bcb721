"""`calibrate`: a labelled run in, a calibration file out."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from annotated_types import Interval

from holdwater.analysis.calibration.features import EXPLANATIONS_READ, RESTS_ON, WRITER, Evidence, gather
from holdwater.analysis.calibration.model import FORMAT_VERSION, Calibrated, CalibrationFile
from holdwater.analysis.columns import score_columns
from holdwater.errors import InputError, RunFolderError, SettingsError, first_line
from holdwater.options import Seeded, option, public
from holdwater.paths import FilePath, full_path, replacing, require_outside_runs
from holdwater.runs.calibration import bound_settings
from holdwater.runs.result import Run
from holdwater.runs.scores import scored_run, scores_of
from holdwater.scoring.schema import KINDS

_ASKED = ("question", "conversation", "context")


@dataclass(frozen=True)
class FitSettings(Seeded):
    panel = "Calibration"
    error_rate: Annotated[float, Interval(gt=0, lt=1)] = option(
        0.1, "Accept answers so that at most this share of them is wrong.", "SHARE"
    )


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` found. docs/calibration.md describes the tables."""

    validation: pa.Table
    weights: pa.Table
    held_out: pa.Table
    skipped: dict[str, str]
    """Why a kind got no model."""
    path: Path | None


@public()
def calibrate(run: Run | FilePath, output: FilePath | None = None, *, settings: FitSettings) -> Calibration:
    """Fits the probability that an answer is right, and a gate on it, from a run whose questions have a `gold`.

    `output` is the file for `calibration=`.
    """
    from holdwater.analysis.calibration.fit import calibrate_kind, shortfall

    run = scored_run(run)
    labelled, evidence = _labelled(run)
    models: dict[str, Calibrated] = {}
    skipped: dict[str, str] = {}
    held_out = []
    for kind in KINDS:
        is_kind = pc.equal(labelled["kind"], kind).to_numpy()
        usable = is_kind & evidence.answered & ~np.isnan(evidence.found["answer_agreement"])
        rows = labelled.filter(usable)
        correct, questions = rows["correct"].to_numpy(), rows["question"].to_numpy()
        if cause := shortfall(correct, questions):
            skipped |= {kind: cause} if is_kind.any() else {}
            continue
        fitted = calibrate_kind(evidence.take(usable), correct, questions, settings.error_rate, settings.seed)
        models[kind], folds, confidence = fitted
        held_out.append(pa.table({"id": rows["id"], "kind": rows["kind"], "fold": folds, "confidence": confidence}))
    if not models:
        raise InputError("can't calibrate: " + "; ".join(f"of kind {kind}, {why}" for kind, why in skipped.items()))
    file = CalibrationFile(FORMAT_VERSION, bound_settings(run.manifest["settings"]), run.manifest["models"], models)
    weights = [
        {"kind": kind, "feature": name, **asdict(term)}
        for kind in models
        for name, term in models[kind].features.items()
    ]
    return Calibration(
        validation=pa.Table.from_pylist([{"kind": kind, **model.validation} for kind, model in models.items()]),
        weights=pa.Table.from_pylist(weights),
        held_out=pa.concat_tables(held_out),
        skipped=skipped,
        path=None if output is None else _write(full_path(output), file),
    )


def _labelled(run: Run) -> tuple[pa.Table, Evidence]:
    """The rows that have a label, and their evidence. `question` becomes a number that rows asking the same share."""
    ours = run.manifest["columns"]
    of_replies = [name for name in score_columns(run.dataset("explanations").schema) if name in ours["explanations"]]
    stored = [name for name in dict.fromkeys([*scores_of(run), *of_replies]) if name != "confidence"]
    stored = [name for name in stored if RESTS_ON.get(name, name) in stored]
    if "answer_agreement" not in stored:
        raise InputError("can't calibrate a run without --measure answers, on which every confidence rests")
    wanted = {
        "scores": ["id", "kind", *_ASKED, "correct", "answer", *scores_of(run)],
        "explanations": [*(name for name in EXPLANATIONS_READ if name in ours["explanations"]), *of_replies],
    }
    try:
        scores, explanations = (
            dataset.to_table(columns=[name for name in (*names, WRITER) if name in dataset.schema.names])
            for dataset, names in zip(map(run.dataset, wanted), wanted.values(), strict=True)
        )
    except (OSError, pa.ArrowInvalid) as error:
        raise RunFolderError(f"a file of {run.path} is damaged: {first_line(error)}") from error
    has_label = scores["correct"].is_valid().to_numpy()
    if not has_label.any():
        raise InputError("can't calibrate: no question has a `gold` answer, so nothing says which answers are right")
    owner = np.cumsum(pc.equal(explanations["role"], "original").to_numpy()) - 1
    scores, explanations = scores.filter(has_label), explanations.filter(has_label[owner])
    rows = scores.select([name for name in ("id", *_ASKED) if name in scores.column_names]).to_pylist()
    asked = pa.array([repr(row | {"id": None}) if row["question"] else row["id"] for row in rows], pa.large_string())
    labelled = scores.select(["id", "kind", "correct"]).append_column("question", asked.dictionary_encode().indices)
    evidence = gather(scores, explanations, stored)
    if run.manifest["job"] == "run" and not any(evidence.writers):
        evidence.writers[:] = run.manifest["models"]["model"]["name"]
    return labelled, evidence


def _write(path: Path, file: CalibrationFile) -> Path:
    """Replaces nothing but another calibration file, and that in one step."""
    if path.exists():
        try:
            CalibrationFile.read(path)
        except InputError as error:
            raise SettingsError(f"{path} exists and is no calibration file; choose another --output") from error
    require_outside_runs(path)
    with replacing(path) as draft:
        draft.write_text(json.dumps(asdict(file), indent=2, allow_nan=False) + "\n")
    return path
