"""The batch files of OpenAI, vLLM, Anthropic and Google. The output has no prompts: they join on a key."""

import logging
from collections.abc import Collection

from holdwater.engine.generation.reply_objects import as_dict, message_of, replies_in
from holdwater.inputs.cells import BrokenRow, RawRow, RawRows, as_text
from holdwater.inputs.columns import picked
from holdwater.inputs.logs.logged import Log, asked
from holdwater.inputs.scratch import Shelf
from holdwater.wording import counted

logger = logging.getLogger(__name__)

FORM = "batch output"
REQUESTS = "its requests"

_AMBIGUOUS = "two requests"
_REQUEST_FIELDS = ("body", "params", "request")
_ENVELOPE = ("id", "custom_id", "key", "response", "result", "error", "status", "method", "url", *_REQUEST_FIELDS)


def recognise(row: RawRow, name: str) -> Log | None:
    if not row.keys() & {"custom_id", "key"}:
        return None
    if isinstance(row.get("response") or row.get("result"), dict) or row.get("error"):
        return Log(FORM)
    return Log(REQUESTS) if _request(row) else None


def _key(row: object) -> object:
    return as_dict(row).get("custom_id", as_dict(row).get("key"))


def _request(row: RawRow) -> RawRow:
    return as_dict(next(filter(None, map(row.get, _REQUEST_FIELDS)), None))


class Batch:
    """Takes all the requests, then gives the output, and last the requests that got no answer."""

    def __init__(self, shelf: Shelf, mapped: Collection[str]) -> None:
        self._shelf, self._mapped = shelf, mapped
        self._has_requests, self._unasked = False, 0

    def take_requests(self, rows: RawRows) -> None:
        self._has_requests = True
        for _, row in rows:
            if isinstance(row, dict):
                key, cells = str(_key(row)), {**asked(_request(row)), **_own_cells(row), **picked(row, self._mapped)}
                earlier = self._shelf.latest(("request", key)) or cells
                is_clear = earlier != _AMBIGUOUS and earlier["question"] == cells["question"]
                self._shelf.add(("request", key), cells if is_clear else _AMBIGUOUS)

    def questions(self, rows: RawRows, log: Log) -> RawRows:
        for where, row in rows:
            try:
                if isinstance(row, BrokenRow):
                    raise row
                yield from self._answer(where, row, log)
            except BrokenRow as broken:
                yield where, log.failed(broken, _key(row))

    def unanswered(self, rows: RawRows, log: Log) -> RawRows:
        for where, row in rows:
            if isinstance(row, BrokenRow):
                yield where, log.failed(row)
            elif not self._shelf.latest(settled := ("settled", str(_key(row)))):
                self._shelf.add(settled, True)
                yield where, log.failed("is a request that the batch's output does not answer", _key(row))
        if self._unasked:
            rows_unasked = counted(self._unasked, "rows")
            logger.warning(f"There is no request, and so no question, for {rows_unasked} of the batch.")
            self._unasked = 0

    def _answer(self, where: str, row: RawRow, log: Log) -> RawRows:
        if _key(row) is None:
            raise BrokenRow("has no `custom_id`")
        request = None
        if self._has_requests:
            self._shelf.add(("settled", str(_key(row))), True)
            request = self._shelf.latest(("request", str(_key(row))))
            self._unasked += request is None
        if request == _AMBIGUOUS:
            raise BrokenRow("has a `custom_id` that two different requests have; score each batch apart")
        response = as_dict(row.get("response") or row.get("result"))
        body = as_dict(response.get("body") or response.get("message")) or response
        status = as_text(response.get("status_code") or 200, "status_code")
        if (error := row.get("error") or body.get("error")) or status != "200":
            code = "" if status == "200" else f" with status {status}"
            raise BrokenRow(f"the request failed{code}: {message_of(error or body)}")
        if not (replies := replies_in(body)):
            raise BrokenRow(f"its response holds no reply: {message_of(body or row.get('status') or 'it is empty')}")
        cells = request or asked(_request(row))  # Vertex AI's output repeats its request
        model = body.get("model") or body.get("modelVersion")
        return log.rows(where, row, {"id": _key(row), **cells, "model": model, **_own_cells(row)}, replies)


def _own_cells(row: RawRow) -> RawRow:
    """Those that the user added, such as a gold."""
    return {name: value for name, value in row.items() if name not in _ENVELOPE}
