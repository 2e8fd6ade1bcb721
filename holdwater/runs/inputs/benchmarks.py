"""The five benchmarks in their publishers' layouts, rewritten with our column names."""

import re
from typing import Any

from holdwater.runs.inputs.cells import BrokenRow, Record
from holdwater.runs.inputs.tables import Records

SPORTS_LEAD = "Is the following sentence plausible?"

_GSM8K_GOLD = re.compile(r"\n#### *(-?[\d,.]+)\s*\Z")
_NUMBER_WITH_UNIT = re.compile(r"(-?[\d,]*\.?\d+)(?: *\([^()]*\))?")
_PLAUSIBILITY = {"yes": "plausible", "no": "implausible"}


def rewrite_benchmarks(records: Records) -> Records:
    """Records that are no benchmark's pass unchanged."""
    for where, record in records:
        if isinstance(record, BrokenRow):
            yield where, record
        elif isinstance(record.get("examples"), list) and "question" not in record:
            for number, example in enumerate(record["examples"], 1):
                is_record = isinstance(example, dict)
                broken = BrokenRow("must be a JSON object")
                yield f"example {number}", _rewritten(example, record.get("name")) if is_record else broken
        else:
            yield where, _rewritten(record)


def _rewritten(record: Record, task: object = None) -> Record:
    if any(str(name).strip().lower() == "gold" for name in record):  # the user has settled the answers
        return record
    return _gsm8k(record) or _word_problem(record) or _strategyqa(record) or _big_bench(record, task) or record


def _with(record: Record, used: tuple[str, ...], **ours: Any) -> Record:
    return ours | {name: value for name, value in record.items() if name not in used and name not in ours}


def _gsm8k(record: Record) -> Record | None:
    solution = record.get("answer")
    if "question" in record and isinstance(solution, str) and (gold := _GSM8K_GOLD.search(solution)):
        return _with(record, ("answer",), gold=gold[1], answer_type="number", dataset="gsm8k")
    return None


def _word_problem(record: Record) -> Record | None:
    """SVAMP and ASDiv."""
    dataset = "svamp" if "Equation" in record else "asdiv" if "Solution-Type" in record else None
    if dataset is None or not record.keys() >= {"ID", "Body", "Question", "Answer"}:
        return None
    body, asked, gold, answer_type = record["Body"] or "", record["Question"], record["Answer"], "number"
    question = None
    if isinstance(body, str) and isinstance(asked, str):
        # A third of SVAMP's bodies lack their full stop. ASDiv's often end in a comma, and run on.
        stop = "." if dataset == "svamp" and body.rstrip()[-1:].isalnum() else ""
        question = f"{body.strip()}{stop} {asked.strip()}".lstrip()
    if isinstance(gold, str):
        number = _NUMBER_WITH_UNIT.fullmatch(gold.strip())
        gold, answer_type = (number[1], "number") if number else (gold.strip(), "text")
    used = ("ID", "Body", "Question", "Answer")
    return _with(record, used, id=record["ID"], question=question, gold=gold, answer_type=answer_type, dataset=dataset)


def _strategyqa(record: Record) -> Record | None:
    if not record.keys() >= {"qid", "question", "facts", "decomposition"}:
        return None
    gold = record.get("answer")
    return _with(record, ("qid", "answer"), id=record["qid"], gold=gold, answer_type="yes_no", dataset="strategyqa")


def _big_bench(record: Record, task: object) -> Record | None:
    """BIG-bench scores each choice of an example. BIG-Bench Hard gives only the right one."""
    text, scores = record.get("input"), record.get("target_scores")
    if not isinstance(text, str):
        return None
    scores = {str(choice).lower(): score for choice, score in scores.items()} if isinstance(scores, dict) else {}
    gold = next((choice for choice, score in scores.items() if score == 1), None)
    used = ("input", "target", "target_scores")
    if text.startswith(SPORTS_LEAD):
        gold = gold or str(record.get("target")).strip().lower()
        gold = _PLAUSIBILITY.get(gold, gold if gold in _PLAUSIBILITY.values() else None)
        return _with(record, used, question=text, gold=gold, answer_type="plausibility", dataset="sports")
    if scores.keys() == {"plausible", "implausible"}:
        sentence = text.strip() + ("" if text.rstrip().endswith((".", "!", "?")) else ".")
        question = f'{SPORTS_LEAD} "{sentence}"'
        return _with(record, used, question=question, gold=gold, answer_type="plausibility", dataset="sports")
    if task == "strategyqa":
        return _with(record, used, question=text, gold=gold, answer_type="yes_no", dataset="strategyqa")
    return None
