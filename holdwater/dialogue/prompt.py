"""Builds one turn's request, and asks with as much history as the model's window holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from holdwater.engine.generation import Engine, Message, Request
from holdwater.meter import Meter
from holdwater.replies import split_thinking

PENALTY = 0.3
WORDING_PROMPT = "Answer the question by repeating all of its facts, with the same names and numbers. Add nothing."


class Exchange(NamedTuple):
    question: str
    answer: str


@dataclass(frozen=True)
class Turn:
    system: str
    history: tuple[Exchange, ...]
    """Without their facts, which would fill the window."""
    facts: str
    question: str
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0

    def request(self) -> Request:
        messages: list[Message] = [{"role": "system", "content": self.system}]
        for question, answer in self.history:
            messages += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        asked = f"Facts:\n{self.facts}\nQuestion: {self.question}" if self.facts else self.question
        messages.append({"role": "user", "content": asked})
        request = Request(messages, temperature=self.temperature, max_tokens=self.max_tokens, seed=self.seed)
        return replace(request, frequency_penalty=PENALTY, presence_penalty=PENALTY)


class Answered(NamedTuple):
    text: str
    """Less any thinking."""
    finish_reason: str
    forgotten: int
    """How many of the oldest exchanges were left out."""
    cause: str | None


def ask(engine: Engine, turns: Sequence[Turn], meter: Meter) -> list[Answered]:
    """One batch. Where the window leaves no room for the answer, the older half of the history goes, until it does."""
    answers: dict[int, Answered] = {}
    waiting = dict(enumerate(turns))
    while waiting:
        replies = engine.generate([turn.request() for turn in waiting.values()], meter)
        again = {}
        for (place, turn), reply in zip(waiting.items(), replies, strict=True):
            is_cut_early = reply.finish_reason == "length" and 0 < reply.tokens < turn.max_tokens
            if turn.history and (is_cut_early or reply.finish_reason == "prompt_too_long"):
                again[place] = replace(turn, history=turn.history[(len(turn.history) + 1) // 2 :])
            else:
                forgotten = len(turns[place].history) - len(turn.history)
                text = split_thinking(reply.text)[1].strip()
                answers[place] = Answered(text, reply.finish_reason, forgotten, reply.cause)
        waiting = again
    return [answers[place] for place in range(len(turns))]
