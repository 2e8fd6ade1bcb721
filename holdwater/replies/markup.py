"""Reduces typography, HTML and Markdown to plain text.

`simplify` keeps what shows a reply's structure: line starts, bold, and the marks of formulas and boxes.
`plain` then drops those from a piece of it.
"""

import html
import re

from holdwater.replies.latex import BOX_CLOSE, BOX_OPEN, DISPLAY, INLINE, latex_to_text

BOLD = "\x06"
_MARKS = (BOLD, DISPLAY, INLINE, BOX_OPEN, BOX_CLOSE)

_RESERVED = "\x00\x01\x02\x03\x04\x05\x06"
_TYPOGRAPHY = {
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
    **dict.fromkeys("\u200b\u2060\ufeff\u00ad\ufe0f\u20e3", ""),
    **dict.fromkeys("\u2028\u2029\u0085", "\n"),
    **dict.fromkeys("−‐‑－", "-"),
    **dict(zip("０１２３４５６７８９％：⁄’．", "0123456789%:/'.", strict=True)),
    **{chr(code): "\ufffd" for code in range(0xD800, 0xE000)},
}
_TYPOGRAPHIC = re.compile(f"[{''.join(_TYPOGRAPHY)}]")
_NARROW_THOUSANDS = re.compile(r"[\u00a0\u2009\u202f](?<=\d.)(?=\d{3}(?!\d))(?!\d{3}(?:\s\d{3}){0,9},\d)")
_TAG = re.compile(
    r"</?(?:br|strong|em|sub|sup|code|span|div|ul|ol|li|answer) ?/?>|<\|\w++\|>|</s>|<<[^<>=\n]++=[^<>\n]++>>"
)
_PAIRED_TAG = re.compile(r"<([biup])>([^<]*+)</\1>")
_ANSWER_TAG = re.compile(r"<answer>((?:[^<]|<(?!/?answer>))++)</answer>")
_ENTITY = re.compile(r"&(?:[a-z]{2,6}|#\d{2,5});")
_BOLD = re.compile(r"\*\*(?:(?<![\w)]\*\*)|(?![\w(]))\*?")
_ITALIC = re.compile(r"\*(?<![\w*)]\*)(?=[^\s*])([^*\n]++)(?<=\S)\*(?![\w(])")
_UNDERSCORED = re.compile(r"_(?<![\w)]_)(_?)(?=[^\s_])([^_\n]++)(?<=\S)_\1(?!\w)")
_CODE = re.compile(r"`(?<!``)([^`\n]++)`(?!`)")
_LINK = re.compile(r"\[([^\[\]\n]++)\]\(https?://[^\s()\[]++\)")


def simplify(text: str) -> str:
    """Return `text` with ordinary spaces and line ends, no LaTeX, and no inline markup but bold."""
    for character in _RESERVED:
        if character in text:
            text = text.replace(character, "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "<" in text:
        text = text.replace("<|begin_of_box|>", BOX_OPEN).replace("<|end_of_box|>", BOX_CLOSE)
        text = _PAIRED_TAG.sub(r"\2", _ANSWER_TAG.sub(r"\nFinal answer: \1\n", text))
        text = _TAG.sub(_replace_tag, text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = _TYPOGRAPHIC.sub(lambda found: _TYPOGRAPHY[found[0]], _NARROW_THOUSANDS.sub(",", text))
    if "\\" in text or "$" in text or "{" in text:
        text = latex_to_text(text)
    if "*" in text:
        text = _BOLD.sub(BOLD, text)
        if "*" in text:
            text = _ITALIC.sub(r"\1", text)
    if "_" in text:
        text = _UNDERSCORED.sub(r"\2", text)
    if "`" in text:
        text = _CODE.sub(r"\1", text)
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    return text


def plain(text: str) -> str:
    """Return a piece of simplified text without marks, on one line, with single spaces."""
    if text.isprintable():
        if "  " not in text:
            return text.strip()
    else:
        text = unmarked(text)
    return " ".join(text.split())


def unmarked(text: str) -> str:
    for mark in _MARKS:
        if mark in text:
            text = text.replace(mark, "")
    return text


def _replace_tag(tag: re.Match[str]) -> str:
    if tag[0] == "<answer>":  # With no closing tag it is an echo of the prompt's template.
        return tag[0]
    return {"<br": " ", "<li": "\n- "}.get(tag[0][:3], "^" if tag[0] == "<sup>" else "")
