"""A conversation about one scene, in which every answer is checked before it is shown."""

import random
from dataclasses import dataclass, replace

from holdwater.engine.generation import Engine
from holdwater.errors import InputError, ModelError
from holdwater.meter import Meter
from holdwater.perception.dialogue.compose import compose
from holdwater.perception.dialogue.facts import write_facts
from holdwater.perception.dialogue.findings import Cell, Problem
from holdwater.perception.dialogue.grounding import Checker, Verdict
from holdwater.perception.dialogue.prompt import Answered, Exchange, Turn, ask
from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.settings import ChatSettings, PromptSettings

_RETRY_TEMPERATURE = 0.7
_CORRECTIONS = 2


@dataclass(frozen=True)
class Answer:
    text: str
    turn: str
    cells: tuple[Cell, ...]
    """The table's cells that it rests on."""
    problems: tuple[Problem, ...]
    """Empty unless the conversation is `unchecked`."""
    composed: bool
    """True where every try of the model failed, and the text was put together from the table."""
    tries: int
    forgotten: int
    """How many of the oldest exchanges were dropped to fit the model's window."""


class Conversation:
    """Get one from `holdwater.chat`."""

    def __init__(self, checker: Checker, engine: Engine, prompt: PromptSettings, settings: ChatSettings) -> None:
        self.table = checker.table
        self._checker, self._engine, self._prompt, self._settings = checker, engine, prompt, settings
        self._history: tuple[Exchange, ...] = ()
        self._earlier: Asked | None = None
        self._seeds = random.Random(settings.seed)

    def ask(self, question: str) -> Answer:
        """A question that fails or is interrupted leaves the history as it was."""
        if not isinstance(question, str) or not (question := question.strip()):
            raise InputError("the question is empty")
        asked = self._checker.read_question(question, earlier=self._earlier)
        facts = write_facts(self.table, asked)
        turn = Turn(self._prompt.system, self._history, facts, question, self._prompt.max_tokens)
        composed, tries = False, 0
        while True:
            (reply,), tries = ask(self._engine, [turn], Meter()), tries + 1
            if reply.finish_reason == "prompt_too_long":
                raise ModelError("the question, its facts and the system prompt do not fit the model's window")
            turn = replace(turn, history=turn.history[reply.forgotten :])
            text, verdict = reply.text, self._checker.check(asked, reply.text)
            if self._settings.unchecked or _passes(asked, reply, verdict):
                break
            if tries > self._settings.retries:
                composed, text = True, compose(self.table, asked)
                verdict = replace(self._checker.check(asked, text), problems=())
                break
            corrections = [f"Note: {problem.message}." for problem in verdict.problems[:_CORRECTIONS]]
            seed = self._seeds.getrandbits(63)
            turn = replace(
                turn, facts="\n".join([facts, *corrections]).strip(), temperature=_RETRY_TEMPERATURE, seed=seed
            )
        forgotten = len(self._history) - len(turn.history)
        self._history, self._earlier = (*turn.history, Exchange(question, text)), asked
        return Answer(text, asked.turn, verdict.cells, verdict.problems, composed, tries, forgotten)


def _passes(asked: Asked, reply: Answered, verdict: Verdict) -> bool:
    """Saying nothing wrong is not enough: the answer must be whole, and rest on the table."""
    if not verdict.grounded or reply.finish_reason != "stop":
        return False
    if asked.turn == "what_if" and asked.removes:
        return {cell.feature for cell in verdict.quoted if cell.column == "probability_without"} >= set(asked.features)
    return asked.turn in ("closing", "out_of_scope") or bool(verdict.cells)
