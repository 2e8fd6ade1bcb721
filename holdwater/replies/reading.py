"""From a reply to all that is scored in it."""

import json
import re
from typing import NamedTuple

from holdwater.replies.answers import CONCLUSION, DANGLING_SIGN, Found, find_answer
from holdwater.replies.forms import split_thinking, usual_form
from holdwater.replies.formulas import is_formula
from holdwater.replies.markup import simplify
from holdwater.replies.meaning import type_of
from holdwater.replies.prose import is_sentence
from holdwater.replies.quantities import split_unit
from holdwater.replies.questions import Asked, asked_in
from holdwater.replies.steps import find_steps
from holdwater.replies.values import is_refusal, read_literal
from holdwater.replies.words import comparable_word, find_words

_RAW_ANSWER = re.compile(
    r'(?s:.*)(?:("answer" ?: ?)|<answer>|\[ANSWER\]|answer(?: is:?|\**+:\**+))\s*+(?:```\w*+\s*+)?', re.IGNORECASE
)

_OPEN_MATHS = re.compile(r"\\(?:[\[(](?:[^\\]|\\[^\])])*+|[a-z]++\{[^}]*+)\Z")
_NEVER_ENDS = "its thinking never ends"


class Reading(NamedTuple):
    """A reply as read. Its `STORED` fields are columns of `explanations`."""

    role: str
    text: str | None
    steps: list[str]
    """The steps of a chain, or words by rank."""
    step_confidences: list[float | None]
    """For each step its stated confidence, or for each word its weight, from 0 to 1."""
    answer: str | None = None
    """Normalised. `same_answer` tells whether two mean the same."""
    verbalized_confidence: float | None = None
    """The stated overall confidence, from 0 to 1."""
    status: str = "ok"
    cause: str | None = None
    """Why the status is not `ok`."""
    states_answer: bool = False
    """Whether the reply says what its answer is, rather than just ending on it."""
    phrase: str | None = None
    """The words that held the answer."""

    @property
    def unfinished(self) -> bool:
        return self.status == "unfinished"

    @property
    def votes(self) -> bool:
        """A reply that reasons and gives no answer is a vote for none. One with neither says nothing."""
        return self.role != "weighted" and (self.status == "ok" or self.answer is not None)


STORED = Reading._fields[: Reading._fields.index("status") + 1]


def read_reply(
    text: str, kind: str = "cot", answer_type: str | None = None, thinking: bool = False, question: str | None = None
) -> Reading:
    """Read raw text. With `thinking` the steps come from the `<think>` block; the answer never does."""
    thoughts, raw, is_thinking = split_thinking(text)
    asked, is_chain = asked_in(question), kind != "tokens"
    visible = simplify(usual_form(raw, asked))
    steps, shares = (find_steps if is_chain else find_words)(simplify(thoughts) if thinking else visible)
    breaks_off = (
        is_chain and raw[-1:] not in ".%" and bool(_OPEN_MATHS.search(raw[-200:]) or DANGLING_SIGN.search(raw[-9:]))
    )
    answer, phrase, confidence, stated = _answer(
        raw, visible, answer_type, asked, may_guess=is_chain and not breaks_off
    )
    cause = _NEVER_ENDS if is_thinking else "it breaks off in a formula" if breaks_off else None
    return Reading(
        "original", text, steps, shares, answer, confidence, "unfinished" if cause else "ok", cause, stated, phrase
    )


def _answer(
    raw: str, text: str, answer_type: str | None, asked: Asked, may_guess: bool, is_whole: bool = False
) -> Found:
    """A type never changes an answer that has it already, so a run that is scored again reads the same."""
    found = find_answer(text, None, asked, may_guess, is_whole)
    if answer_type in (None, "text"):
        literal = asked.wants_literal and _literal(raw, found.answer, asked)
        return found._replace(answer=literal, phrase=None) if literal else found
    if found.answer and type_of(split_unit(found.answer)[0]) == answer_type:
        return found
    found = find_answer(text, answer_type, asked, may_guess, is_whole)
    return found._replace(answer=found.answer and re.sub(r" (?:bc|ad|am|pm)$", "", found.answer))


def _literal(raw: str, answer: str | None, asked: Asked) -> str | None:
    """What code gives, from the raw text, in which case, spaces and signs are still as they were written."""
    label = _RAW_ANSWER.match(raw)
    rest = raw[label.end() :] if label else raw.strip()
    if label and label[1]:
        try:
            value = json.JSONDecoder(strict=False).raw_decode(rest)[0]
        except (ValueError, RecursionError):
            return None
        phrase = value if isinstance(value, str) else repr(value)
    elif label or "\n" not in rest:
        phrase = re.split(r"\n|</answer>|\[/ANSWER\]", rest, maxsplit=1)[0].rstrip(" .").strip("`*")
    else:
        return None
    phrase = re.sub(r"^(?:assert .*? ==|[A-Z][\w ]*? returns) `?", "", phrase)
    if literal := read_literal(phrase.strip()):
        return literal
    is_value = re.fullmatch(r"-?(?:0|[1-9]\d*+)(?:\.\d++)?|True|False", phrase)
    is_text = answer and type_of(answer) == "text" and not re.search(r"[\\$]", phrase)
    is_string = (label and label[1]) or (is_text and not is_sentence(phrase, asked))
    return repr(phrase) if is_string and not is_value else None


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
        return Reading("original", None, [comparable_word(word) or word.strip() for word in steps], unstated)
    _, raw, unfinished = split_thinking("\n".join(steps))
    asked = asked_in(question)
    visible = simplify(usual_form(raw, asked))
    found = _answer(raw, visible, answer_type, asked, may_guess=True, is_whole=True)
    # A step is no answer in words, unless it draws a conclusion, or stands alone after a question.
    if found.answer and not found.stated and not (question and len(steps) == 1) and not CONCLUSION.match(steps[-1]):
        value = split_unit(found.answer)[0]
        is_words = type_of(value) == "text" and not is_formula(value)
        if is_words or (type_of(value) == "choice" and not asked.options and value not in visible):
            found = Found(confidence=found.confidence)
    answer, phrase, confidence, stated = found
    status, cause = ("unfinished", _NEVER_ENDS) if unfinished else ("ok", None)
    return Reading("original", None, list(steps), unstated, answer, confidence, status, cause, stated, phrase)
