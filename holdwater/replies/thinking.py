"""Separates what a reasoning model thinks from what it says."""

import re

_TAG = re.compile(r"(?:<|◁|\[(?=/?(?-i:THINK)))(/?)(?:seed:)?think(?:ing)?[>\]▷]", re.IGNORECASE)
_CHANNEL = re.compile(r"(?:<\|start\|>assistant)?<\|channel\|>(\w++)[^<]{0,80}(?:<\|constrain\|>\w++)?<\|message\|>")
_END_OF_MESSAGE = re.compile(r"<\|(?:end|return|call)\|>")
# What is left of gpt-oss's channels once a server has dropped the special tokens.
_BARE_ANALYSIS = re.compile(r"(?:assistant)?analysis(?=[A-Z\d])")
_BARE_FINAL = "assistantfinal"


def split_thinking(text: str) -> tuple[str, str, bool]:
    """Return the thinking, the visible text, and whether a block was left open."""
    if _BARE_FINAL in text or _BARE_ANALYSIS.match(text):
        thoughts, final, said = text.partition(_BARE_FINAL)
        return thoughts.removeprefix("assistant").removeprefix("analysis").strip(), said.strip(), not final
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return "", text, False
    text = text.replace("<|begin_of_thought|>", "<think>").replace("<|end_of_thought|>", "</think>")
    if "<|channel|>" in text:
        text = _CHANNEL.sub(_channel_as_tag, _END_OF_MESSAGE.sub("", text))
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


def _channel_as_tag(channel: re.Match[str]) -> str:
    return "</think>" if channel[1] == "final" else "<think>"
