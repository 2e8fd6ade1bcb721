"""Conversations in a `messages` column. The reply is the assistant's last turn."""

from itertools import count

from holdwater.inputs.cells import BrokenRow, FailedRow, RawRow, RawRows, json_list
from holdwater.inputs.columns import folded
from holdwater.inputs.logs.logged import Log, Logged, LoggedRows, dicts_in, last_asked

FORM = "chat messages"


def recognise(row: RawRow, name: str) -> Log | None:
    return Log(FORM) if any("role" in turn for turn in _turns(row)) else None


def _turns(row: RawRow) -> list[RawRow]:
    given = next((value for name, value in row.items() if folded(name) == "messages"), None)
    return dicts_in(json_list(given) if isinstance(given, str) else given)


class Chats:
    def __init__(self) -> None:
        self._numbers = count()

    def questions(self, rows: RawRows, _: Log) -> LoggedRows:
        for (where, row), number in zip(rows, self._numbers, strict=False):
            if isinstance(row, BrokenRow):
                yield where, FailedRow(str(row))
                continue
            names = {folded(name): name for name in row}
            row_id, turns = row[names["id"]] if "id" in names else number, _turns(row)
            # An earlier turn of the assistant's may be an example, so it does not stand in.
            if not turns or turns[-1].get("role") not in ("assistant", "model"):
                cause = "its `messages` do not end with the assistant's reply; name another with --column text=THEIRS"
                yield where, FailedRow(cause, row_id)
                continue
            cells = {name: value for name, value in row.items() if folded(name) not in ("id", "messages")}
            if "question" not in names:
                cells["question"] = last_asked(turns)
            yield where, Logged(row_id, [turns[-1]], cells, row, {}, has_original=False)
