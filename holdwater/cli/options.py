"""Every flag's help. Names and defaults come from the settings classes, so a flag and its keyword can't drift apart."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any, NamedTuple

import typer

from holdwater.errors import SettingsError, flag

Command = Callable[..., None]


class Flag(NamedTuple):
    kind: Any
    """`dict` is a repeatable NAME=VALUE."""
    metavar: str | None
    help: str


Output = Annotated[str, typer.Option("--output", "-o", metavar="DIR", help="The run folder. A run in it is continued.")]
Model = Annotated[str, typer.Option(metavar="NAME", help="A Hugging Face model, or a folder.")]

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
        "temperature": Flag(float, "T", "For the samples. The original is greedy."),
        "max_tokens": Flag(int, "N", "The longest reply."),
        "faithfulness": Flag(bool, None, "Early answering for chains, and the counterfactual test for words."),
        "prompt": Flag(dict, "NAME=FILE", "Replace a prompt with a template file. Repeatable."),
        "synonyms": Flag(str | None, "CSV", "Your own word,synonym table for the counterfactual test."),
    },
    "Language model": {
        "engine": Flag(str, "NAME", "auto, vllm or transformers. auto takes vLLM on a GPU."),
        "dtype": Flag(str, "TYPE", "auto, float32, float16 or bfloat16."),
        "thinking": Flag(bool | None, None, "The chat template's switch for thinking."),
        "max_model_len": Flag(int | None, "N", "The window, in tokens."),
        "quantization": Flag(str | None, "METHOD", "vLLM's quantization method."),
        "tensor_parallel_size": Flag(int, "N", "GPUs for each copy of the model, in vLLM."),
        "gpu_memory_utilization": Flag(float, "SHARE", "vLLM's share of the card. The rest is for the NLI model."),
    },
    "Scoring": {
        "entailment": Flag(str, "MODE", "When two steps match: mutual, forward or soft."),
        "top_k": Flag(int, "K", "How many ranked words are compared."),
        "score_text": Flag(str, "reply|thinking", "Which part of a thinking model's output is scored."),
        "max_pairs": Flag(int, "N", "A question with more pairs of steps is marked too_large."),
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
        "shard_size": Flag(int, "N", "Questions or images that are processed and saved together."),
        "overwrite": Flag(bool, None, "Remove the folder's run, and start anew."),
        "models": Flag(str | None, "DIR", "Take models from a folder that `fetch` filled, and use no network."),
        "trust_remote_code": Flag(bool, None, "Run a model repository's own code."),
        "profile": Flag(bool, None, "Show where the time went, and write a trace for Perfetto."),
        "progress": Flag(bool, None, "Show progress."),
    },
}
_NEGATABLE = {"thinking", "progress"}


def with_options(*classes: Any, own: dict[str, dict[str, Flag]] | None = None) -> Callable[[Command], Command]:
    """Gives a command a flag for each field of these settings classes, and passes them as its `**options`.

    `own` has the help, by panel, of flags that only this command has or that mean something else here.
    """
    defaults = {field.name: field.default for each in reversed(classes) for field in fields(each) if field.init}
    if "progress" in defaults:
        defaults["progress"] = True
    flags: dict[str, tuple[str, Flag]] = {}
    for panel, panel_flags in (*(own or {}).items(), *SHARED_FLAGS.items()):
        flags |= {name: (panel, each) for name, each in panel_flags.items() if name in defaults and name not in flags}

    def decorate(command: Command) -> Command:
        def invoke(**given: Any) -> None:
            mappings = {name: _mapping(name, given[name]) for name, (_, each) in flags.items() if each.kind is dict}
            command(**given | mappings)

        declared = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        assert defaults.keys() <= {*flags, *(each.name for each in declared)}, "a setting has no flag"
        parameters = [*declared, *(_parameter(name, *flags[name], defaults[name]) for name in flags)]
        invoke.__dict__["__signature__"] = inspect.Signature(parameters)
        invoke.__name__, invoke.__doc__ = command.__name__, command.__doc__
        invoke.__annotations__ = {each.name: each.annotation for each in parameters}
        return invoke

    return decorate


def _parameter(name: str, panel: str, about: Flag, default: Any) -> inspect.Parameter:
    spelling = f"{flag(name)}/{flag('no_' + name)}" if name in _NEGATABLE else flag(name)
    option = typer.Option(spelling, metavar=about.metavar, help=about.help, rich_help_panel=panel)
    kind = list[str] | None if about.kind is dict else about.kind
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _mapping(name: str, pairs: list[str] | None) -> dict[str, str] | None:
    mapping = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals or key in mapping:
            raise SettingsError(f"{flag(name)} takes NAME=VALUE, with each NAME once, not {pair!r}")
        mapping[key] = value
    return mapping or None
