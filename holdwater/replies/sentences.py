"""Splits prose into sentences."""

import re
from collections.abc import Callable
from functools import cache

_INNER_STOP = re.compile(r"[.!?\n。！？؟।](?!\d|$)")
# The library compares each full stop with each quotation, which is quadratic unless it sees bounded pieces.
_WINDOW = 2000
# After "5!" or "3 ft.", these carry on a formula or a clause.
_CARRIES_ON = tuple("=×÷/+,;)")


def split_sentences(text: str) -> list[str]:
    """Return the sentences of `text`, stripped. Nothing but white space is lost."""
    text = text.strip()
    if not _INNER_STOP.search(text):
        return [text] if text else []
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # Rust refuses lone surrogates.
    sentences: list[list[str]] = []
    for piece in _segment(text):
        if sentences and (piece.startswith(_CARRIES_ON) or not any(map(str.isalnum, piece))):
            sentences[-1].append(piece)
        else:
            sentences.append([piece])
    return [sentence for pieces in sentences if (sentence := "".join(pieces).strip())]


def _segment(text: str) -> list[str]:
    segment = _segmenter()
    pieces: list[str] = []
    start = 0
    while len(text) - start > _WINDOW:
        window = text[start : start + _WINDOW]
        found = segment("en", window)
        # The window's edge cuts its last sentence, so the next window starts there.
        cut = window.rfind(found[-1]) if found else 0
        if cut >= _WINDOW // 4:
            pieces += found[:-1]
        else:
            cut = max(window.rfind(" ", _WINDOW // 4), 0) or _WINDOW
            pieces += segment("en", window[:cut])
        start += cut
    return pieces + segment("en", text[start:])


@cache
def _segmenter() -> Callable[[str, str], list[str]]:
    from sentencex import segment

    return segment
