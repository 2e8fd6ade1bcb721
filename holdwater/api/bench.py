"""`bench`: the Python twin of the command."""

import json
from pathlib import Path
from typing import Any

from holdwater.benchmarking.settings import BenchSettings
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
    if output is not None and (Path(output).is_dir() or not Path(output).absolute().parent.is_dir()):
        raise SettingsError(f"--output {output} must be a file in a folder that exists")
    from holdwater.benchmarking.suite import run_suite

    report = run_suite(source, settings, scoring, judging)
    if output is not None:
        Path(output).write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    return report
