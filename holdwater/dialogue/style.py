"""How an answer sounds: its sentiment, and how often it uses each list's terms."""

from functools import cache
from typing import Any

from holdwater.dialogue.schema import WORD_LIMIT
from holdwater.dialogue.terms import Terms, terms_pattern

_LONGEST_FOR_VADER = 20_000  # its time grows with the square of the length


def measure_style(answer: str, phase: str, terms: Terms) -> dict[str, Any]:
    words = sum(any(map(str.isalnum, word)) for word in answer.split())
    if not words:
        return {"words": 0, "over_limit": False}
    lists = {"social_cues": getattr(terms, phase), "pronouns": terms.pronouns, "jargon": terms.jargon}
    lists |= {"causal_terms": terms.causal, "contrastive_terms": terms.contrastive}
    tone = _vader().polarity_scores(answer) if len(answer) <= _LONGEST_FOR_VADER else {}
    return {name: len(terms_pattern(listed).findall(answer)) / words for name, listed in lists.items()} | {
        "words": words,
        "over_limit": words > WORD_LIMIT,
        "sentiment": tone.get("compound"),
        **{f"sentiment_{name}": tone.get(name[:3]) for name in ("positive", "neutral", "negative")},
    }


@cache
def _vader() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()
