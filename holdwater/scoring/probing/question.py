"""A question as probing sees it, and the replies that it gathers."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from holdwater.engine.generation import Request
from holdwater.replies import Reading, type_asked


@dataclass(slots=True)
class Question:
    id: str
    text: str
    dataset: str | None
    answer_type: str | None
    paraphrases: list[str | None] | None
    """The user's own, unchecked."""
    context: list[str] | None = field(default=None, kw_only=True)
    """The passages to answer from."""

    @property
    def type_wanted(self) -> str:
        """The type of answer that a prompt asks for. The gold has no say in it."""
        return self.answer_type or type_asked(self.text) or "text"

    def seed(self, run_seed: int, *purpose: str | int) -> int:
        """Never depends on the question's position, so a run gives the same replies however it is sharded."""
        digest = hashlib.sha256(json.dumps([run_seed, self.id, *purpose]).encode()).digest()
        return int.from_bytes(digest[:8], "big") >> 1  # engines take a signed 64-bit integer


@dataclass
class Draft:
    """A reply on its way: first its request, then its text and how that reads."""

    question: Question
    kind: str
    role: str
    request: Request
    paraphrase: str | None = None
    text: str | None = None
    finish_reason: str | None = None
    cause: str | None = None
    answer_forced: bool = False
    logprobs: Sequence[float] | None = None
    """Of the reply as it was first written, so without a forced answer."""
    reading: Reading | None = None
