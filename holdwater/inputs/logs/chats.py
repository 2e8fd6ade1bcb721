"""Rows that hold a prompt with its replies: chat `messages`, TRL's completions, verl's rollouts, saved responses."""

import hashlib
import re
from itertools import zip_longest
from typing import Any

from holdwater.engine.generation.reply_objects import as_dict, is_turns, replies_in, role_of, with_fields
from holdwater.inputs.cells import BrokenRow, RawRow, RawRows, json_value
from holdwater.inputs.columns import folded
from holdwater.inputs.logs.logged import Log, asked
from holdwater.inputs.scratch import Shelf

MESSAGES, COMPLETIONS, ROLLOUTS, RESPONSES = FORMS = (
    "chat messages",
    "prompts with completions",
    "verl's rollouts",
    "saved responses",
)

_PROMPTS = ("prompt", "messages", "input", "request", "responses_create_params")
_NO_LAST_REPLY = "its `messages` do not end with the assistant's reply; name another with --column text=THEIRS"
_LISTS = ("completions", "responses")
# verl and TRL decode a prompt without its special tokens, which leaves the names of the roles.
_DECODED_CHAT = re.compile(r"(?:system\n.*?)?user\n(.*)assistant\s*(?:<think>\s*)?", re.DOTALL)


def recognise(row: RawRow, name: str) -> Log | None:
    found = _replies(_by_name(row))
    return found and Log(found[0])


def _by_name(row: RawRow) -> RawRow:
    """A CSV cell holds turns, lists and objects as JSON."""
    cells = {folded(name): value for name, value in row.items()}
    for name in cells.keys() & {*_PROMPTS, *_LISTS, "completion", "response", "finish_reason", "finish_reasons"}:
        if isinstance(text := cells[name], str) and text.startswith(("[", "{")):
            value = json_value(text)
            if (
                is_turns(value)
                or replies_in(value)
                or (name.startswith((*_LISTS, "finish")) and isinstance(value, list))
            ):
                cells[name] = value
    return cells


def _replies(cells: RawRow) -> tuple[str, str, list[Any]] | None:
    """The row's form, the column of its replies, and those."""
    for name, response in (("response", cells.get("response")), ("", cells)):
        if replies := replies_in(response):
            return RESPONSES, name, replies
    if cells.keys() & {"prompt", "question"}:
        for name in _LISTS:
            if isinstance(cells.get(name), list):
                return COMPLETIONS, name, cells[name]
        if "completion" in cells:
            return COMPLETIONS, "completion", [cells["completion"]]
    if cells.keys() >= {"input", "output", "step"} and cells.keys() & {"gts", "score"}:
        return ROLLOUTS, "output", [cells["output"]]
    return (MESSAGES, "messages", [cells["messages"]]) if is_turns(cells.get("messages")) else None


class Chats:
    def __init__(self, shelf: Shelf) -> None:
        self._ids, self._count = shelf, 0

    def questions(self, rows: RawRows, log: Log) -> RawRows:
        for where, row in rows:
            if isinstance(row, BrokenRow):
                yield where, log.failed(row)
            else:
                yield from self._rows(where, row, log)
            self._count += 1

    def _rows(self, where: str, row: RawRow, log: Log) -> RawRows:
        named = _by_name(row)
        form, column, replies = _replies(named) or ("", "", [])
        if not replies:
            yield where, log.failed("has no reply", named.get("id", self._count))
            return
        prompt = next((named[name] for name in _PROMPTS if name != column and named.get(name)), None)
        if form in (ROLLOUTS, COMPLETIONS) and (found := _DECODED_CHAT.fullmatch(str(prompt))):
            prompt = found[1].strip()
        # A response that is the row itself has fields of the API's under our names, such as Ollama's `context`.
        used = {column, "id", *_PROMPTS} | (set() if column else {"response", "content", "role", "logprobs", "text"})
        used |= {"context"} if not column and "done" in named else set()
        own = {name: value for name, value in row.items() if folded(name) not in used}
        gold = named.get("gts", as_dict(named.get("reward_model")).get("ground_truth"))
        gold = as_dict(gold).get("target", gold)
        if isinstance(reasons := named.get("finish_reason", named.get("finish_reasons")), list):
            replies = [with_fields(each, {"finish_reason": why}) for each, why in zip_longest(replies, reasons)]
        cells = asked(prompt) | ({} if gold is None or "gold" in named else {"gold": gold})
        cells["id"] = self._id(named, form, column, cells)
        for number, reply in enumerate(replies, 1):
            place, its = f"{where}, reply {number}" if len(replies) > 1 else where, dict(cells)
            if is_turns(reply):
                # An earlier turn of the assistant's may be an example, so it does not stand in.
                if form == MESSAGES and role_of(reply[-1]) != "assistant":
                    yield place, log.failed(_NO_LAST_REPLY, cells["id"])
                    continue
                if len(reply) > 1:
                    before = cells.get("conversation") or [{"role": "user", "content": prompt}] * bool(prompt)
                    whole = asked(reply[:-1] if form == MESSAGES else [*before, *reply[:-1]])
                    its |= whole if form == MESSAGES else {"conversation": whole["conversation"]}
            if "question" in named:
                del its["question"]
            yield from log.rows(place, row, its | own, [reply], has_original=False)

    def _id(self, named: RawRow, form: str, column: str, cells: RawRow) -> object:
        """With no id, rows that ask the same are one question, which takes the number of the first."""
        if "id" in named and (column or not named.keys() & {"object", "type"}):  # or else it is the API's id
            return named["id"]
        if form == MESSAGES or not (cells["question"] or named.get("question")):
            return self._count
        # Each step of training is another model.
        same = [cells, *map(named.get, ("question", "context", "gold", "step", "model"))]
        key = hashlib.sha256(ascii(same).encode()).hexdigest()
        if (first := self._ids.latest(key)) is None:
            self._ids.add(key, first := self._count)
        return first
