"""What binds a calibration file to a later run."""

import json
from collections.abc import Sequence
from typing import Any

from holdwater.analysis.calibration.features import DERIVED
from holdwater.analysis.calibration.model import CalibrationFile
from holdwater.errors import InputError, SettingsError
from holdwater.paths import FilePath, full_path
from holdwater.runs.job import Job
from holdwater.runs.manifest import differences, setting_differences
from holdwater.scoring.measure import NLI, Measure
from holdwater.scoring.measures import MEASURES

_UNBOUND = ("precision", "seed", "shard_size", "calibration", "measure")


def bound_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _UNBOUND}


def open_calibration(
    path: FilePath, job: Job, measures: Sequence[Measure], made_by: dict[str, Any] | None
) -> CalibrationFile:
    """Refuses a file that rests on scores which the job lacks, or makes with other settings or models.

    `made_by` is the manifest of a run whose replies the job scores again. It tells how they were generated.
    """
    file, settings, models = CalibrationFile.read(full_path(path)), job.settings, job.models
    owners = {column.name: each for each in (*MEASURES, *measures) for column in each.columns}
    columns = {DERIVED.get(name, name) for name in (*file.features, "answer_agreement")}
    for name in sorted(columns.difference(*job.contents()["columns"].values())):
        if name not in owners:
            raise InputError(f"--calibration {path}: there is no feature {name!r}; if it is yours, add its measure")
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
        for each in (file.settings, json.loads(json.dumps(bound_settings(settings))))
    )
    roles = models.keys() & file.models.keys() & {"model", *(NLI for each in used if NLI in each.needs)}
    changes = [*setting_differences(theirs, ours)]
    changes += [change for role in roles for change in differences(file.models[role], models[role], role)]
    if changes:
        raise SettingsError(f"--calibration {path} was made with other settings: {'; '.join(dict.fromkeys(changes))}")
    return file


def _settings_of(measures: Sequence[Measure]) -> set[str]:
    return {name for measure in measures for name in (*measure.options, f"{measure.name} settings")}
