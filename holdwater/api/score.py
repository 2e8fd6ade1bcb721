"""`score` and `Scorer`: saved explanations in, scores out."""

from collections.abc import Mapping
from typing import Any

from holdwater.api.options import public
from holdwater.api.scoring import ScoringOptions, continues_first_release
from holdwater.engine.entailment.settings import DEFAULT_NLI, NliModel
from holdwater.errors import SettingsError
from holdwater.inputs import open_replies
from holdwater.paths import FilePath
from holdwater.runs.dry_run import CountReplies, count_only
from holdwater.runs.execute import execute
from holdwater.runs.jobs.score import ScoreJob, kept_apart
from holdwater.runs.result import Run
from holdwater.runs.stored_replies import open_stored_replies, require_apart, stored_run
from holdwater.scoring.measure import GENERATOR
from holdwater.scoring.selection import Chosen


class Scorer:
    """`score`, with the NLI model kept loaded from one call to the next."""

    @public()
    def __init__(
        self,
        *,
        measure: Chosen = None,
        entailment: str = "mutual",
        top_k: int = 3,
        score_text: str = "reply",
        max_pairs: int = 20_000,
        screen: bool = False,
        steps: str = "sentence",
        nli: NliModel = DEFAULT_NLI,
        backend: str = "auto",
        precision: str = "auto",
        device: str = "auto",
        trust_remote_code: bool = False,
        calibration: FilePath | None = None,
        column: Mapping[str, str] | None = None,
        per_file: bool = False,
        limit: int | None = None,
        shard_size: int = 256,
        seed: int = 0,
        workers: int | None = None,
        ray_address: str | None = None,
        part: str | None = None,
        overwrite: bool = False,
        models: FilePath | None = None,
        profile: bool = False,
        progress: bool = False,
        dry_run: bool = False,
    ) -> None:
        """Checks the options. The model is loaded when a pair first needs it."""
        self._options = ScoringOptions(locals())

    def score(self, source: Any, output: FilePath | None = None) -> Run:
        """Takes what `holdwater.score` takes."""
        return _score(source, output, self._options)


@public()
def score(
    source: Any,
    output: FilePath | None = None,
    *,
    measure: Chosen = None,
    entailment: str = "mutual",
    top_k: int = 3,
    score_text: str = "reply",
    max_pairs: int = 20_000,
    screen: bool = False,
    steps: str = "sentence",
    nli: NliModel = DEFAULT_NLI,
    backend: str = "auto",
    precision: str = "auto",
    device: str = "auto",
    trust_remote_code: bool = False,
    calibration: FilePath | None = None,
    column: Mapping[str, str] | None = None,
    per_file: bool = False,
    limit: int | None = None,
    shard_size: int = 256,
    seed: int = 0,
    workers: int | None = None,
    ray_address: str | None = None,
    part: str | None = None,
    overwrite: bool = False,
    models: FilePath | None = None,
    profile: bool = False,
    progress: bool = False,
    dry_run: bool = False,
) -> Run:
    """Scores saved explanations.

    `source` is a file, folder or glob, a list of those, a run or its folder, a list of dicts, or a table such as a
    DataFrame. With no `output` folder the result stays in memory. `measure` may hold your own `Measure`.
    """
    return _score(source, output, ScoringOptions(locals()))


def _score(source: Any, output: FilePath | None, options: ScoringOptions) -> Run:
    require_apart(source, output)
    stored = stored_run(source)
    if stored is None:
        as_released = continues_first_release(output, options.running)
        opened = open_replies(
            source, column=options.column, per_file=options.per_file, output=output, as_released=as_released
        )
    elif options.column or options.per_file:
        raise SettingsError("--column and --per-file have no effect on a run")
    else:
        opened = open_stored_replies(stored, options.scoring)
    with opened as rows:
        plan = options.plan(output, rows.compares_chains)
        inherited = {field.name for field in rows.schema if field.metadata}
        for measure in plan.pipeline.needing(GENERATOR):
            if not inherited.issuperset(column.name for column in measure.columns):
                raise SettingsError(f"--measure {measure.name} asks the model again, so it needs `holdwater run`")
        if options.running.dry_run:
            return count_only(CountReplies(plan.pipeline), rows, options.running)
        rows = kept_apart(rows, plan)
        job = ScoreJob(rows.schema, plan)
        if options.calibration is not None:
            job.calibrate(options.calibration, stored.manifest if stored else None)
        return execute(job, rows, output, options.running, options.nli.device)
