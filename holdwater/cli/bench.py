"""The commands that set a machine up: `fetch`, `check` and `bench`."""

from operator import itemgetter
from typing import Annotated, Any

import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import with_options
from holdwater.errors import ModelError
from holdwater.runs.progress import in_round_units


@with_options(holdwater.fetch)
def fetch(to: Annotated[str, typer.Option(metavar="DIR", help="The folder to fill.")], **options: Any) -> None:
    """Download and export models into a folder, for offline use."""
    for model in holdwater.fetch(to, **options):
        say(f"{model['name']} at {model['revision']}")
    say(f"Copy {to} to the other machine, with its links, and pass it there as --models DIR.")


@with_options(holdwater.bench)
def bench(
    files: Annotated[list[str] | None, typer.Argument(help="Replies, as for `score`. Made up if left out.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="Save as JSON.")] = None,
    **options: Any,
) -> None:
    """Measure throughput, beside peers and our own kernel's rate."""
    report = holdwater.bench(files or None, output, **options)
    _show_hardware(report["hardware"])
    if report["nli"]:
        say(f"NLI model: {report['nli']}")
    rows = [_row(result) for result in report["results"] if not result["skipped"]]
    show_table(["stage", "variant", "median a second", "spread", "memory", "a million", "notes"], rows)
    for result in report["results"]:
        if result["skipped"]:
            say(f"Skipped {result['stage']} {result['variant']}".strip() + f": {result['skipped']}")


@with_options(holdwater.check)
def check(
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The report.")] = "holdwater-check.json",
    **options: Any,
) -> None:
    """Verify this machine's kernels and backends, time them, and keep the winners."""
    report = holdwater.check(output, **options)
    _show_hardware(report["hardware"])
    for name, finding in {"NLI model": report["nli"]["name"], **report["findings"]}.items():
        say(f"{name}: {finding}")
    kernels = report["kernel_faults"]
    say(f"Kernels that agree with plain fp32: {', '.join(name for name in kernels if not kernels[name]) or 'none'}")
    for band, rates in report["attention_tokens_per_second"].items():
        ranked = sorted(rates.items(), key=itemgetter(1), reverse=True)
        timed = ", ".join(f"{name} {rate / 1e6:.0f}" for name, rate in ranked)
        say(f"Attention up to {band} tokens, in millions of tokens a second: {timed}")
    sound = [each for each in report["runtimes"] if not each["fault"]]
    header = ["runtime", "error in log-odds", "tokens a batch", "pairs a second", "of the ceiling", "a million"]
    show_table(header, [_runtime_row(each) for each in sound])
    if sound and report["record"]:
        best = max(sound, key=itemgetter("pairs_per_second"))
        say(f"Jobs here will now use {best['name']}, as kept in {report['record']}.")
        million = in_round_units(best["seconds_per_million"])
        say(f"A million explanations like the paper's take the NLI model {million}.")
    say(f"The whole report is in {output}.")
    if not report["passed"]:
        raise ModelError("; ".join(f"{name} failed: {fault}" for name, fault in report["faults"].items()))


def _show_hardware(hardware: dict[str, Any]) -> None:
    say(f"{hardware['gpu'] or 'No GPU'}; {hardware['cores']} cores of {hardware['cpu']}")


def _runtime_row(result: dict[str, Any]) -> list[object]:
    return [
        result["name"],
        f"{result['largest_error_in_log_odds']:.2g}",
        result["tokens_per_batch"],
        round(result["pairs_per_second"]),
        result["share_of_ceiling"] and f"{result['share_of_ceiling']:.0%}",
        in_round_units(result["seconds_per_million"]),
    ]


def _row(result: dict[str, Any]) -> list[object]:
    rate, spread, details = result["per_second"], result["spread"], result["details"]
    gpu_memory = result["peak_gpu_memory_bytes"]
    return [
        result["stage"],
        result["variant"],
        f"{rate:,.{0 if rate >= 100 else 2}f} {result['unit']}",
        None if spread is None else f"{spread:.0%}",
        f"{result['peak_memory_bytes'] / 1e9:.1f} GB" + (f" + {gpu_memory / 1e9:.1f} GPU" if gpu_memory else ""),
        in_round_units(details["seconds_per_million"]) if "seconds_per_million" in details else None,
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
        "step_auroc": "step AUROC {step_auroc:.3f}",
        "runtime": "{runtime}",
        "largest_error": "largest error {largest_error:.2g}",
    }
    return [wording.format(**details) for name, wording in wordings.items() if details.get(name) is not None]
