"""How each run was made, what it left out and why, and how fast it went."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from holdwater.reporting.parts import PageTable, Section, of_rows, of_runs
from holdwater.runs.counts import in_words, left_out
from holdwater.runs.result import Run
from holdwater.wording import clipped

_REJECTS_SHOWN = 20
_UNITS = ("questions", "explanations", "nli_pairs", "generated_tokens", "images", "views", "dialogues", "answers")


def provenance(runs: dict[str, Run], remarks: list[str]) -> Section:
    def table(name: str, title: str, rows: Any, **columns: pa.DataType) -> PageTable:
        return of_runs(name, title, {run_name: of_rows(rows(run), columns) for run_name, run in runs.items()})

    text, count, real = pa.string(), pa.int64(), pa.float64()
    stages = table("stages", "Seconds in each stage", lambda it: it.stats["seconds"].items(), stage=text, seconds=real)
    tables = [
        table("left-out", "Left out, and why", _left_out, count=count, what=text),
        table("rejects", f"Rejected rows, the first {_REJECTS_SHOWN}", _rejects, place=text, cause=text),
        table("throughput", "Throughput", _throughput, what=text, count=count, per_second=real),
        stages._replace(folded=True),
    ]
    about = [
        *remarks,
        "Throughput is per second of work, summed over all processes and without loading the models, so a run with "
        "several workers went faster on the clock.",
    ]
    if not len(tables[0].rows):
        about.insert(0, "Nothing was left out.")
    return Section("made", "How the run was made", about, tables=[_settings(runs), *(t for t in tables if len(t.rows))])


def _left_out(run: Run) -> Iterator[tuple[int, str]]:
    if not run.stats["complete"]:
        yield run.manifest["rows"] - run.stats["rows"], "input rows that the run has not reached yet"
    if beyond := run.manifest["input"]["rows"] - run.manifest["rows"]:
        yield beyond, "input rows beyond --limit"
    yield from in_words(run.stats, {"rejects": "input rows that could not be read"} | left_out(run.manifest))


def _rejects(run: Run) -> Iterator[tuple[str, str]]:
    if run.stats["rejects"]:
        for row in run.dataset("rejects").head(_REJECTS_SHOWN).to_pylist():
            yield row["place"], row["cause"]


def _throughput(run: Run) -> Iterator[tuple[str, int, float | None]]:
    seconds = sum(value for stage, value in run.stats["seconds"].items() if stage != "load")
    for unit in [unit for unit in _UNITS if run.stats.get(unit)] or ["rows"]:
        count = run.stats[unit]
        yield unit.replace("nli", "NLI").replace("_", " "), count, count / seconds if seconds else None


def _settings(runs: dict[str, Run]) -> PageTable:
    """A column for each run. Settings that differ between them come first."""
    made = {name: dict(_flat(_description(run))) for name, run in runs.items()}
    names = list(dict.fromkeys(setting for own in made.values() for setting in own))
    names.sort(key=lambda setting: setting == "created" or len({own.get(setting) for own in made.values()}) == 1)
    headings = ["setting", *(["value"] if len(runs) == 1 else [f"run {name}" for name in runs])]
    rows = pa.table([names, *([own.get(setting) for setting in names] for own in made.values())], headings)
    return PageTable("settings", "Models, settings and versions", rows, tuple(headings), folded=len(names) > 20)


def _description(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    models = {
        role: "@".join(filter(None, (model["name"], model["revision"]))) for role, model in manifest["models"].items()
    }
    ran = {f"{role} ran as": " and ".join(used) for role, used in run.stats["runtimes"].items()}
    settings = {name: value for name, value in manifest["settings"].items() if name not in (*models, "wording")}
    versions = ", ".join(f"{name} {version}" for name, version in manifest["versions"].items())
    job = {"command": manifest["job"], "created": manifest["created"]}
    return job | models | ran | {"measures": manifest.get("measures")} | settings | {"versions": versions}


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}: ")
        elif value is not None:
            yield prefix + name, clipped(", ".join(map(str, value)) if isinstance(value, list) else str(value), 2000)
