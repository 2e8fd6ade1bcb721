"""Coarser steps for long prose: whole paragraphs, and none that only stall."""

import math
import re
from collections.abc import Iterator

from holdwater.replies.markup import plain, simplify
from holdwater.replies.reading import Reading

_BLANK_LINE = re.compile(r"\n\s*\n")
_EDGE = 16  # characters by which a step is found again in the text
_REACH = 20_000  # how far ahead to look, so that the search stays linear

_STALLING = (
    "h+m+|u+[hm]+|a+h+a?|o+h+|huh|oops|wait|hold|hang|on|ok|okay|alright|right|well|so|but|and|then|now|therefore|anyway"
    "|actually|maybe|perhaps|no|nope|not|yes|yeah|yep|sure|good|great|correct|interesting|confused|confusing|getting"
    "|let|let's|me|us|i|i'm|am|don't|know|think|see|check|double|verify|try|again|about|second|moment|a(?= )"
    "|it|it's|that|that's|this|is|seems|makes|sense"
)
_STALLING_IN_CHINESE = "嗯|哦|啊|等等|等一下|不对|对|好的|好吧|是的|没错|让我|再|想想|想一想|看看|检查一下"
_FILLER = re.compile(rf"(?:(?:{_STALLING})(?![\w'])|{_STALLING_IN_CHINESE}|[\s.,;:!?…—–。，！？-])++", re.IGNORECASE)


def without_filler(reading: Reading) -> Reading:
    """Drops steps such as "Hmm." and "Wait, no.", which any two traces share."""
    kept = [place for place, step in enumerate(reading.steps) if not _FILLER.fullmatch(step)]
    return reading._replace(
        steps=[reading.steps[place] for place in kept],
        step_confidences=[reading.step_confidences[place] for place in kept],
    )


def in_paragraphs(reading: Reading, text: str) -> Reading:
    """Joins the steps that follow each other in a paragraph of `text`. Numbered steps and list items stay apart."""
    paragraphs: list[list[str]] = []
    stated: list[list[float]] = []
    for step, confidence, gap in zip(reading.steps, reading.step_confidences, _gaps(reading.steps, text), strict=True):
        if gap in ("", " ") and paragraphs:
            paragraphs[-1] += gap, step
        else:
            paragraphs.append([step])
            stated.append([])
        if confidence is not None:
            stated[-1].append(confidence)
    return reading._replace(
        steps=["".join(parts) for parts in paragraphs],
        step_confidences=[math.prod(each) if each else None for each in stated],
    )


def _gaps(steps: list[str], text: str) -> Iterator[str | None]:
    """What stands between each step and the one before. None where the reader reworded it, as it does a table's row."""
    lined = "\n".join(map(plain, _BLANK_LINE.split(simplify(text))))
    flat, end = lined.replace("\n", " "), 0
    for step in steps:
        start = flat.find(step[:_EDGE], end, end + _REACH)
        if start < 0:
            yield None
            continue
        yield lined[end:start]
        if flat.startswith(step, start):
            end = start + len(step)
        else:
            tail = flat.find(step[-_EDGE:], start, start + 2 * len(step))
            end = start + 1 if tail < 0 else tail + len(step[-_EDGE:])
