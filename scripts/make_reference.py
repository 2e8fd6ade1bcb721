"""Writes docs/reference.md from the commands, the schemas and the measures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import typer

from holdwater.api.options import SHARED_FLAGS
from holdwater.cli.main import app
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.schema import CORE_SCHEMAS

PAGE = """\
<!-- Written by scripts/make_reference.py -->
# Options and columns

## Options

`holdwater COMMAND --help` explains each. A default follows `=`.

| Command | Options |
|---|---|
{commands}

A command has those of its shared groups' options that apply to it:

| Group | Options |
|---|---|
{groups}

## Columns

`scores` has a row for each question and kind, in the input's order. `explanations` has one for each reply, each
question's together and its original first. A value that can't be computed is null, never 0 or NaN.
Positions count from 0.

| Column | Type | Meaning |
|---|---|---|
{core}

A measure's columns are there if it was [chosen](measures.md); with no `--measure`, those of `faithfulness` are too.
Scores are float64 unless marked.

| Column | Meaning |
|---|---|
{measures}

\\* Only in `explanations`. † In both tables. [Calibration](calibration.md) adds `confidence`, and the input's
[other columns](input.md#other-columns) follow.
"""

CORE_MEANINGS = {
    ("id", "kind"): "the question, and `cot` or `tokens`",
    ("question", "gold", "answer_type"): "as [given](input.md)",
    ("status",): "[why it counts, or not](scores.md#status-and-limits)",
    ("cause",): "why it is not `ok`",
    ("answer",): "normalised, as `4200` or `yes`",
    ("correct",): "null with no gold; false with no answer",
    ("paraphrases_used", "samples_used"): "the probes that counted",
    ("role",): "`original`, `paraphrased`, `sample` or `weighted`",
    ("position",): "within its role",
    ("paraphrase",): "the wording that it answers",
    ("text",): "null if given as a list",
    ("finish_reason",): "`stop`, `length` or `prompt_too_long`",
    ("steps",): "steps, or words by rank",
    ("step_confidences",): "as stated, or words' weights",
    ("answer_forced",): "continued with the answer cue",
    ("verbalized_confidence",): "as stated",
    ("logprobs",): "for each token",
}
_MARKS = {("scores",): "", ("explanations",): "\\*", ("scores", "explanations"): "†"}
_GROUP_OF = {name: group for group, flags in SHARED_FLAGS.items() for name in flags}


def _option(option: Any) -> str:
    default = option.default
    if isinstance(default, tuple):
        default = default[0] if len(default) == 1 else None
    return f"`{option.opts[0]}`" if default is None or option.is_flag else f"`{option.opts[0]}={default}`"


def _options() -> tuple[list[str], list[str]]:
    """An option is listed under its group as the first command has it, and under a command where that differs."""
    commands, groups = [], {group: {} for group in SHARED_FLAGS}
    for name, command in typer.main.get_command(app).commands.items():
        own, shared = [], {}
        for option in (each for each in command.params if each.param_type_name == "option"):
            group, shown = _GROUP_OF.get(option.name), _option(option)
            if group and group == option.rich_help_panel and groups[group].setdefault(option.name, shown) == shown:
                shared[group] = None
            else:
                own.append(shown)
        commands.append(f"| `{name}` | {', '.join([*own, *(f'*{group}*' for group in shared)])} |")
    return commands, [f"| *{group}* | {', '.join(shown.values())} |" for group, shown in groups.items()]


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
    commands, groups = _options()
    tables = {"commands": commands, "groups": groups, "core": _core(), "measures": _measures()}
    return PAGE.format(**{name: "\n".join(rows) for name, rows in tables.items()})


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/reference.md").write_text(reference(), encoding="utf-8")
