"""What every job prints when it ends."""

from typing import Any

from holdwater.cli.console import say, show_table
from holdwater.errors import InputError, ModelError
from holdwater.runs.counts import NOTES, findings, in_words, left_out
from holdwater.runs.result import Run
from holdwater.wording import counted

_REJECTS_SHOWN = 3
_SAVINGS = {
    "saved_identical": "identical steps",
    "saved_repeated": "a pair that was already asked",
    "saved_unrelated": "too few keywords in common",
    "saved_matched": "row and column already matched",
    "saved_reverse": "the other direction said no",
    "saved_screened": "unlike steps, by --screen",
}


def show_ending(run: Run) -> None:
    if formats := run.manifest.get("formats"):
        say(f"Read as {' and '.join(formats)}.")
    for finding in findings(run):
        say(finding)
    for count, meaning in in_words(run.stats, left_out(run.manifest) | NOTES):
        say(counted(count, meaning, 9))
    if run.stats["rejects"]:
        say(counted(run.stats["rejects"], "input rows rejected; see rejects/", 9))
        for reject in run.dataset("rejects").head(_REJECTS_SHOWN).to_pylist():
            say(f"{'':11}{reject['place']}: {reject['cause']}")
    if run.profile:
        _show_profile(run.profile)
        say(f"Open the trace in {run.path}/profile at ui.perfetto.dev.")
    seconds = run.stats["seconds"]
    ran = "".join(f"; {model}: {' and '.join(used)}" for model, used in run.stats["runtimes"].items())
    say(f"Work took {sum(seconds.values()):,.1f} s, {seconds.get('load', 0):,.1f} s of it loading{ran}.")
    if run.stats["rows"] < run.manifest["rows"]:
        say(f"So far {run.stats['rows']:,} of {run.manifest['rows']:,} rows are done; the rest are other parts' work.")
    say(f"Results: {run.path}")
    if run.stats["explanations"] and run.stats["explanations"] == run.stats.get("explanations_failed"):
        raise ModelError(f"every request failed; the causes are in {run.path}/explanations")
    if run.stats["rejects"] and run.stats["rejects"] == run.manifest["rows"]:  # a script must not take this for success
        raise InputError(f"every input row was rejected; the causes are in {run.path}/rejects")


def _show_profile(profile: dict[str, Any]) -> None:
    rows: list[list[object]] = [
        [name, stage["seconds"], stage["per_second"] and f"{stage['per_second']:,.1f} {stage['unit']}/s"]
        for name, stage in profile["stages"].items()
    ]
    show_table(["stage", "seconds", "throughput"], rows, f"Profile: {profile['wall_seconds']:,.1f} s on the clock")
    for name, meaning in (
        ("model_waited", "The model waited {:.1%} of the time."),
        ("padding_waste", "Padding was {:.1%} of its tokens."),
    ):
        if profile[name] is not None:
            say(meaning.format(profile[name]))
    pairs = profile["pairs"]
    if pairs["every_cell_pairs"]:
        saved: list[list[object]] = [[f"saved: {rule}", pairs[name]] for name, rule in _SAVINGS.items()]
        show_table(
            ["NLI pairs", ""], [["every cell", pairs["every_cell_pairs"]], *saved, ["asked", pairs["nli_pairs"]]]
        )
