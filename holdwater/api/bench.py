"""`bench` and `check`: the Python twins of the commands."""

import json
from pathlib import Path
from typing import Any

from holdwater.benchmarking.settings import BenchSettings, CheckSettings
from holdwater.engine.entailment.settings import NliSettings
from holdwater.errors import SettingsError
from holdwater.options import public
from holdwater.paths import FilePath
from holdwater.scoring.settings import ScoringSettings


@public()
def bench(
    source: Any = None,
    output: FilePath | None = None,
    *,
    settings: BenchSettings,
    scoring: ScoringSettings,
    judging: NliSettings,
) -> dict[str, Any]:
    """Measures throughput, and returns the results with the hardware and versions. `output` saves them as JSON.

    `source` is what `score` takes; with none, replies are made up.
    """
    settings.check_with(judging)
    _require_a_place(output)
    from holdwater.benchmarking.suite import run_suite

    return _saved(run_suite(source, settings, scoring, judging), output)


@public()
def check(output: FilePath | None = None, *, settings: CheckSettings) -> dict[str, Any]:
    """Verifies and tunes this machine for an NLI model, and keeps the winners for later jobs.

    Returns what it found, with `passed` false if anything disagreed with plain fp32. `output` saves that as JSON.
    """
    _require_a_place(output)
    from holdwater.benchmarking.check import run_check

    return _saved(run_check(settings), output)


def _require_a_place(output: FilePath | None) -> None:
    if output is not None and (Path(output).is_dir() or not Path(output).absolute().parent.is_dir()):
        raise SettingsError(f"--output {output} must be a file in a folder that exists")


def _saved(report: dict[str, Any], output: FilePath | None) -> dict[str, Any]:
    if output is not None:
        Path(output).write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    return report
