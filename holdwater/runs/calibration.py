"""What binds a calibration file to a later run, and what its gate found there."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from holdwater.analysis.calibration.features import DERIVED, RESTS_ON
from holdwater.analysis.calibration.model import CalibrationFile
from holdwater.analysis.ranking import HAIR
from holdwater.engine.entailment.settings import NliSettings
from holdwater.errors import InputError, SettingsError
from holdwater.options import is_default
from holdwater.paths import FilePath, full_path
from holdwater.runs.job import Job
from holdwater.runs.manifest import differences, setting_differences
from holdwater.runs.released import FORMER_DEFAULTS, upgraded_settings, with_their_nli
from holdwater.runs.result import Run
from holdwater.scoring.measure import GENERATOR, LANGUAGE_MODEL, NLI, Measure
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.settings import ScoringSettings
from holdwater.wording import counted

_UNBOUND = ("precision", "seed", "shard_size", "calibration", "measure", "limits")
_ROLES = {NLI: NLI, LANGUAGE_MODEL: "judge"}  # what a measure needs, and its name in a manifest's `models`
_LEAST_SHIFT = 0.1


def bound_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _UNBOUND}


def as_fitted(path: FilePath, scoring: ScoringSettings, nli: NliSettings) -> tuple[ScoringSettings, NliSettings]:
    """Where a default has changed since the file was fitted, the job takes the one that the file rests on."""
    file = CalibrationFile.read(full_path(path))
    for name, former in FORMER_DEFAULTS.items():
        if upgraded_settings(file.settings).get(name) == former and is_default(name, getattr(scoring, name)):
            scoring = replace(scoring, **{name: former})
    return scoring, with_their_nli(nli, file.models, path)


def open_calibration(
    path: FilePath, job: Job, measures: Sequence[Measure], made_by: dict[str, Any] | None
) -> CalibrationFile:
    """Refuses a file that rests on scores which the job lacks, or makes with other settings or models.

    `made_by` is the manifest of a run whose replies the job scores again. It tells how they were generated.
    """
    file, settings, models = CalibrationFile.read(full_path(path)), job.settings, job.models
    owners = {column.name: each for each in (*MEASURES, *measures) for column in each.columns}
    columns = {DERIVED.get(name, name) for name in (*file.features, "answer_agreement")}
    if file.format_version > 1:
        columns |= {RESTS_ON[name] for name in columns & RESTS_ON.keys()}
    for name in sorted(columns.difference(*job.contents()["columns"].values())):
        if name not in owners:
            raise InputError(f"--calibration {path}: there is no feature {name!r}; if it is yours, add its measure")
        # Version 1 does without what only `run` makes.
        if file.format_version > 1 or GENERATOR not in owners[name].needs:
            raise SettingsError(f"--calibration {path} rests on {name}, so it needs --measure {owners[name].name}")
    if made_by and "model" in file.models:
        settings, models = made_by["settings"] | settings, made_by["models"] | models
    if ("model" in file.models) != ("model" in models):
        cause = (
            "it was fitted on replies from `holdwater run`, and these can't be shown to come from the same model"
            if "model" in file.models
            else "it was fitted on saved replies, which can't be shown to come from this model"
        )
        raise SettingsError(f"--calibration {path} does not fit this run: {cause}")
    used = [owners[name] for name in columns if name in owners]
    idle = _settings_of([*MEASURES, *measures]) - _settings_of(used) - ({"top_k"} if "model" in models else set())
    theirs, ours = (
        {name: value for name, value in each.items() if name not in idle}
        for each in map(bound_settings, (upgraded_settings(file.settings), json.loads(json.dumps(settings))))
    )
    roles = models.keys() & file.models.keys() & {"model", *(_ROLES.get(need) for each in used for need in each.needs)}
    changes = [*setting_differences(theirs, ours)]
    changes += [change for role in roles for change in differences(file.models[role], models[role], role)]
    if changes:
        raise SettingsError(f"--calibration {path} was made with other settings: {'; '.join(dict.fromkeys(changes))}")
    return file


def gate_findings(run: Run) -> Iterator[str]:
    """Sentences for the summary and the report."""
    if (gates := run.manifest.get("gates")) is None or not run.stats["questions"]:
        return
    if not gates:
        yield "The calibration file has no gate, so `accepted` is null. Calibrate again to get one."
    for kind, gate in gates.items():
        own = run.dataset("scores").to_table(columns=["confidence", "accepted"], filter=pc.field("kind") == kind)
        if not len(own):
            continue
        rate, of_kind = f"{100 * gate['error_rate']:g}%", f" of kind {kind}" * (len(gates) > 1)
        if gate["threshold"] is None:
            yield f"No answer{of_kind} is accepted: the calibration found no threshold for an error rate of {rate}."
        else:
            accepted, questions = pc.sum(own["accepted"]).as_py(), counted(len(own), "questions")
            probes = " to ".join(map(str, dict.fromkeys(gate["scope"]["probes"])))
            yield (
                f"Accepted the answers to {accepted:,} of {questions}{of_kind}. "
                f"The calibration (probes: {probes}) allows {rate} of accepted answers to be wrong."
            )
        confidence = own["confidence"].to_numpy()
        yield from _shift(gate, confidence[confidence > 0], of_kind)


def _shift(gate: dict[str, Any], confidence: np.ndarray, of_kind: str) -> Iterator[str]:
    """Kolmogorov and Smirnov's test at 1%, at the labelled confidences' deciles."""
    if not len(confidence):
        return
    shares = [(cut, then, np.mean(confidence >= cut - HAIR)) for cut, then in gate["deciles"]]
    cut, then, now = max(shares, key=lambda each: abs(each[1] - each[2]))
    if abs(now - then) > max(_LEAST_SHIFT, 1.63 * math.sqrt(1 / gate["labels"] + 1 / len(confidence))):
        yield (
            f"The scores{of_kind} have shifted: {now:.0%} of the answers have a confidence of {cut:.2f} or more, "
            f"against {then:.0%} of the labelled ones. The error rate may not hold; calibrate on questions like these."
        )


def _settings_of(measures: Sequence[Measure]) -> set[str]:
    return {name for measure in measures for name in (*measure.options, f"{measure.name} settings")}
