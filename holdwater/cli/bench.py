"""The `bench` command."""

from typing import Annotated, Any

import typer

import holdwater
from holdwater.bench.api import BENCH_SETTINGS
from holdwater.bench.settings import STAGES
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Flag, with_options

_FLAGS = {
    "Benchmark": {
        "synthetic": Flag(bool, None, "Random weights in the real architectures. Needs no download."),
        "peers": Flag(bool, None, "Also time the usual ways to get the same results."),
        "stage": Flag(list[str], "NAME", f"Time only this. Repeatable: {', '.join(STAGES)}."),
        "repeats": Flag(int, "N", "Timed runs after the warm-up."),
        "limit": Flag(int | None, "N", "Questions or images that go through a model. 10 on a CPU; more on a GPU."),
        "pairs": Flag(int | None, "N", "Pairs for each NLI runtime. 256 on a CPU, 32,768 on a GPU."),
        "model": Flag(str | None, "NAME", "The language model for the generate stage."),
        "images": Flag(str | None, "DIR", "Images for the scenes stage. Made up if left out."),
        "masks": Flag(str | None, "DIR", "Their label maps."),
        "classes": Flag(str | None, "CSV", "The label maps' classes."),
        "classifier": Flag(str | None, "NAME", "For the scenes stage. A random ResNet-50 if left out."),
    }
}


@with_options(*BENCH_SETTINGS, own=_FLAGS)
def bench(
    files: Annotated[list[str] | None, typer.Argument(help="Replies, as for `score`. Made up if left out.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="Save as JSON.")] = None,
    **options: Any,
) -> None:
    """Measure throughput, beside peers and the hardware's ceiling."""
    report = holdwater.bench(files or None, output, **options)
    hardware = report["hardware"]
    say(f"{hardware['gpu'] or 'No GPU'}; {hardware['cores']} cores of {hardware['cpu']}")
    if report["nli"]:
        say(f"NLI model: {report['nli']}")
    rows = [_row(result) for result in report["results"] if not result["skipped"]]
    show_table(["stage", "variant", "median a second", "spread", "memory", "a million", "notes"], rows)
    for result in report["results"]:
        if result["skipped"]:
            say(f"Skipped {result['stage']} {result['variant']}".strip() + f": {result['skipped']}")


def _row(result: dict[str, Any]) -> list[object]:
    rate, spread, details = result["per_second"], result["spread"], result["details"]
    gpu_memory = result["peak_gpu_memory_bytes"]
    return [
        result["stage"],
        result["variant"],
        f"{rate:,.{0 if rate >= 100 else 2}f} {result['unit']}",
        None if spread is None else f"{spread:.0%}",
        f"{result['peak_memory_bytes'] / 1e9:.1f} GB" + (f" + {gpu_memory / 1e9:.1f} GPU" if gpu_memory else ""),
        _duration(details["seconds_per_million"]) if "seconds_per_million" in details else None,
        "; ".join(_notes(details)),
    ]


def _notes(details: dict[str, Any]) -> list[str]:
    wordings = {
        "share_of_ceiling": "{share_of_ceiling:.0%} of ceiling",
        "ours_is_faster_by": "ours is {ours_is_faster_by:.1f}x",
        "times_the_plain_loop": "{times_the_plain_loop:.1f}x the plain loop",
        "decisions_unlike_fp32": "{decisions_unlike_fp32} of {pairs:,} decisions unlike fp32's",
        "largest_difference": "differs from ours by {largest_difference:.2g} at most",
        "runtime": "{runtime}",
        "largest_error": "largest error {largest_error:.2g}",
    }
    return [wording.format(**details) for name, wording in wordings.items() if details.get(name) is not None]


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
