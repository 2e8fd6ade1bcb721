"""Reads a model's reply: its steps or words, its answer and the confidences that it states."""

from holdwater.scoring.replies.reading import Reading, read_reply, read_steps
from holdwater.scoring.replies.sentences import split_sentences
from holdwater.scoring.replies.thinking import split_thinking
from holdwater.scoring.replies.values import ANSWER_TYPES, Gold, read_gold, same_answer

__all__ = [
    "ANSWER_TYPES",
    "Gold",
    "Reading",
    "read_gold",
    "read_reply",
    "read_steps",
    "same_answer",
    "split_sentences",
    "split_thinking",
]
