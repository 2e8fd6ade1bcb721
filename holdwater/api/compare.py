"""`compare`: two runs, or the groups of one, in; their paired differences out."""

from collections.abc import Sequence
from dataclasses import dataclass

from holdwater.analysis.columns import listed
from holdwater.errors import SettingsError
from holdwater.options import Settings, option, public
from holdwater.paths import FilePath
from holdwater.runs.comparing import Comparison, compare_sides, groups_of, side_of
from holdwater.runs.result import Run
from holdwater.runs.scores import named_runs, scored_run


@dataclass(frozen=True)
class CompareSettings(Settings):
    panel = "Comparison"
    by: Sequence[str] | None = option(None, "Compare the groups of one run, such as its models.", "COLUMN")


@public()
def compare(a: Run | FilePath, b: Run | FilePath | None = None, *, settings: CompareSettings) -> Comparison:
    """Gives the difference in accuracy and in each score, paired by question, with an interval and a test.

    It takes two runs, or one run and `by`.
    """
    if (b is None) == (not settings.by):
        raise SettingsError("compare takes two runs, or one run and --by")
    if b is None:
        return compare_sides(groups_of(scored_run(a), listed(settings.by)))
    return compare_sides({name: side_of(run) for name, run in named_runs([scored_run(a), scored_run(b)]).items()})
