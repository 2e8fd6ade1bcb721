"""`compare`: two runs, or the groups of one, in; their paired differences out."""

from collections.abc import Sequence

from holdwater.analysis.statistics.groups import listed
from holdwater.api.options import Flag, public
from holdwater.errors import SettingsError
from holdwater.paths import FilePath
from holdwater.runs.comparing import Comparison, compare_sides, groups_of, side_of
from holdwater.runs.result import Run
from holdwater.runs.scores import named_runs, scored_run

_FLAGS = {"by": Flag(list[str] | None, "COLUMN", "Compare the groups of one run, such as its models. Repeatable.")}


@public({"Comparison": _FLAGS})
def compare(a: Run | FilePath, b: Run | FilePath | None = None, *, by: str | Sequence[str] | None = None) -> Comparison:
    """Gives the difference in accuracy and in each score, paired by question, with an interval and a test.

    It takes two runs, or one run and `by`.
    """
    if (b is None) == (not by):
        raise SettingsError("compare takes two runs, or one run and --by")
    if b is None:
        return compare_sides(groups_of(scored_run(a), listed(by)))
    return compare_sides({name: side_of(run) for name, run in named_runs([scored_run(a), scored_run(b)]).items()})
