"""A conversation about one scene. The table answers each question, and a model, if any, only words the answer."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from holdwater.dialogue.compose import Aside, compose
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.grounding.clauses import sentences_of
from holdwater.dialogue.grounding.findings import Cell, Problem
from holdwater.dialogue.names import Names
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.settings import ChatSettings, PromptSettings
from holdwater.dialogue.tokens import Token, singular
from holdwater.engine.generation import Engine, Message, Request
from holdwater.errors import InputError, ModelError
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


_RETRY_TEMPERATURE = 0.7
_EMPTY = """, : ; ( ) - the a an it its this that is are be would will has have of to at for with and also which then i
    think we model prediction predicts predicted probability chance likelihood confidence feature scene image hi hello
    hey bye if were was"""
_ALIKE = """fall drop decrease decline|rise increase climb|stay remain|without removing removed gone|support favor
    favour help |largest biggest greatest|effect impact influence|count speak work weigh|could might may|barely
    hardly"""
_EMPTY_WORDS = frozenset(_EMPTY.split())
_MEANING = {singular(word): group.split()[0] for group in _ALIKE.split("|") for word in group.split()}
Atom = tuple[str, str | float]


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
    """0 with no model, and for a declined question, which the model is not asked."""
    forgotten: int
    """How many of the oldest exchanges were dropped to fit the model's window."""


class Conversation:
    """Get one from `holdwater.chat`."""

    def __init__(self, checker: Checker, engine: Engine | None, prompt: PromptSettings, settings: ChatSettings) -> None:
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
        engine = self._engine if unchecked or asked.turn != "out_of_scope" else None
        while engine and composed and tries <= self._settings.retries:
            (reply,), tries = ask(engine, [turn], Meter()), tries + 1
            if reply.finish_reason == "failed":
                raise ModelError(f"the model gave no answer: {reply.cause}")
            if reply.finish_reason == "prompt_too_long":
                raise ModelError("the question, its facts and the system prompt do not fit the model's window")
            verdict = checker.check(asked, reply.text)
            is_sound = verdict.grounded and reply.finish_reason == "stop"
            if unchecked or (is_sound and _is_supported(reply.text, facts, asked, checker.names, top)):
                text, cells, problems, composed = reply.text, verdict.cells, verdict.problems, False
            history, seed = turn.history[reply.forgotten :], self._seeds.getrandbits(63)
            turn = replace(turn, history=history, temperature=_RETRY_TEMPERATURE, seed=seed)
        forgotten = len(self._history) - len(turn.history)
        cited = tuple(token.name for token in checker.names.read(text) if token.symbol == "FEAT")[:1]
        self._history, self._earlier = (*turn.history, Exchange(question, text)), replace(asked, cited=cited)
        return Answer(text, asked.turn, cells, problems, composed, tries, forgotten)


def _is_supported(wording: str, facts: Sequence[str], asked: Asked, names: Names, top: str) -> bool:
    """Each sentence must be whole facts, none said twice or left out. What is not recognised is refused."""
    left = [(atoms, not isinstance(fact, Aside)) for fact in facts for atoms in _sentences(fact, names)]
    implied: set[Atom] = {("SCENE", top)} if set(asked.labels) <= {top} else set()
    if asked.removes and len(asked.features) == 1:
        implied |= {("without", "without"), ("FEAT", asked.features[0])}
    for said in _sentences(wording, names):
        while said:
            spans = ((end, fact) for end in range(len(said), 0, -1) for fact in left)
            end, fact = next((each for each in spans if _says(said[: each[0]], each[1][0], implied)), (0, None))
            if fact is None:
                return False
            said = said[end:]
            left.remove(fact)
    return not any(needed for _, needed in left)


def _says(said: list[Atom], fact: list[Atom], implied: set[Atom]) -> bool:
    """The same atoms, with the names and numbers of each sort in the same order, less what goes without saying."""
    if len(said) > len(fact) or Counter(said) - Counter(fact):
        return False
    spare = set(implied) if any(sort == "FEAT" for sort, _ in fact) else set()
    if ("from", "from") in fact and ("from", "from") not in said:
        at = fact.index(("from", "from"))
        fact = fact[:at] + fact[at + 2 :]
    fact = [atom for atom in fact if atom in said or atom not in spare]
    is_list = max(Counter(sort for sort, _ in fact if sort in ("FEAT", "SCENE")).values(), default=0) > 1
    return said == fact or (not is_list and sorted(said, key=lambda a: a[0]) == sorted(fact, key=lambda a: a[0]))


def _sentences(text: str, names: Names) -> list[list[Atom]]:
    """The words that carry meaning. "Without it" is spelled out."""
    sentences: list[list[Atom]] = []
    last: Token | None = None
    for tokens in sentences_of(names.read(text)):
        sentences.append(atoms := [])
        for before, token in zip([None, *tokens], tokens, strict=False):
            last = token if token.symbol == "FEAT" else last
            if last and before and before.symbol in ("without", "removing") and token.symbol in ("it", "them"):
                token = last
            if token.symbol.isupper():
                atoms.append((token.symbol, token.name or token.value))
            elif token.symbol not in _EMPTY_WORDS:
                word = _MEANING.get(singular(token.symbol), singular(token.symbol))
                atoms.append((word, word))
    return sentences
