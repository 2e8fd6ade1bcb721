"""What a tool's reader knows of its file, and how it turns what it finds there into a row for each reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from holdwater.engine.generation.reply_objects import as_dict
from holdwater.inputs.cells import FailedRow, RawRow, RawRows, as_text, as_turns, last_asked
from holdwater.inputs.columns import picked


@dataclass
class Log:
    form: str
    task: str | None = None
    """Set where ids mean something only within the file."""
    no_replies: str | None = None
    """Why the file has nothing to score."""
    prefix: str = ""
    mapped: Mapping[str, str] = field(default_factory=dict)

    def rows(
        self,
        where: str,
        source: RawRow,
        cells: RawRow,
        replies: list[Any],
        marks: RawRow | None = None,
        has_original: bool = True,
    ) -> RawRows:
        """`source` is the tool's own row, in which --column may name a field. `marks` judge the first reply alone."""
        cells, marks = cells | {"id": self._id(cells["id"])}, marks or {}
        if self.mapped:
            cells |= picked(source, self.mapped.values())
            if (theirs := self.mapped.get("id")) in cells and (theirs != "id" or "id" in source):
                cells[theirs] = self._id(cells[theirs])
        if "samples" in self.mapped:
            yield where, cells | marks | {self.mapped["samples"]: replies}
            return
        for number, reply in enumerate(replies, 1):
            place = f"{where}, reply {number}" if len(replies) > 1 else where
            # Under an id of the user's choosing, several rows may have a first reply.
            role = "original" if has_original and number == 1 and "id" not in self.mapped else "sample"
            yield place, {"role": role if reply is not None else "sample", **cells, **marks, "text": reply}
            marks = {}

    def failed(self, cause: object, row_id: object = None) -> FailedRow:
        return FailedRow(str(cause), self._id(row_id))

    def _id(self, given: object) -> object:
        return f"{self.prefix}{as_text(given, 'id')}" if self.prefix and isinstance(given, str | int) else given


def asked(prompt: object) -> RawRow:
    """The cells for a prompt, which is text, turns, or a whole request to any of the APIs."""
    if isinstance(request := prompt, dict):
        prompt = next(filter(None, map(request.get, ("messages", "contents", "input", "prompt"))), None)
        names = ("system", "instructions", "systemInstruction", "system_instruction")
        if system := next(filter(None, map(request.get, names)), None):
            turns = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
            prompt = [{"content": system, **as_dict(system), "role": "system"}, *turns]
    if isinstance(prompt, str):
        return {"question": prompt}
    turns = as_turns(prompt)
    return {"question": last_asked(turns), "conversation": turns}


def single_values(fields: object, prefix: str) -> RawRow:
    return {f"{prefix}{name}": value for name, value in as_dict(fields).items() if not isinstance(value, list | dict)}
