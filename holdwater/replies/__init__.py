"""Reads a model's reply: its steps or words, its answer and the confidences that it states."""

from holdwater.replies.forms import split_thinking
from holdwater.replies.golds import is_right, read_gold
from holdwater.replies.meaning import same_answer, type_of
from holdwater.replies.questions import type_asked
from holdwater.replies.reading import Reading, declines, read_reply, read_steps
from holdwater.replies.sentences import split_sentences
from holdwater.replies.values import ANSWER_TYPES

__all__ = [
    "ANSWER_TYPES",
    "Reading",
    "declines",
    "is_right",
    "read_gold",
    "read_reply",
    "read_steps",
    "same_answer",
    "split_sentences",
    "split_thinking",
    "type_asked",
    "type_of",
]
