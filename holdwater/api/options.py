"""What each keyword means. The docstrings and the commands' flags are both made from this."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple, ParamSpec, TypeVar

from holdwater.errors import SettingsError
from holdwater.scoring.measures import MEASURES

Keywords = ParamSpec("Keywords")
Returned = TypeVar("Returned")
_MEASURE_NAMES = ", ".join(measure.name for measure in MEASURES)


class Flag(NamedTuple):
    kind: Any
    """Its type on the command line. `dict` is a repeatable NAME=VALUE."""
    metavar: str | None
    help: str


class UnknownOptionError(SettingsError, TypeError):
    """Also a TypeError, as an unknown keyword is everywhere in Python."""


SHARED_FLAGS: dict[str, dict[str, Flag]] = {
    "Input": {
        "column": Flag(dict, "NAME=THEIRS", "Read our column NAME from theirs. Repeatable."),
        "per_file": Flag(bool, None, "Put each file's name before its ids."),
        "limit": Flag(int | None, "N", "Take only the first N questions or images."),
        "subset": Flag(int | None, "N", "Take a random N of the questions, drawn by --seed."),
    },
    "Probing": {
        "kind": Flag(list[str], "cot|tokens", "A chain of thought, or ranked words. Repeatable."),
        "weighted": Flag(bool, None, "With --kind tokens, also ask for weighted words."),
        "samples": Flag(int, "N", "Replies drawn at --temperature."),
        "paraphrases": Flag(int, "N", "Replies to paraphrases of the question."),
        "stop_early": Flag(bool, None, "Draw a question's probes in rounds, until its vote is settled."),
        "temperature": Flag(float, "T", "For the samples. The original is greedy."),
        "max_tokens": Flag(int, "N", "The longest reply."),
        "faithfulness": Flag(bool, None, "Early answering for chains, and the counterfactual test for words."),
        "prompt": Flag(dict, "NAME=FILE", "Replace a prompt with a template file. Repeatable."),
        "synonyms": Flag(str | None, "CSV", "Your own word,synonym table for the counterfactual test."),
    },
    "Language model": {
        "engine": Flag(str, "NAME", "auto, vllm, transformers or openai. auto takes vLLM on a GPU."),
        "base_url": Flag(str | None, "URL", "Your server, for --engine openai. A key is read from OPENAI_API_KEY."),
        "dtype": Flag(str, "TYPE", "auto, float32, float16 or bfloat16."),
        "thinking": Flag(bool | None, None, "The chat template's switch for thinking."),
        "max_model_len": Flag(int | None, "N", "The window, in tokens."),
        "quantization": Flag(str | None, "METHOD", "vLLM's quantization method."),
        "tensor_parallel_size": Flag(int, "N", "GPUs for each copy of the model, in vLLM."),
        "gpu_memory_utilization": Flag(float, "SHARE", "vLLM's share of the card. The rest is for the NLI model."),
    },
    "Scoring": {
        "measure": Flag(list[str] | None, "NAME", f"Of {_MEASURE_NAMES}. Repeatable; by default the first five."),
        "entailment": Flag(str, "MODE", "When two steps match: mutual, forward or soft."),
        "top_k": Flag(int, "K", "How many ranked words are compared."),
        "score_text": Flag(str, "reply|thinking", "Which part of a thinking model's output is scored."),
        "max_pairs": Flag(int, "N", "A question with more pairs of steps is marked too_large."),
        "screen": Flag(bool, None, "Ask the NLI model only about steps that look alike: faster, and not exact."),
        "steps": Flag(str, "sentence|paragraph", "How prose is cut into steps."),
        "calibration": Flag(str | None, "FILE", "Add a confidence column, with a file from `calibrate`."),
        "nli": Flag(str, "NAME", "The NLI model, or its folder."),
    },
    "Hardware": {
        "device": Flag(str, "NAME", "auto, cpu, cuda or cuda:N."),
        "backend": Flag(str, "auto|onnx|torch", "What runs the model that scores."),
        "precision": Flag(str, "TYPE", "auto, fp32, fp16, bf16 or int8."),
        "workers": Flag(int | None, "N", "Ray actors, one for each GPU or tensor-parallel group."),
        "ray_address": Flag(str | None, "HOST:PORT", "A Ray cluster to use, in place of a local one."),
        "part": Flag(str | None, "I/N", "Do part I of N, counted from 0. The parts share one folder."),
    },
    "Run": {
        "seed": Flag(int, "N", "Seeds sampling and --subset."),
        "shard_size": Flag(int, "N", "The most questions or images that are processed and saved together."),
        "dry_run": Flag(bool, None, "Print what the job would cost. It loads no model, and writes nothing."),
        "overwrite": Flag(bool, None, "Remove the folder's run, and start anew."),
        "models": Flag(str | None, "DIR", "Take models from a folder that `fetch` filled, and use no network."),
        "trust_remote_code": Flag(bool, None, "Run a model repository's own code."),
        "profile": Flag(bool, None, "Show where the time went, and write a trace for Perfetto."),
        "progress": Flag(bool, None, "Show progress."),
    },
}


def public(
    own: Mapping[str, Mapping[str, Flag]] | None = None,
) -> Callable[[Callable[Keywords, Returned]], Callable[Keywords, Returned]]:
    """Documents a function's keywords, and names the nearest one when a caller misspells it.

    `own` has, by panel of the help, those that only this function has or that mean something else here.
    """

    def decorate(function: Callable[Keywords, Returned]) -> Callable[Keywords, Returned]:
        known = inspect.signature(function).parameters
        keywords = {name for name, each in known.items() if each.kind == each.KEYWORD_ONLY}
        flags: dict[str, tuple[str, Flag]] = {}
        for panel, about in (*(own or {}).items(), *SHARED_FLAGS.items()):
            flags |= {name: (panel, each) for name, each in about.items() if name in keywords - flags.keys()}
        assert flags.keys() == keywords, "a keyword has no help"

        @functools.wraps(function)
        def checked(*arguments: Keywords.args, **given: Keywords.kwargs) -> Returned:
            for name in given.keys() - known.keys():
                similar = "".join(f"; did you mean {each!r}?" for each in difflib.get_close_matches(name, known, n=1))
                raise UnknownOptionError(f"unknown option {name!r}{similar}")
            return function(*arguments, **given)

        lines = "".join(f"\n    {name}: {each.help}" for name, (_, each) in flags.items())
        checked.__doc__, vars(checked)["flags"] = f"{inspect.getdoc(function)}\n\nKeyword Args:{lines}", flags
        return checked

    return decorate


def gather(settings: Callable[..., Returned], given: Mapping[str, Any], **more: Any) -> Returned:
    """Builds a settings class from those of a function's arguments that it has fields for."""
    names = (field.name for field in fields(settings) if field.init)  # type: ignore[arg-type]
    return settings(**{name: given[name] for name in names if name in given} | more)
