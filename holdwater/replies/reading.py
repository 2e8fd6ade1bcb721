"""From a reply to all that is scored in it."""

from typing import NamedTuple

from holdwater.replies.answers import CONCLUSION, Found, find_answer
from holdwater.replies.forms import split_thinking, usual_form
from holdwater.replies.formulas import is_formula
from holdwater.replies.markup import simplify
from holdwater.replies.quantities import split_period
from holdwater.replies.questions import Asked, asked_in
from holdwater.replies.steps import find_steps
from holdwater.replies.values import is_refusal, type_of
from holdwater.replies.words import comparable_word, find_words


class Reading(NamedTuple):
    steps: list[str]
    """The steps of a chain, or words by rank."""
    step_confidences: list[float | None]
    """For each step its stated confidence, or for each word its weight, from 0 to 1."""
    answer: str | None
    """Normalised. `same_answer` tells whether two mean the same."""
    confidence: float | None
    """The stated overall confidence, from 0 to 1."""
    states_answer: bool
    """Whether the reply says what its answer is, rather than just ending on it."""
    unfinished: bool
    """Whether a `<think>` block never closed."""
    phrase: str | None = None
    """The words that held the answer."""


def read_reply(
    text: str, kind: str = "cot", answer_type: str | None = None, thinking: bool = False, question: str | None = None
) -> Reading:
    """Read raw text. With `thinking` the steps come from the `<think>` block; the answer never does."""
    thoughts, visible, unfinished = split_thinking(text)
    asked = asked_in(question)
    visible = simplify(usual_form(visible, asked))
    explanation = simplify(thoughts) if thinking else visible
    steps, step_confidences = find_words(explanation) if kind == "tokens" else find_steps(explanation)
    answer, phrase, confidence, stated = _answer(visible, answer_type, asked, is_chain=kind != "tokens")
    return Reading(steps, step_confidences, answer, confidence, stated, unfinished, phrase)


def _answer(text: str, answer_type: str | None, asked: Asked, is_chain: bool) -> Found:
    """A type never changes an answer that has it already, so a run that is scored again reads the same."""
    found = find_answer(text, None, asked, is_chain)
    if answer_type in (None, "text") or (found.answer and type_of(found.answer) == answer_type):
        return found
    found = find_answer(text, answer_type, asked, is_chain)
    return found._replace(answer=found.answer and split_period(found.answer)[0])


def declines(text: str) -> bool:
    """Whether a reply says that it cannot answer."""
    _, visible, _ = split_thinking(text)
    return is_refusal(visible.replace("’", "'"))


def read_steps(
    steps: list[str], kind: str = "cot", answer_type: str | None = None, question: str | None = None
) -> Reading:
    """Read a reply that is already split. Steps stay as they are; words are only made comparable."""
    unstated: list[float | None] = [None] * len(steps)
    if kind == "tokens":  # A word of signs alone stays, or "+" would equal "?".
        return Reading([comparable_word(word) or word.strip() for word in steps], unstated, None, None, False, False)
    _, visible, unfinished = split_thinking("\n".join(steps))
    asked = asked_in(question)
    visible = simplify(usual_form(visible, asked))
    answer, phrase, confidence, stated = _answer(visible, answer_type, asked, is_chain=True)
    # A step is no answer in words, unless it draws a conclusion, or stands alone after a question.
    if answer and not stated and not (question and len(steps) == 1) and not CONCLUSION.match(steps[-1]):
        is_words = type_of(answer) == "text" and not is_formula(answer)
        if is_words or (type_of(answer) == "choice" and not asked.options and answer not in visible):
            answer = phrase = None
    return Reading(list(steps), unstated, answer, confidence, stated, unfinished, phrase)
