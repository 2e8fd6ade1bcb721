"""How an answer sounds: its sentiment, and how often it uses each list's terms."""

import re
from functools import cache, lru_cache
from typing import Any

from holdwater.dialogue.schema import WORD_LIMIT
from holdwater.dialogue.terms import Terms, Words

_SHORTEST_INFLECTED = 4  # or "hi" would match "his"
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


@lru_cache(maxsize=64)
def terms_pattern(terms: Words) -> re.Pattern[str]:
    """The longest first, so that "in contrast" is one hit."""
    forms = [r"\s+".join(map(_inflected, term.lower().split())) for term in sorted(terms, key=len, reverse=True)]
    return re.compile(rf"(?<!\w)(?:{'|'.join(forms) or '(?!)'})(?!\w|\.e\.)", re.IGNORECASE)


def _inflected(word: str) -> str:
    if len(word) < _SHORTEST_INFLECTED or not word.isalpha():
        return re.escape(word)
    if word.endswith("e"):
        return f"{word[:-1]}(?:e|es|ed|ing)"
    if word.endswith("y") and word[-2] not in "aeiou":
        return f"{word[:-1]}(?:y|ies|ied|ying)"
    if re.search("[^siu]s$", word):
        return f"{word}?"
    return f"{word}(?:s|es|{word[-1]}?(?:ed|ing))?"


@cache
def _vader() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()
