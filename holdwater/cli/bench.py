"""The `bench` command."""

from operator import itemgetter
from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import with_options


@with_options(holdwater.bench)
def bench(
    files: Annotated[list[str] | None, typer.Argument(help="Replies, as for `score`. Made up if left out.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="Save as JSON.")] = None,
    **options: Any,
) -> None:
    """Measure throughput, beside peers and our own kernel's rate."""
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
    if verdict := _faster_backend(report["results"]):
        say(verdict)


def _faster_backend(results: list[dict[str, Any]]) -> str | None:
    """In the precision that both were timed in."""
    timed = {each["variant"]: each for each in results if each["stage"] == "nli" and not each["skipped"]}
    for precision in ("fp16", "fp32"):
        if all(f"{backend} {precision}" in timed for backend in ("onnx", "torch")):
            slow, fast = sorted((timed[f"onnx {precision}"], timed[f"torch {precision}"]), key=itemgetter("per_second"))
            ratio, backend = fast["per_second"] / slow["per_second"], fast["variant"].split()[0]
            return f"For the NLI model in {precision}, --backend {backend} is the faster here, by {ratio:.2f}x."
    return None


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
        "share_of_ceiling": "{share_of_ceiling:.0%} of our kernel's rate",
        "ours_is_faster_by": "ours is {ours_is_faster_by:.1f}x",
        "times_the_exact_path": "{times_the_exact_path:.1f}x the exact path",
        "mean_difference_from_ours": "scores differ by {mean_difference_from_ours:.3f} on average",
        "times_the_plain_loop": "{times_the_plain_loop:.1f}x the plain loop",
        "decisions_unlike_fp32": "{decisions_unlike_fp32} of {pairs:,} decisions unlike fp32's",
        "largest_difference": "differs from ours by {largest_difference:.2g} at most",
        "device_idle": "the device was idle {device_idle:.1%} of the time",
        "runtime": "{runtime}",
        "largest_error": "largest error {largest_error:.2g}",
    }
    return [wording.format(**details) for name, wording in wordings.items() if details.get(name) is not None]


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
