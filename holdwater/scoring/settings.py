"""How explanations are compared, and the limits beyond which one is refused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from holdwater.options import Count, Seeded, option
from holdwater.replies import Reading, read_reply, split_thinking
from holdwater.replies.paragraphs import in_paragraphs, without_filler

MAX_REPLY_CHARACTERS = 1_000_000
MAX_STEPS = 5_000
MAX_PROBES = 4_096
LIMITS = {"reply_characters": MAX_REPLY_CHARACTERS, "steps": MAX_STEPS, "probes": MAX_PROBES}

# Pairs for each row and column of a comparison: rough means over the replies in docs/scores.md.
_SAVED_PER_LINE = 0.55
_SCREENED_PER_LINE = {"mutual": 0.7, "forward": 1.2, "soft": 1.3}


@dataclass(frozen=True)
class MatchSettings(Seeded):
    panel = "Scoring"
    entailment: Literal["mutual", "forward", "soft"] = option("mutual", "Says when two steps match.", binds=True)
    top_k: Count = option(3, "How many ranked words or cited features are compared.", binds=True)


@dataclass(frozen=True)
class ScoringSettings(MatchSettings):
    score_text: Literal["reply", "thinking"] = option(
        "reply", "Which part of a thinking model's output is scored.", binds=True
    )
    steps: Literal["sentence", "paragraph"] = option("sentence", "How prose is cut into steps.", binds=True)
    # As many as a shard is sized to hold, which takes about 0.6 GB.
    max_pairs: Count = option(2_000_000, "A question with more pairs of steps is marked too_large.", binds=True)
    screen: bool = option(False, "Ask the NLI model only about steps that look alike: faster, not exact.", binds=True)
    match_unrelated: bool = option(False, "Let steps that share few keywords match, as the paper does.", binds=True)

    def expected_pairs(self, steps: int, probe_steps: Sequence[int]) -> float:
        """About how many pairs the model is asked for a chain of so many steps, with probes of so many."""
        cells, lines = _cells_and_lines(steps, probe_steps)
        exact = max(cells - _SAVED_PER_LINE * lines, cells / 2)
        return min(exact, _SCREENED_PER_LINE[self.entailment] * lines) if self.screen else exact

    def too_many_pairs(self, steps: int, probe_steps: Sequence[int]) -> str | None:
        """Why a chain of so many steps is not compared with probes of so many, if it is not."""
        cells, lines = _cells_and_lines(steps, probe_steps)
        pairs = min(cells, lines) if self.screen else cells
        if pairs <= self.max_pairs:
            return None
        ways_out = "--measure answers" if self.screen else "--screen or --measure answers"
        return f"{pairs:,} pairs of steps; --max-pairs is {self.max_pairs:,}. Raise it, or use {ways_out}"

    def read(self, text: str, kind: str, answer_type: str | None, question: str | None = None) -> Reading:
        thinking = self.score_text == "thinking"
        reading = read_reply(text, kind, answer_type, thinking=thinking, question=question)
        if kind == "tokens":
            return reading
        if self.steps == "paragraph":
            thoughts, visible, _ = split_thinking(text)
            reading = in_paragraphs(reading, thoughts if thinking else visible)
        return without_filler(reading) if thinking else reading


def _cells_and_lines(steps: int, probe_steps: Sequence[int]) -> tuple[int, int]:
    """Of a question's matrices. A line is a row or a column."""
    return steps * sum(probe_steps), steps * len(probe_steps) + sum(probe_steps)
