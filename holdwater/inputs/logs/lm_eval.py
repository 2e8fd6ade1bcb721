"""The files that lm-evaluation-harness writes with `--log_samples`."""

import hashlib
import re
from contextlib import closing, suppress
from string import ascii_uppercase
from typing import Any

from holdwater.engine.generation.reply_objects import as_dict, is_texts
from holdwater.inputs.cells import BrokenRow, RawRow, RawRows, json_list
from holdwater.inputs.logs.logged import Log, asked, single_values
from holdwater.inputs.scratch import Shelf

FORM = "lm-evaluation-harness samples"

_FILE_NAME = re.compile(r"(?:^|/)samples_([^/]+)_\d{4}-\d\d-\d\dT[^/]*$")
_NOT_MARKS = ("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics")
_QUESTION_FIELDS = ("question", "problem", "query", "input", "prompt", "text")
_ANSWER_FIELD = re.compile(r"answer|target|label|gold|solution", re.IGNORECASE)
_OPTION = re.compile(r"^[ \t]*\(?[A-Z][.)] .*", re.MULTILINE)
_END_OF_TURN = re.compile(r"<[|｜]|<end_of_turn>|\[/INST\]")
_AFTER_SOLUTION = re.compile(r"(?:^|\n)#### *(\S.*?)\s*\Z")
_PASSAGE_FIELDS = ("passage", "context", "article", "story")
_DEFAULT_TOKENS = 256
_TOKEN = re.compile(r"[A-Za-z]{1,8}|\S|\n+")  # near what a tokenizer counts
_WHOLE_LAST_LINE = re.compile(r"(?:answer|####|\\boxed).*\w|[.!?。][\W_]*$", re.IGNORECASE)


def recognise(row: RawRow, name: str) -> Log | None:
    if row.keys() >= {"results", "configs", "versions"}:
        return Log(FORM, no_replies="holds only lm-evaluation-harness's totals; --log_samples saves the replies")
    if not row.keys() >= {"doc_id", "resps"}:
        return None
    if _has_likelihoods(row):
        why = "is a log-likelihood task of lm-evaluation-harness, in which the model writes no reply"
        return Log(FORM, no_replies=f"{why}; run a `generate_until` task")
    return Log(FORM, found[1] if (found := _FILE_NAME.search(name)) else name)


def questions(rows: RawRows, log: Log) -> RawRows:
    """A question is written once for each filter, with the same replies. Only the marks differ."""
    filters = set()
    with closing(Shelf()) as shelf:
        for where, row in rows:
            if isinstance(row, BrokenRow):
                yield where, log.failed(row)
            elif row.get("doc_id") is None or not _has_replies(row):
                yield where, log.failed("must have a `doc_id`, and one list of replies in `resps`", row.get("doc_id"))
            else:
                key = hashlib.sha256(ascii([row["doc_id"], row.get("doc"), row["resps"]]).encode()).hexdigest()
                filters.add(str(row.get("filter")))
                shelf.add(key, (where, row))
        for group in shelf.groups():
            same = [each for each, _ in group]
            marks = {
                re.sub(r"\W", "_", f"{metric}_{row.get('filter')}") if len(filters) > 1 else metric: mark
                for _, row in same
                for metric, mark in row.items()
                if metric not in _NOT_MARKS and not str(metric).endswith("_hash")
            }
            where, first = same[0]
            yield from log.rows(where, first, _cells(first, log.task), _replies(first), marks)


def _arguments(row: RawRow) -> list[Any]:
    """The first request's prompt and settings. Older versions wrote lists, and newer ones number the keys."""
    value = row.get("arguments")
    if isinstance(value, dict):
        return list(as_dict(value.get("gen_args_0")).values())
    return value[0] if isinstance(value, list) and value and isinstance(value[0], list) else []


def _has_likelihoods(row: RawRow) -> bool:
    arguments, given = _arguments(row), row["resps"]
    if arguments:  # a request to generate has its settings next, and the others a continuation or nothing
        return len(arguments) == 1 or (isinstance(arguments[1], str) and not _has_replies(row))
    with suppress(TypeError, LookupError):
        return isinstance(given[0][0], list | float)
    return False


def _has_replies(row: RawRow) -> bool:
    given = row.get("resps")
    if not (isinstance(given, list) and len(given) == 1 and isinstance(given[0], list) and given[0]):
        return False
    return all(isinstance(reply, str | None) for reply in given[0])


def _cells(row: RawRow, task: str | None) -> RawRow:
    doc, prompt = as_dict(row.get("doc")), _prompt(row)
    field, question = _question(doc, prompt)
    cells = {"id": row["doc_id"], "question": question, "gold": _gold(row.get("target"), doc, question or "")}
    passages = [text.strip() for name in _PASSAGE_FIELDS if isinstance(text := doc.get(name), str)]
    if field and (shown := [text for text in passages if text and text in prompt and text not in str(question)]):
        cells |= {"question": "\n\n".join([*shown, str(question)]), "context": shown}
    return cells | {"task": task} | single_values({name: value for name, value in doc.items() if name != field}, "doc_")


def _replies(row: RawRow) -> list[Any]:
    """No finish reason is saved. A reply was cut off if it nears the limit on tokens and stops within a sentence."""
    settings = as_dict(next(iter(_arguments(row)[1:]), None))
    limits = (settings.get(name) for name in ("max_gen_toks", "max_new_tokens", "max_tokens"))
    near = 0.75 * next((limit for limit in limits if type(limit) is int), _DEFAULT_TOKENS)

    def is_cut_off(text: str) -> bool:
        last_lines = " ".join(text.rstrip()[-200:].splitlines()[-3:])
        return len(text) > near and not _WHOLE_LAST_LINE.search(last_lines) and len(_TOKEN.findall(text)) > near

    return [
        {"text": text, "finish_reason": "length"} if text and is_cut_off(text) else text for text in row["resps"][0]
    ]


def _prompt(row: RawRow) -> str:
    """For a chat API, the prompt is the JSON of its messages, alone in a list."""
    prompt = next(iter(_arguments(row)), None)
    if is_texts(prompt) and prompt:
        prompt = prompt[0]
    return (isinstance(prompt, str) and asked(json_list(prompt))["question"]) or asked(prompt)["question"] or ""


def _question(doc: RawRow, prompt: str) -> tuple[str | None, str | None]:
    """The doc's field that holds the question, and its text with the options that follow it in the prompt."""
    texts = {str(name).lower(): name for name, text in doc.items() if isinstance(text, str) and text.strip()}
    fields = [texts[name] for name in _QUESTION_FIELDS if name in texts]
    field = next((name for name in fields if doc[name].strip() in prompt), None if prompt else next(iter(fields), None))
    if field is None:
        return None, prompt or None
    question = doc[field].strip()
    after = _END_OF_TURN.split(prompt.rpartition(question)[2], maxsplit=1)[0]
    options = _OPTION.findall(after)
    if len(options) == 1:
        options = _options_on(options[0])
    return field, "\n".join([question, *options]) if len(options) > 1 else question


def _options_on(line: str) -> list[str]:
    """Each next letter starts an option, if it is marked as the first one is."""
    options, mark = [line.strip()], line.split()[0]
    for letter in ascii_uppercase[1:] if "A" in mark else "":
        option, found, rest = options[-1].partition(f" {mark.replace('A', letter)} ")
        if not found:
            break
        options[-1:] = [option, found.lstrip() + rest]
    return options


def _gold(target: Any, doc: RawRow, question: str) -> Any:
    """The target is saved as text, whatever it was."""
    if not isinstance(target, str | int):
        return target
    text = str(target).strip()
    answers = [value for name, value in doc.items() if _ANSWER_FIELD.search(str(name))]
    if (text == "None" and target not in answers) or (text == "0" and doc and not answers):  # a task with no gold
        return None
    if any(isinstance(value, dict) and text == ",".join(value) for value in answers):  # DROP saves its answer's keys
        aliases = doc.get("answers")
        return [", ".join(each) for each in aliases if is_texts(each)] if isinstance(aliases, list) else None
    if is_texts(aliases := json_list(text)) and aliases:
        return aliases
    options = doc.get("choices") or doc.get("options")
    options = as_dict(options).get("text", options)
    index = next((value for value in answers if type(value) is int and str(value) == text), -1)
    if isinstance(options, list) and 0 <= index < min(len(options), len(ascii_uppercase)):
        return ascii_uppercase[index] if _OPTION.search(question) else options[index]
    return found[1] if (found := _AFTER_SOLUTION.search(text)) else text
