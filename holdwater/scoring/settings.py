"""How explanations are compared, and the limits beyond which one is refused."""

from dataclasses import dataclass

from holdwater.errors import require_choice, require_count

ENTAILMENT_MODES = ("mutual", "forward", "soft")
SCORED_TEXTS = ("reply", "thinking")

MAX_REPLY_CHARACTERS = 1_000_000
MAX_STEPS = 5_000
MAX_PROBES = 1_000
LIMITS = {"reply_characters": MAX_REPLY_CHARACTERS, "steps": MAX_STEPS, "probes": MAX_PROBES}


@dataclass(frozen=True)
class ScoringSettings:
    entailment: str = "mutual"
    top_k: int = 3
    score_text: str = "reply"
    max_pairs: int = 20_000
    """A question's budget: its original's steps times all its probes' steps."""

    def __post_init__(self) -> None:
        require_choice("entailment", self.entailment, ENTAILMENT_MODES)
        require_count("top_k", self.top_k)
        require_choice("score_text", self.score_text, SCORED_TEXTS)
        require_count("max_pairs", self.max_pairs)
