"""The batch files of OpenAI and vLLM. The output is in any order and has no prompts: they join on `custom_id`."""

import logging
from collections.abc import Collection
from typing import Any, NamedTuple

from holdwater.inputs.cells import BrokenRow, FailedRow, RawRow, RawRows
from holdwater.inputs.columns import picked
from holdwater.inputs.logs.logged import Log, Logged, LoggedRows, as_dict, dicts_in, last_asked, message_of
from holdwater.inputs.scratch import SeenIds, Shelf
from holdwater.wording import counted

log = logging.getLogger(__name__)

FORM = "batch output"
REQUESTS = "its requests"

_ENVELOPE = ("id", "custom_id", "response", "error", "method", "url", "body")


def recognise(row: RawRow, name: str) -> Log | None:
    if "custom_id" not in row:
        return None
    if isinstance(row.get("response"), dict) or row.get("error"):
        return Log(FORM)
    return Log(REQUESTS) if isinstance(row.get("body"), dict) else None


class _Request(NamedTuple):
    cells: RawRow
    is_ambiguous: bool = False


class Batch:
    """Takes all the requests, then gives the output, and last the requests that got no answer."""

    def __init__(self, mapped: Collection[str]) -> None:
        self._mapped = mapped
        self._requests, self._answered = Shelf(), SeenIds()
        self._has_requests, self._unasked = False, 0

    def take_requests(self, rows: RawRows) -> None:
        self._has_requests = True
        for _, row in rows:
            if isinstance(row, dict):
                body, key = as_dict(row.get("body")), str(row.get("custom_id"))
                question = last_asked(body.get("messages") or body.get("input") or body.get("prompt"))
                cells = {"question": question, **_own_cells(row), **picked(row, self._mapped)}
                earlier = self._requests.get(key)
                differs = earlier and (earlier.is_ambiguous or earlier.cells["question"] != cells["question"])
                self._requests.put(key, _Request(cells, bool(differs)))

    def questions(self, rows: RawRows, _: Log) -> LoggedRows:
        for where, row in rows:
            try:
                if isinstance(row, BrokenRow):
                    raise row
                yield where, self._logged(row)
            except BrokenRow as broken:
                yield where, FailedRow(str(broken), as_dict(row).get("custom_id"))

    def unanswered(self, rows: RawRows, _: Log) -> LoggedRows:
        for where, row in rows:
            if isinstance(row, BrokenRow):
                yield where, FailedRow(str(row))
            elif not self._answered.earlier_place(ascii(str(row.get("custom_id"))), "request"):
                yield where, FailedRow("is a request that the batch's output does not answer", row.get("custom_id"))
        if self._unasked:
            log.warning(f"There is no request, and so no question, for {counted(self._unasked, 'rows')} of the batch.")
            self._unasked = 0

    def close(self) -> None:
        self._requests.close()
        self._answered.close()

    def _logged(self, row: RawRow) -> Logged:
        if row.get("custom_id") is None:
            raise BrokenRow("has no `custom_id`")
        request = None
        if self._has_requests:
            key = str(row["custom_id"])
            self._answered.earlier_place(ascii(key), "output")
            request = self._requests.get(key)
            self._unasked += request is None
        if request and request.is_ambiguous:
            raise BrokenRow("has a `custom_id` that two different requests have; score each batch apart")
        response = as_dict(row.get("response"))
        body, status = as_dict(response.get("body")), str(response.get("status_code") or 200)
        if (error := row.get("error") or body.get("error")) or status != "200":
            code = "" if status == "200" else f" with status {status}"
            raise BrokenRow(f"the request failed{code}: {message_of(error or body or 'no cause was saved')}")
        replies = _choices(body) or _response(body)
        if not replies:
            raise BrokenRow("its response holds no reply")
        cells = {**(request.cells if request else {}), "model": body.get("model"), **_own_cells(row)}
        return Logged(row["custom_id"], replies, cells, row, {})


def _own_cells(row: RawRow) -> RawRow:
    """Those that the user added, such as a gold."""
    return {name: value for name, value in row.items() if name not in _ENVELOPE}


def _choices(body: RawRow) -> list[Any]:
    choices = dicts_in(body.get("choices"))
    return sorted(choices, key=lambda choice: index if isinstance(index := choice.get("index"), int) else 0)


def _response(body: RawRow) -> list[Any]:
    """The Responses API's one reply, from its items of reasoning and its messages."""
    items = dicts_in(body.get("output"))
    messages = [item for item in items if item.get("type") == "message"]
    messages = [item for item in messages if item.get("phase") != "commentary"] or messages
    parts = [part for item in messages for part in dicts_in(item.get("content"))]
    if not parts and body.get("status") != "incomplete":
        return []
    thinking = [item for item in items if item.get("type") == "reasoning"]
    tokens = [token for part in parts for token in dicts_in(part.get("logprobs"))]
    return [{"content": [*thinking, *parts], "finish_reason": body.get("status"), "logprobs": tokens}]
