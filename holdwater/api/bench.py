"""`bench`: the Python twin of the command."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from holdwater.api.options import Flag, gather, public
from holdwater.benchmarking.settings import STAGES, BenchSettings
from holdwater.engine.entailment.settings import DEFAULT_NLI, NliSettings
from holdwater.errors import SettingsError
from holdwater.paths import FilePath
from holdwater.scoring.settings import ScoringSettings

_FLAGS = {
    "Benchmark": {
        "synthetic": Flag(bool, None, "Random weights in the real architectures. Needs no download."),
        "peers": Flag(bool, None, "Also time the usual ways to get the same results."),
        "stage": Flag(list[str], "NAME", f"Time only this. Repeatable: {', '.join(STAGES)}."),
        "repeats": Flag(int, "N", "Timed runs after the warm-up."),
        "limit": Flag(int | None, "N", "Questions or images that go through a model. 10 on a CPU; more on a GPU."),
        "pairs": Flag(int | None, "N", "Pairs for each NLI runtime. 256 on a CPU, 32,768 on a GPU."),
        "device_rate": Flag(int, "N", "Pairs a second that the simulated stage's device answers."),
        "model": Flag(str | None, "NAME", "The language model for the generate stage."),
        "images": Flag(str | None, "DIR", "Images for the scenes stage. Made up if left out."),
        "masks": Flag(str | None, "DIR", "Their label maps."),
        "classes": Flag(str | None, "CSV", "The label maps' classes."),
        "classifier": Flag(str | None, "NAME", "For the scenes stage. A random ResNet-50 if left out."),
    }
}


@public(_FLAGS)
def bench(
    source: Any = None,
    output: FilePath | None = None,
    *,
    synthetic: bool = False,
    peers: bool = False,
    stage: str | Sequence[str] = STAGES,
    repeats: int = 3,
    limit: int | None = None,
    pairs: int | None = None,
    model: FilePath | None = None,
    images: FilePath | None = None,
    masks: FilePath | None = None,
    classes: FilePath | None = None,
    classifier: FilePath | None = None,
    models: FilePath | None = None,
    progress: bool = False,
    entailment: str = "mutual",
    top_k: int = 3,
    score_text: str = "reply",
    max_pairs: int = 20_000,
    screen: bool = False,
    steps: str = "sentence",
    nli: FilePath = DEFAULT_NLI,
    backend: str = "auto",
    precision: str = "auto",
    device: str = "auto",
    trust_remote_code: bool = False,
    device_rate: int = 20_000,
) -> dict[str, Any]:
    """Measures throughput, and returns the results with the hardware and versions. `output` saves them as JSON.

    `source` is what `score` takes; with none, replies are made up.
    """
    given = dict(locals())
    settings, scoring, judging = (
        gather(BenchSettings, given),
        gather(ScoringSettings, given),
        gather(NliSettings, given),
    )
    settings.check_with(judging)
    if output is not None and (Path(output).is_dir() or not Path(output).absolute().parent.is_dir()):
        raise SettingsError(f"--output {output} must be a file in a folder that exists")
    from holdwater.benchmarking.suite import run_suite

    report = run_suite(source, settings, scoring, judging)
    if output is not None:
        Path(output).write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    return report
