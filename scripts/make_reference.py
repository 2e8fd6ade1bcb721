"""Writes docs/reference.md, and the stub that shows editors each function's keywords, from the declarations."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pyarrow as pa

import holdwater
from holdwater.cli.main import app
from holdwater.errors import flag
from holdwater.options import Option
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.schema import CORE_SCHEMAS

PAGE = """\
<!-- Written by scripts/make_reference.py -->
# Options and columns

## Options

In Python, `--top-k` is `top_k`. A default follows `=`, and … marks an option that can be repeated.
{options}

## Columns

`scores` has a row for each question and kind, in the input's order. `explanations` has one for each reply, each
question's together and its original first. A value that can't be computed is null, never 0 or NaN.
Positions count from 0. A column marked \\* is only in `explanations`, and one marked † is in both tables.

| Column | Type | Meaning |
|---|---|---|
{core}

A measure's columns are there if it was [chosen](measures.md), and are float64 unless marked.
[Calibration](calibration.md) adds `confidence` and `accepted`, and the input's [other columns](input.md) follow.

| Column | Meaning |
|---|---|
{measures}
"""

CORE_MEANINGS = {
    ("id", "kind"): "the question's id, and `cot` or `tokens`",
    ("question", "gold", "answer_type"): "what the [input](input.md) gave",
    ("status",): "[whether it was compared](scores.md#status-and-limits)",
    ("cause",): "why its status is not `ok`",
    ("answer",): "the [final answer](replies.md), normalised",
    ("correct",): "whether that equals the gold; null with no gold",
    ("paraphrases_used", "samples_used"): "how many probes counted",
    ("role",): "`original`, `paraphrased`, `sample` or `weighted`",
    ("position",): "the reply's place within its role",
    ("paraphrase",): "the wording that the reply answers",
    ("text",): "the reply, unless it was given as a list",
    ("finish_reason",): "`stop`, `length`, `prompt_too_long` or `failed`",
    ("steps",): "its steps, or its words by rank",
    ("step_confidences",): "each step's stated confidence, or word's weight",
    ("answer_forced",): "whether it was continued with the answer cue",
    ("verbalized_confidence",): "the confidence that it states",
    ("logprobs",): "each token's log-probability",
}
_MARKS = {("scores",): "", ("explanations",): "\\*", ("scores", "explanations"): "†"}

STUB = """\
# Written by scripts/make_reference.py from the options' declarations, so that editors and mypy see the keywords.
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

{imports}

_Path = str | PathLike[str]

{declarations}
"""


def _option_row(option: Option) -> str:
    default = option.default
    if isinstance(default, tuple):
        default = default[0] if len(default) == 1 else None
    value = "" if default is None or option.kinds == [bool] else f"={default}"
    return f"| `{flag(option.name)}{value}`{'…' * option.repeats} | {option.meaning} |"


def _options() -> Iterator[str]:
    """A table for each panel of the help. Rows that only some of its commands have come last, and name those once."""
    panels: dict[str, dict[str, list[str]]] = {}
    for command in (each.callback.__name__ for each in app.registered_commands):
        for option in getattr(holdwater, command).options.values():
            panels.setdefault(option.panel, {}).setdefault(_option_row(option), []).append(f"`{command}`")
    for panel, rows in panels.items():
        groups: dict[str, list[str]] = {}
        for row, commands in sorted(rows.items(), key=lambda each: -len(each[1])):
            groups.setdefault(", ".join(commands), []).append(row)
        for at, (commands, shared) in enumerate(groups.items()):
            yield f"| | **For {commands}** |" if at else f"\n| {panel} | For {commands} |\n|---|---|"
            yield from shared


def _type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"[{_type(kind.value_type)}]"
    if pa.types.is_struct(kind):
        return f"{{{', '.join(field.name for field in kind)}}}"
    return "float64" if kind == pa.float64() else str(kind)


def _core() -> Iterator[str]:
    fields = {field.name: field for schema in CORE_SCHEMAS.values() for field in schema}
    assert fields.keys() == {name for names in CORE_MEANINGS for name in names}, "a column has no meaning"
    for names, meaning in CORE_MEANINGS.items():
        marks = (_MARKS[tuple(table for table, each in CORE_SCHEMAS.items() if name in each.names)] for name in names)
        listed = ", ".join(f"`{name}`{mark}" for name, mark in zip(names, marks, strict=True))
        yield f"| {listed} | {_type(fields[names[0]].type)} | {meaning} |"


def _measures() -> Iterator[str]:
    for measure in MEASURES:
        yield f"| **{measure.name}** ||"
        for column in measure.columns:
            kind = "" if column.type == pa.float64() else f" {_type(column.type)}"
            yield f"| `{column.name}`{_MARKS[column.tables]}{kind} | {column.meaning} |"


def reference() -> str:
    tables = {"options": _options(), "core": _core(), "measures": _measures()}
    return PAGE.format(**{name: "\n".join(rows) for name, rows in tables.items()})


def _spelled(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _spelled(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(map(_spelled, arguments)))
    if origin is Literal and len(arguments) > 5:
        return "str"
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if isinstance(hint, list):
        return f"[{', '.join(map(_spelled, hint))}]"
    if origin:
        return f"{origin.__name__}[{', '.join(map(_spelled, arguments))}]"
    return "None" if hint in (None, NoneType) else hint.__name__


def _declaration(name: str, function: Any) -> str:
    signature, options = inspect.signature(function), getattr(function, "options", {})
    parameters = []
    for each in signature.parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        hint = each.annotation
        if each.name in options and options[each.name].kinds == [Sequence]:  # one value stands for a list of one
            hint = next(get_args(x)[0] for x in (hint, *get_args(hint)) if get_origin(x) is Sequence) | hint
        typed = each.name if hint is each.empty else f"{each.name}: {_spelled(hint)}"
        parameters.append(typed if each.default is each.empty else f"{typed} = ...")
    line = ", ".join(parameter.replace("str | PathLike[str]", "_Path").replace(" ", "\0") for parameter in parameters)
    line = f"def\0{name}({line})\0->\0{_spelled(signature.return_annotation)}:\0..."
    return textwrap.fill(line, 116, subsequent_indent="    ", break_long_words=False).replace("\0", " ")


def stub() -> str:
    imports, declarations = ["from holdwater import statistics as statistics"], []
    for name in holdwater.__all__:
        public = getattr(holdwater, name)
        if inspect.isfunction(public) and hasattr(public, "options"):
            declarations.append(_declaration(name, public))
        elif hasattr(public.__init__, "options"):
            methods = {
                key: each for key, each in vars(public).items() if re.fullmatch(r"[a-z]\w+|__(init|call)__", key)
            }
            body = "\n".join(_declaration(key, each) for key, each in methods.items())
            declarations.append(f"class {name}:\n{textwrap.indent(body, '    ')}")
        elif name != "statistics":
            imports.append(f"from {public.__module__} import {name} as {name}")
    return STUB.format(imports="\n".join(sorted(imports)), declarations="\n".join(declarations))


WRITTEN = {"docs/reference.md": reference, "holdwater/__init__.pyi": stub}

if __name__ == "__main__":
    for path, make in WRITTEN.items():
        (Path(__file__).parents[1] / path).write_text(make(), encoding="utf-8")
