"""What every stage needs in order to ask the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from holdwater.engine.generation import Engine, Message, Reply, Request
from holdwater.meter import Meter
from holdwater.scoring.probing.prompts import Prompts
from holdwater.scoring.probing.question import Question
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.replies import read_reply, split_thinking

_ANSWER_TOKENS = 24
_THROUGH_FIRST_WORDED_LINE = re.compile(r"\W*[^\n]*")


@dataclass(frozen=True)
class Asker:
    engine: Engine
    settings: ProbeSettings
    meter: Meter

    @property
    def prompts(self) -> Prompts:
        return Prompts(self.settings.templates, self.settings.top_k)

    @property
    def scores_thinking(self) -> bool:
        return self.settings.score_text == "thinking"

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        return self.engine.generate(requests, self.meter) if requests else []

    def ask_for_answers(self, begun: Sequence[tuple[Sequence[Message], str]]) -> list[str | None]:
        """Continues each begun reply with the answer cue, and gives its new last line; None if that is too long."""
        cue = self.prompts.answer_cue
        replies = self.ask(
            [Request(messages, prefill=add_line(text, cue), max_tokens=_ANSWER_TOKENS) for messages, text in begun]
        )
        return [
            None if reply.finish_reason == "prompt_too_long" else cue + _first_line(reply.text) for reply in replies
        ]

    def read(self, text: str | None, finish_reason: str | None, kind: str, question: Question) -> list[str]:
        """A reply's steps or words, as scoring will read them. An unfinished reply has none."""
        reading = read_reply(text or "", kind, question.answer_type, thinking=self.scores_thinking)
        return [] if reading.unfinished or finish_reason == "length" else reading.steps


def add_line(text: str, line: str) -> str:
    return text + line if not text or text.endswith("\n") else f"{text}\n{line}"


def short_reply(reply: Reply, label: str) -> str:
    """The reply to a one-line task, less its thinking and an echoed label. One that was cut off is worth nothing."""
    _, visible, unfinished = split_thinking(reply.text)
    return "" if unfinished or reply.finish_reason != "stop" else visible.strip().removeprefix(label).strip()


def _first_line(text: str) -> str:
    found = _THROUGH_FIRST_WORDED_LINE.match(text)
    return found[0].rstrip() if found else ""
