"""The `chat`, `narrate` and `grade` commands."""

import signal
import sys
from contextlib import suppress
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Flag, Model, Output, with_options
from holdwater.cli.summary import show_ending
from holdwater.errors import InputError, ModelError
from holdwater.perception.dialogue import summary
from holdwater.perception.dialogue.conversation import Answer, Conversation
from holdwater.perception.dialogue.facts import percent
from holdwater.perception.dialogue.findings import Cell
from holdwater.perception.dialogue.schema import WORD_LIMIT
from holdwater.perception.dialogue.tokens import spoken
from holdwater.runs.jobs.chat import CHAT_SETTINGS
from holdwater.runs.jobs.grade import GRADE_SETTINGS
from holdwater.runs.jobs.narrate import NARRATE_SETTINGS

_PROBLEMS_SHOWN = 8
_FLAGS = {
    "Dialogue": {
        "image": Flag(str | None, "NAME", "Take this one scene of the run."),
        "system_prompt": Flag(str | None, "FILE", "Your own system prompt, as for another domain."),
        "terms": Flag(str | None, "TOML", "Your own term lists: cues, jargon, synonyms, objects, scenes."),
        "max_tokens": Flag(int, "N", "The longest answer."),
        "retries": Flag(int, "N", "More tries for a failing answer, before one is composed from the table."),
        "unchecked": Flag(bool, None, "Show the model's first answer, with its problems."),
        "seed": Flag(int, "N", "Seeds sampling."),
    },
    "Samples": {
        "samples": Flag(int, "N", "More why-answers to draw for each scene, for CoTA and token rank."),
        "top_k": Flag(int, "K", "How many cited features are compared with the true order."),
    },
}
_STABILITY = {
    "temperature_agreement": "CoTA with the samples",
    "token_rank": "token rank against the true order",
    "token_agreement": "token agreement with the true order",
    "samples_token_rank": "token rank of the samples",
    "samples_grounded": "samples that are grounded",
}


@with_options(*CHAT_SETTINGS, own=_FLAGS)
def chat(
    source: Annotated[str, typer.Argument(help="A knowledge CSV, or a scene run's folder with --image.")],
    model: Model,
    ask: Annotated[str | None, typer.Option(metavar="QUESTION", help="Answer this one question, and end.")] = None,
    **options: Any,
) -> None:
    """Talk about one scene."""
    # There are no shards to keep, and a kill must not pass for the Ctrl-C that only drops an answer.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if ask is None:
        _converse(holdwater.chat(source, model, **options))
    else:
        _show_answer(holdwater.chat(source, model, ask=ask, **options))


@with_options(*NARRATE_SETTINGS, own=_FLAGS)
def narrate(
    source: Annotated[list[str], typer.Argument(help="A scene run's folder, or knowledge CSVs or their folder.")],
    model: Model,
    output: Output,
    **options: Any,
) -> None:
    """Hold a scripted dialogue for every scene, then grade it."""
    _summarise(holdwater.narrate(source, model, output, **options))


@with_options(*GRADE_SETTINGS, own=_FLAGS)
def grade(
    dialogue: Annotated[list[str], typer.Argument(help="Files, folders or globs with rows of question and answer.")],
    table: Annotated[str, typer.Option(metavar="CSV", help="The knowledge CSV, a folder of them, or a scene run.")],
    output: Output,
    **options: Any,
) -> None:
    """Grade saved answers against their knowledge table."""
    _summarise(holdwater.grade(dialogue, table, output, **options))


def _converse(conversation: Conversation) -> None:
    is_terminal = sys.stdin.isatty()
    if is_terminal:
        with suppress(ImportError):
            import readline  # noqa: F401 (it gives `input` line editing and recall)
    top = conversation.table.predictions[0]
    say(f"{conversation.table.image}: {spoken(top.label)}, {percent(top.probability)}. Ask about it; Ctrl-D ends.")
    while True:
        try:
            question = input("> " if is_terminal else "")
        except (EOFError, KeyboardInterrupt):
            say()
            return
        if question.strip().lower() in ("exit", "quit"):
            return
        if question.strip():
            if not is_terminal:
                say(f"> {question}")
            try:
                _show_answer(conversation.ask(question))
            except KeyboardInterrupt:
                say("\nDropped that question. Ctrl-C again, or Ctrl-D, ends the chat.")
            except (InputError, ModelError) as error:
                say(f"error: {error}", stderr=True)
            say()


def _show_answer(answer: Answer) -> None:
    say(answer.text)
    if answer.composed:
        say(f"  [composed from the table: the model failed the check in {answer.tries} of {answer.tries} tries]")
    if answer.forgotten:
        say(f"  [the oldest {answer.forgotten} exchange(s) were dropped to fit the model's window]")
    for problem in answer.problems:
        say(f"  ! {_problem(answer.text, *problem)}")
    for cell in answer.cells:
        say(f"  | {_cell(cell)}")


def _cell(cell: Cell) -> str:
    if cell.column == "importance":
        return f"{cell.label}: importance of {cell.feature} {cell.value:g}"
    return f"{cell.label}: probability{f' without {cell.feature}' if cell.feature else ''} {percent(cell.value)}"


def _problem(answer: str, kind: str, message: str, start: int, end: int) -> str:
    words = " ".join(answer[start:end].split())
    return f"{kind.replace('_', ' ')}{f' at “{words}”' if 0 < len(words) <= 40 else ''}: {message}"


def _summarise(run: holdwater.Run) -> None:
    if answers := run.stats.get("answers"):
        grades = run.dataset("grades").to_table(columns=summary.SUMMARISED)
        _show(summary.grounding(grades), "Grounding")
        _show_problems(run, grades)
        _show(summary.selectiveness(grades), "Selectiveness of the why-answers")
        _show(summary.simplicity(grades), f"Simplicity (the limit is {WORD_LIMIT} words)")
        style = summary.style(grades).to_pylist()[0]
        show_table(
            ["measure", "value"], [[_spaced(name), _figure(name, value)] for name, value in style.items()], "Style"
        )
    if answers and "stability" in run.manifest["tables"]:
        scores = run.dataset("stability").to_table(columns=list(_STABILITY))
        rows = [
            [about, pc.mean(scores[name]).as_py(), pc.count(scores[name]).as_py()] for name, about in _STABILITY.items()
        ]
        show_table(["mean of", "value", "scenes"], rows, "Samples of the why-answer")
    say(f"Graded {answers or 0:,} answers in {run.stats.get('dialogues', 0):,} dialogue(s).")
    show_ending(run)


def _show_problems(run: holdwater.Run, grades: pa.Table) -> None:
    counts = summary.problem_counts(grades)
    if not len(counts):
        return
    _show(counts, "Problems")
    columns = ["dialogue", "position", "answer", "problems"]
    for row in run.dataset("grades").head(_PROBLEMS_SHOWN, columns=columns, filter=~pc.field("grounded")).to_pylist():
        place = f"{row['dialogue']}, " if row["dialogue"] else ""
        say(f"{place}answer {row['position'] + 1}: {_problem(row['answer'], **row['problems'][0])}")
    say()


def _show(table: pa.Table, title: str) -> None:
    rows = [[_figure(name, value) for name, value in row.items()] for row in table.to_pylist()]
    show_table([_spaced(name) for name in table.column_names], rows, title)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _figure(name: str, value: object) -> object:
    if not isinstance(value, float):
        return _spaced(value) if isinstance(value, str) else value
    if name.endswith("_rate") or name == "names_alternative":
        return f"{value:.0%}"
    return f"{value:g}" if name.startswith("median") else f"{value:.4f}"
