"""What every stage needs in order to ask the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from holdwater.engine.generation import Engine, Message, Reply, Request
from holdwater.meter import Meter
from holdwater.replies import split_thinking
from holdwater.scoring.probing.prompts import Prompts
from holdwater.scoring.probing.question import Question
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.settings import ScoringSettings

_ANSWER_TOKENS = 24
_THROUGH_FIRST_WORDED_LINE = re.compile(r"\W*[^\n]*")


@dataclass(frozen=True)
class Asker:
    engine: Engine
    settings: ProbeSettings
    scoring: ScoringSettings
    meter: Meter

    @cached_property
    def prompts(self) -> Prompts:
        return self.settings.prompts(self.scoring.top_k)

    @property
    def scores_thinking(self) -> bool:
        return self.scoring.score_text == "thinking"

    @property
    def can_continue(self) -> bool:
        """Whether the engine can go on from a started reply, which some servers can't."""
        return bool(getattr(self.engine, "can_continue", True))

    def prefill(self, name: str) -> str:
        """The label that starts the reply to a one-line task. Without it, a model may think first."""
        return self.prompts.label(name) if self.can_continue else ""

    def request(
        self, question: Question, kind: str, role: str = "original", number: int = 0, text: str | None = None
    ) -> Request:
        """Asks for an explanation, of the question or of `text` in its place. Only samples have a temperature."""
        return Request(
            self.prompts.explanation("weighted" if role == "weighted" else kind, question, text or question.text),
            temperature=self.settings.temperature if role == "sample" else 0.0,
            max_tokens=self.settings.max_tokens,
            seed=question.seed(self.settings.seed, kind, role, number),
        )

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        return self.engine.generate(requests, self.meter) if requests else []

    def ask_for_answers(self, begun: Sequence[tuple[Sequence[Message], str]]) -> list[str | None]:
        """Continues each begun reply with the answer cue, and gives its new last line.

        That is None if the prompt is too long, or the engine can't continue a reply.
        """
        if not (begun and self.can_continue):
            return [None] * len(begun)
        cue = self.prompts.answer_cue
        replies = self.ask(
            [Request(messages, prefill=add_line(text, cue), max_tokens=_ANSWER_TOKENS) for messages, text in begun]
        )
        return [None if reply.is_missing else cue + _first_line(reply.text) for reply in replies]


class Retry(NamedTuple):
    text: str
    """With the request's prefill."""
    answer: str | None
    """None if the reply is unfinished, or gives none even after the answer cue."""


def ask_again(asked: Sequence[tuple[Question, Request]], asker: Asker) -> list[Retry]:
    """Asks for chains once more, under some change. The answer cue follows for those that state no answer."""
    retries: list[Retry] = []
    lacking = []
    for (question, request), reply in zip(asked, asker.ask([request for _, request in asked]), strict=True):
        text = request.prefill + reply.text
        reading = asker.scoring.read(text, "cot", question.answer_type, question.text)
        is_whole = reply.finish_reason == "stop" and not reading.unfinished
        if is_whole and asker.can_continue and (reading.answer is None or not reading.states_answer):
            lacking.append(len(retries))
        retries.append(Retry(text, reading.answer if is_whole else None))
    lines = asker.ask_for_answers([(asked[at][1].messages, retries[at].text) for at in lacking])
    for at, line in zip(lacking, lines, strict=True):
        if line is not None:
            question, text = asked[at][0], add_line(retries[at].text, line)
            retries[at] = Retry(text, asker.scoring.read(text, "cot", question.answer_type, question.text).answer)
    return retries


def add_line(text: str, line: str) -> str:
    return text + line if not text or text.endswith("\n") else f"{text}\n{line}"


def short_reply(reply: Reply, label: str) -> str:
    """The reply to a one-line task, less its thinking and an echoed label. One that was cut off is worth nothing."""
    _, visible, unfinished = split_thinking(reply.text)
    return "" if unfinished or reply.finish_reason != "stop" else visible.strip().removeprefix(label).strip()


def _first_line(text: str) -> str:
    found = _THROUGH_FIRST_WORDED_LINE.match(text)
    return found[0].rstrip() if found else ""
