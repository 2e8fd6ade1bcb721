"""Builds one turn's request, and asks with as much history as the model's window holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from holdwater.engine.generation import Engine, Message, Reply, Request
from holdwater.meter import Meter
from holdwater.scoring.replies import split_thinking

PENALTY = 0.3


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
        return Request(
            [*messages, {"role": "user", "content": asked}],
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            seed=self.seed,
            frequency_penalty=PENALTY,
            presence_penalty=PENALTY,
        )


class Answered(NamedTuple):
    text: str
    """Less any thinking."""
    finish_reason: str
    forgotten: int
    """How many of the oldest exchanges were left out."""


@cache
def default_system_prompt() -> str:
    return files(__package__).joinpath("system_prompt.txt").read_text(encoding="utf-8").strip()


def ask(engine: Engine, turns: Sequence[Turn], meter: Meter) -> list[Answered]:
    """One batch. Where the window leaves no room for the answer, the older half of the history goes, until it does."""
    answers: dict[int, Answered] = {}
    waiting = dict(enumerate(turns))
    while waiting:
        replies = engine.generate([turn.request() for turn in waiting.values()], meter)
        again = {}
        for (place, turn), reply in zip(waiting.items(), replies, strict=True):
            if turn.history and _lacked_room(reply, turn.max_tokens):
                again[place] = replace(turn, history=turn.history[(len(turn.history) + 1) // 2 :])
            else:
                forgotten = len(turns[place].history) - len(turn.history)
                answers[place] = Answered(split_thinking(reply.text)[1].strip(), reply.finish_reason, forgotten)
        waiting = again
    return [answers[place] for place in range(len(turns))]


def _lacked_room(reply: Reply, max_tokens: int) -> bool:
    cut_early = reply.finish_reason == "length" and 0 < reply.tokens < max_tokens
    return cut_early or reply.finish_reason == "prompt_too_long"
