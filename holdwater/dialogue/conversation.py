"""A conversation about one scene. The table answers each question, and the model only words the answer."""

import random
from dataclasses import dataclass, replace

from holdwater.dialogue.compose import compose
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.grounding.findings import Cell, Problem
from holdwater.dialogue.prompt import WORDING_PROMPT, Exchange, Turn, ask
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.settings import ChatSettings, PromptSettings
from holdwater.dialogue.support import is_supported
from holdwater.engine.generation import Engine
from holdwater.errors import InputError, ModelError
from holdwater.meter import Meter

_RETRY_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Answer:
    text: str
    turn: str
    cells: tuple[Cell, ...]
    """The table's cells that it rests on."""
    problems: tuple[Problem, ...]
    """Empty unless the conversation is `unchecked`."""
    composed: bool
    """True where the text was put together from the table, and is not the model's."""
    tries: int
    """0 for a declined question, which the model is not asked."""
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
        checker, unchecked, top = self._checker, self._settings.unchecked, self.table.predictions[0].label
        asked = checker.read_question(question, earlier=self._earlier)
        facts = compose(self.table, asked)
        text = " ".join(facts)
        system = WORDING_PROMPT if self._prompt.system_prompt is None else self._prompt.system
        turn = Turn(system, self._history, text * (asked.turn != "closing"), question, self._prompt.max_tokens)
        cells, problems, composed, tries = checker.check(asked, text).cells, tuple[Problem, ...](), True, 0
        while composed and tries <= self._settings.retries and (unchecked or asked.turn != "out_of_scope"):
            (reply,), tries = ask(self._engine, [turn], Meter()), tries + 1
            if reply.finish_reason == "prompt_too_long":
                raise ModelError("the question, its facts and the system prompt do not fit the model's window")
            verdict = checker.check(asked, reply.text)
            is_sound = verdict.grounded and reply.finish_reason == "stop"
            if unchecked or (is_sound and is_supported(reply.text, facts, asked, checker.names, top)):
                text, cells, problems, composed = reply.text, verdict.cells, verdict.problems, False
            history, seed = turn.history[reply.forgotten :], self._seeds.getrandbits(63)
            turn = replace(turn, history=history, temperature=_RETRY_TEMPERATURE, seed=seed)
        forgotten = len(self._history) - len(turn.history)
        cited = tuple(token.name for token in checker.names.read(text) if token.symbol == "FEAT")[:1]
        self._history, self._earlier = (*turn.history, Exchange(question, text)), replace(asked, cited=cited)
        return Answer(text, asked.turn, cells, problems, composed, tries, forgotten)
