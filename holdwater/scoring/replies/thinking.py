"""Separates what a reasoning model thinks from what it says."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


def split_thinking(text: str) -> tuple[str, str, bool]:
    """Return the thinking, the visible text, and whether a block was left open."""
    if "<" not in text:
        return "", text, False
    first, *rest = _TAG.split(text)
    if not rest:
        return "", text, False
    thinking: list[str] = []
    visible: list[str] = []
    # A closing tag that comes first ends a block which the prompt opened.
    (thinking if rest[0] else visible).append(first)
    for closes, piece in zip(rest[::2], rest[1::2], strict=True):
        (visible if closes else thinking).append(piece)
    return "\n".join(thinking).strip(), "\n".join(visible).strip(), not rest[-2]
