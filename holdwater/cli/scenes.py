"""The `scene`, `chat`, `narrate` and `grade` commands."""

import signal
import sys
from contextlib import suppress
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
import typer

import holdwater
from holdwater.cli.console import say, show_table
from holdwater.cli.options import Model, Output, with_options
from holdwater.cli.summary import show_ending
from holdwater.dialogue import summary
from holdwater.dialogue.conversation import Answer, Conversation
from holdwater.dialogue.facts import percent
from holdwater.dialogue.grounding.findings import Cell
from holdwater.dialogue.schema import WORD_LIMIT
from holdwater.dialogue.tokens import spoken
from holdwater.errors import InputError, ModelError
from holdwater.wording import counted

_ROWS_SHOWN = 12


@with_options(holdwater.scene)
def scene(
    images: Annotated[list[str], typer.Argument(help="Image files, folders or globs.")], output: Output, **options: Any
) -> None:
    """Find which parts of each image drive a classifier."""
    result = holdwater.scene(images, output, **options)
    explained = result.stats.get("images", 0)
    if explained:
        columns = ["image", "label", "probability", "top_feature", "top_effect"]
        first = result.dataset("scenes").head(_ROWS_SHOWN, columns=columns).to_pylist()
        title = f"The first {_ROWS_SHOWN} images" if explained > _ROWS_SHOWN else None
        header = ["image", "prediction", "probability", "top feature", "effect"]
        show_table(header, [list(row.values()) for row in first], title)
        say("effect: how far the probability falls when that feature is removed")
        if any(row["top_feature"] is None for row in first):
            say("no top feature: no removal lowers the probability by more than noise")
        say()
    say(f"Explained {counted(explained, 'images')} from {counted(result.stats.get('views', 0), 'views')}.")
    if empty := result.stats.get("images_no_detection"):
        say(f"The detector found no object in {empty:,} of them, so their features are places, such as top left.")
    show_ending(result)


_PROBLEMS_SHOWN = 8


@with_options(holdwater.chat)
def chat(
    source: Annotated[str, typer.Argument(help="A scene run's folder, or a knowledge CSV.")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="A language model to word the answers.")] = None,
    **options: Any,
) -> None:
    """Talk about one scene."""
    # There are no shards to keep, and a kill must not pass for the Ctrl-C that only drops an answer.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if not (questions := options.pop("ask")):
        _converse(holdwater.chat(source, model, **options))
        return
    for question, answer in zip(questions, holdwater.chat(source, model, ask=questions, **options), strict=True):
        if questions[1:]:
            say(f"> {question}")
        _show_answer(answer)


@with_options(holdwater.narrate)
def narrate(
    source: Annotated[list[str], typer.Argument(help="A scene run's folder, or knowledge CSVs or their folder.")],
    model: Model,
    output: Output,
    **options: Any,
) -> None:
    """Hold a scripted dialogue for every scene, then grade it."""
    _summarise(holdwater.narrate(source, model, output, **options))


@with_options(holdwater.grade)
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
    if answer.composed and answer.tries:
        say(f"  [composed from the table: the model's wording failed the check {counted(answer.tries, 'times')}]")
    if answer.forgotten:
        say(f"  [dropped the oldest {counted(answer.forgotten, 'exchanges')} to fit the model's window]")
    for problem in answer.problems:
        say(f"  ! {_problem(answer.text, *problem)}")
    for cell in answer.cells if answer.tries else ():  # with no model, the text is already the table's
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
        _show(summary.grounding(grades), "Grounding (the rate leaves out answers with no claims)")
        _show_problems(run, grades)
        _show(summary.selectiveness(grades), "Selectiveness of the why-answers")
        _show(summary.simplicity(grades), f"Simplicity (the limit is {WORD_LIMIT} words)")
        style = summary.style(grades).to_pylist()[0]
        show_table(
            ["measure", "value"], [[_spaced(name), _figure(name, value)] for name, value in style.items()], "Style"
        )
    if answers and "stability" in run.manifest["tables"]:
        labels = summary.STABILITY_LABELS
        scores = run.dataset("stability").to_table(columns=list(labels))
        rows = [[labels[name], pc.mean(scores[name]).as_py(), pc.count(scores[name]).as_py()] for name in labels]
        show_table(["mean of", "value", "scenes"], rows, "Samples of the why-answer")
    say(f"Graded {counted(answers or 0, 'answers')} in {counted(run.stats.get('dialogues', 0), 'dialogues')}.")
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
