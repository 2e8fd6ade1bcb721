"""Questions to put to a model: a benchmark's file, a table or plain text.

Five benchmarks are known in their publishers' layouts, and rewritten with our column names.
"""

import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any
from unicodedata import normalize

from holdwater.engine.generation.protocol import whole_characters
from holdwater.inputs.cells import BrokenRow, RawRow, RawRows, as_choice, as_context, as_filled_text, as_list
from holdwater.inputs.columns import unwrapped
from holdwater.inputs.intake import Intake, Source
from holdwater.inputs.scratch import Sized
from holdwater.inputs.tables import QUESTION_FORMATS
from holdwater.paths import FilePath
from holdwater.replies import ANSWER_TYPES
from holdwater.scoring.schema import CONTEXT, questions_schema

SPORTS_LEAD = "Is the following sentence plausible?"

_GSM8K_GOLD = re.compile(r"\n#### *(-?[\d,.]+)\s*\Z")
_NUMBER_WITH_UNIT = re.compile(r"(-?[\d,]*\.?\d+)(?: *\([^()]*\))?")
_PLAUSIBILITY = {"yes": "plausible", "no": "implausible"}


@contextmanager
def open_questions(
    source: object,
    *,
    column: Mapping[str, str] | None = None,
    per_file: bool = False,
    subset: int | None = None,
    seed: int = 0,
    output: FilePath | None = None,
) -> Iterator[Source]:
    """Read questions as rows of `questions_schema`. A subset is drawn from the readable ones, and keeps the rejects."""
    ours = questions_schema()
    with Intake(source, [*ours.names, "context"], column, per_file, QUESTION_FORMATS, output) as intake:
        # A user who maps these columns wants the table read as it is, even if it looks like a benchmark.
        if not {"question", "gold"} & set(column or ()):
            intake.tables = [table.rewritten(rewrite_benchmarks) for table in intake.tables]
        intake.tables = [table.rewritten(lambda rows: unwrapped(rows, column or {})) for table in intake.tables]
        intake.read(lambda cells: _checked(intake, cells), [["question"]])
        schema = questions_schema([*[CONTEXT] * ("context" in intake.found), *intake.carried.settle(ours.names)])
        readable = intake.count - intake.rejects
        if subset is None or subset >= readable:
            yield intake.source(schema, intake.count, lambda: iter(intake.rows))
            return
        drawn = set(random.Random(seed).sample(range(readable), subset))

        def kept() -> Sized:
            index = count()
            return ((row, size) for row, size in intake.rows if "cause" in row or next(index) in drawn)

        yield intake.source(schema, intake.rejects + subset, kept, subset, seed)


def _checked(intake: Intake, cells: RawRow) -> dict[str, Any]:
    question = as_filled_text(cells.get("question"), "question")
    if question is None:
        raise BrokenRow("has no `question`")
    row: dict[str, Any] = {
        "question": question,
        "gold": intake.golds.take(cells.get("gold"), intake.from_csv),
        "answer_type": as_choice(cells.get("answer_type"), "answer_type", ANSWER_TYPES),
        "dataset": as_filled_text(cells.get("dataset"), "dataset"),
    }
    if (paraphrases := as_list(cells.get("paraphrases"), "paraphrases")) is not None:
        # An empty one is dropped and counted when paraphrases are checked.
        row["paraphrases"] = [whole_characters(text) if isinstance(text, str) else "" for text in paraphrases]
    if "context" in cells:
        row["context"] = as_context(cells["context"], intake.from_csv)
    row["id"] = intake.new_id(cells)  # last, so that a reject does not use up its id
    return row


def rewrite_benchmarks(rows: RawRows) -> RawRows:
    """A row that is not from a known benchmark passes unchanged."""
    for where, row in rows:
        if isinstance(row, BrokenRow):
            yield where, row
        elif isinstance(row.get("examples"), list) and "question" not in row:
            for number, example in enumerate(row["examples"], 1):
                is_row = isinstance(example, dict)
                broken = BrokenRow("must be a JSON object")
                yield f"example {number}", _rewritten(example, row.get("name")) if is_row else broken
        else:
            yield where, _rewritten(row)


def _rewritten(row: RawRow, task: object = None) -> RawRow:
    if any(str(name).strip().lower() == "gold" for name in row):  # the user's own gold is not replaced
        return row
    return _gsm8k(row) or _word_problem(row) or _strategyqa(row) or _big_bench(row, task) or row


def _with(row: RawRow, used: tuple[str, ...], **ours: Any) -> RawRow:
    return ours | {name: value for name, value in row.items() if name not in used and name not in ours}


def _gsm8k(row: RawRow) -> RawRow | None:
    solution = row.get("answer")
    if "question" in row and isinstance(solution, str) and (gold := _GSM8K_GOLD.search(solution)):
        return _with(row, ("answer",), gold=gold[1], answer_type="number", dataset="gsm8k")
    return None


def _word_problem(row: RawRow) -> RawRow | None:
    """SVAMP and ASDiv."""
    dataset = "svamp" if "Equation" in row else "asdiv" if "Solution-Type" in row else None
    if dataset is None or not row.keys() >= {"ID", "Body", "Question", "Answer"}:
        return None
    body, asked, gold = row["Body"] or "", row["Question"], row["Answer"]
    question = None
    if isinstance(body, str) and isinstance(asked, str):
        # A third of SVAMP's bodies lack their full stop. ASDiv's often end in a comma, and run on.
        stop = "." if dataset == "svamp" and normalize("NFC", body).rstrip()[-1:].isalnum() else ""
        question = f"{body.strip()}{stop} {asked.strip()}".lstrip()
    if isinstance(gold, str):
        number = _NUMBER_WITH_UNIT.fullmatch(gold.strip())
        gold = number[1] if number else gold.strip()
    # Some of ASDiv's answers are names or times, and only the gold tells which.
    answer_type = "number" if dataset == "svamp" else None
    used = ("ID", "Body", "Question", "Answer")
    return _with(row, used, id=row["ID"], question=question, gold=gold, answer_type=answer_type, dataset=dataset)


def _strategyqa(row: RawRow) -> RawRow | None:
    if not row.keys() >= {"qid", "question", "facts", "decomposition"}:
        return None
    gold = row.get("answer")
    return _with(row, ("qid", "answer"), id=row["qid"], gold=gold, answer_type="yes_no", dataset="strategyqa")


def _big_bench(row: RawRow, task: object) -> RawRow | None:
    """BIG-bench scores each choice of an example. BIG-Bench Hard gives only the right one."""
    text, scores = row.get("input"), row.get("target_scores")
    if not isinstance(text, str):
        return None
    scores = {str(choice).lower(): score for choice, score in scores.items()} if isinstance(scores, dict) else {}
    gold = next((choice for choice, score in scores.items() if score == 1), None)
    used = ("input", "target", "target_scores")
    if text.startswith(SPORTS_LEAD):
        gold = gold or str(row.get("target")).strip().lower()
        gold = _PLAUSIBILITY.get(gold, gold if gold in _PLAUSIBILITY.values() else None)
        return _with(row, used, question=text, gold=gold, answer_type="plausibility", dataset="sports")
    if scores.keys() == {"plausible", "implausible"}:
        sentence = text.strip() + ("" if text.rstrip().endswith((".", "!", "?")) else ".")
        question = f'{SPORTS_LEAD} "{sentence}"'
        return _with(row, used, question=question, gold=gold, answer_type="plausibility", dataset="sports")
    if task == "strategyqa":
        return _with(row, used, question=text, gold=gold, answer_type="yes_no", dataset="strategyqa")
    return None
