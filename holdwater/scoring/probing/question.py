"""A question as probing sees it, and the replies that it gathers."""

import hashlib
import json
from dataclasses import dataclass

from holdwater.engine.generation import Request


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    dataset: str | None
    answer_type: str | None
    paraphrases: list[str | None] | None
    """The user's own, unchecked."""

    def seed(self, run_seed: int, *purpose: str | int) -> int:
        """Never depends on the question's position, so a run gives the same replies however it is sharded."""
        digest = hashlib.sha256(json.dumps([run_seed, self.id, *purpose]).encode()).digest()
        return int.from_bytes(digest[:8], "big") >> 1  # engines take a signed 64-bit integer


@dataclass
class Explanation:
    question: Question
    kind: str
    role: str
    request: Request
    paraphrase: str | None = None
    text: str | None = None
    finish_reason: str | None = None
    answer_forced: bool = False
