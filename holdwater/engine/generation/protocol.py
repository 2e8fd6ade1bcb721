"""What is asked of a language model, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from holdwater.meter import Meter

FINISH_REASONS = ("stop", "length", "prompt_too_long", "failed")

Message = Mapping[str, str]
"""A chat turn: `role` (system, user or assistant) and `content`."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    prefill: str = ""
    """The start of the reply. The model continues it, and the Reply holds only what was added."""
    temperature: float = 0.0
    """0 is greedy. Above that, the whole vocabulary is sampled, with no top-k or top-p."""
    max_tokens: int = 512
    seed: int = 0
    stop: tuple[str, ...] = ()
    """The reply ends before the first of these."""
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    alternatives: int = 0
    """Asks for this many of the likeliest first tokens, in the Reply's `first_token`."""


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str = "stop"
    """`stop` is a whole reply, and `length` one that anything cut off. `prompt_too_long` and `failed` have no text."""
    prompt_tokens: int = 0
    tokens: int = 0
    logprobs: Sequence[float] | None = None
    """The model's own log-probability of each token of `text`, before temperature and penalties."""
    first_token: Mapping[str, float] | None = None
    """The texts and log-probabilities of the likeliest first tokens, if they were asked for and are known."""
    cause: str | None = None
    """Why it failed, or what cut it off if that was not a limit on tokens."""

    @property
    def is_missing(self) -> bool:
        return self.finish_reason in ("prompt_too_long", "failed")


def whole_characters(text: str) -> str:
    """Half an emoji is a lone surrogate, which can be neither stored nor tokenised. It becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Generator(Protocol):
    """A user's own language model."""

    @property
    def name(self) -> str:
        """Identifies the model in a run's manifest."""

    def generate(self, requests: Sequence[Request]) -> Sequence[Reply | str]:
        """One reply for each request, in order."""


class Engine(Protocol):
    """A loaded model, as the jobs see it."""

    def generate(self, requests: Sequence[Request], meter: Meter) -> list[Reply]: ...

    def close(self) -> None:
        """Gives back the model's memory and processes. Nothing is generated after it, and it may be called twice."""
