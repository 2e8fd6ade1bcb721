"""The options that `score` and `run` share, and the measures and models that they come to."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from holdwater.api.options import gather
from holdwater.engine.entailment.plan import plan_nli
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.errors import SettingsError, require_switch
from holdwater.paths import FilePath
from holdwater.runs.folder import RunFolder
from holdwater.runs.jobs.score import ScoringPlan
from holdwater.runs.released import contents_of
from holdwater.runs.settings import RunSettings
from holdwater.scoring.measure import NLI
from holdwater.scoring.measures.agreement import Agreement
from holdwater.scoring.measures.faithfulness import Faithfulness
from holdwater.scoring.nli import SharedNli
from holdwater.scoring.pipeline import Pipeline
from holdwater.scoring.selection import choose_measures
from holdwater.scoring.settings import ScoringSettings


class ScoringOptions:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self.scoring, self.nli = gather(ScoringSettings, given), gather(NliSettings, given)
        self.running = gather(RunSettings, given)
        self.store = ModelStore.for_job(self.running.models)
        self.column, self.per_file, self.calibration = given["column"], given["per_file"], given["calibration"]
        if not isinstance(self.calibration, str | os.PathLike | None):
            raise SettingsError(f"--calibration must be a file's path, not a {type(self.calibration).__name__}")
        require_switch("faithfulness", given.get("faithfulness", False))
        self._measure, self._also = given["measure"], ["faithfulness"] if given.get("faithfulness") else []
        self.measures = choose_measures(self._measure, self._also)

    @cached_property
    def _model(self) -> SharedNli:
        return SharedNli(plan_nli(self.nli, self.store))

    def plan(self, output: FilePath | None, compares_chains: bool) -> ScoringPlan:
        """A folder that is continued keeps the measures and columns that it began with, whatever has been added."""
        begun = None if output is None or self.running.overwrite else begun_contents(RunFolder(output))
        measures = choose_measures(self._measure, self._also, begun and begun["measures"])
        pipeline = Pipeline(measures, self.scoring)
        # Agreement asks the model only about chains, so ranked words alone need none.
        asking = [each for each in pipeline.needing(NLI) if compares_chains or not isinstance(each, Agreement)]
        named = None if self._measure is None else sorted(measure.name for measure in measures)
        return ScoringPlan(
            pipeline,
            self._model if asking and not self.running.dry_run else None,
            pipeline.binding(self.nli.precision) | {"measure": named},
            # Programs that name no measure have always found these columns, null or not.
            unmeasured=() if named else Faithfulness.columns,
            begun_with=begun and begun["columns"],
        )


def begun_contents(folder: RunFolder) -> dict[str, Any] | None:
    return contents_of(folder.manifest()) if _has_work(folder) else None


def continues_first_release(output: FilePath | None, running: RunSettings) -> bool:
    """Such a run must read its input as it began to. Only that release's manifests lack `formats`."""
    if output is None or running.overwrite:
        return False
    folder = RunFolder(output)
    return _has_work(folder) and "formats" not in folder.manifest()


def _has_work(folder: RunFolder) -> bool:
    return folder.has_manifest() and bool(any(folder.path.glob("shards/*.json")) or folder.kept_bounds())
