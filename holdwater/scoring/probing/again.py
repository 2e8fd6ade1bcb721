"""Asks for a chain once more, under some change, and reads the answer that it comes to."""

from collections.abc import Sequence
from typing import NamedTuple

from holdwater.engine.generation import Request
from holdwater.scoring.probing.asking import Asker, add_line
from holdwater.scoring.probing.question import Question


class Retry(NamedTuple):
    text: str
    """With the request's prefill."""
    answer: str | None
    """None if the reply is unfinished, or gives none even after the answer cue."""


def ask_again(asked: Sequence[tuple[Question, Request]], asker: Asker) -> list[Retry]:
    """In two calls: the replies, then the answer cue for those that end without stating one."""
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
