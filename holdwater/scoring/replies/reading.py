"""From a reply to all that is scored in it."""

from typing import NamedTuple

from holdwater.scoring.replies.answers import find_answer
from holdwater.scoring.replies.markup import simplify
from holdwater.scoring.replies.steps import find_steps
from holdwater.scoring.replies.thinking import split_thinking
from holdwater.scoring.replies.words import comparable_word, find_words


class Reading(NamedTuple):
    steps: list[str]
    """The steps of a chain, or words by rank."""
    step_confidences: list[float | None]
    """For each step its stated confidence, or for each word its weight, from 0 to 1."""
    answer: str | None
    """Normalised, so that equal answers are equal strings."""
    confidence: float | None
    """The stated overall confidence, from 0 to 1."""
    states_answer: bool
    """Whether the reply says what its answer is, rather than just ending on it."""
    unfinished: bool
    """Whether a `<think>` block never closed."""


def read_reply(text: str, kind: str = "cot", answer_type: str | None = None, thinking: bool = False) -> Reading:
    """Read raw text. With `thinking` the steps come from the `<think>` block; the answer never does."""
    thoughts, visible, unfinished = split_thinking(text)
    visible = simplify(visible)
    explanation = simplify(thoughts) if thinking else visible
    steps, step_confidences = find_words(explanation) if kind == "tokens" else find_steps(explanation)
    answer, confidence, stated = find_answer(visible, answer_type, is_chain=kind != "tokens")
    return Reading(steps, step_confidences, answer, confidence, stated, unfinished)


def read_steps(steps: list[str], kind: str = "cot", answer_type: str | None = None) -> Reading:
    """Read a reply that is already split. Steps stay as they are; words are only made comparable."""
    unstated: list[float | None] = [None] * len(steps)
    if kind == "tokens":  # A word of signs alone stays, or "+" would equal "?".
        return Reading([comparable_word(word) or word.strip() for word in steps], unstated, None, None, False, False)
    _, visible, unfinished = split_thinking("\n".join(steps))
    answer, confidence, stated = find_answer(simplify(visible), answer_type, is_chain=True)
    return Reading(list(steps), unstated, answer, confidence, stated, unfinished)
