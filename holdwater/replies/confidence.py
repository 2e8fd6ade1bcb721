"""Finds stated confidences, and takes them out of the text around them."""

import re

_FIGURE = (
    r"(?P<figure>-?\d{1,4}(?:\.\d{1,6})?|(?<=[:=] )\.\d{1,6})(?!\d)"
    r"(?: ?(?P<unit>%|percent\b|(?:/|out of) ?(?:100|10|5)\b))?"
)
_LEVEL = r"(?:very )?(?:high|medium|moderate|low|unknown|uncertain|none|n/a|not applicable)\b%?"
_OVERALL = r"(?P<overall>(?:overall|final) )?"
_CLOSE = r"[)\]]?\.?"
_NOTES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # Confidence: 90%
        rf"[(\[]?\b{_OVERALL}(?:step \d{{1,3}} )?confiden(?:ce|t)(?: level| score| rating)?(?: \(0-100%?\))? ?[:=] ?"
        rf"(?=[\d~<\[-]|\.\d|{_LEVEL}|$)(?:{_LEVEL}[ ,(-]{{0,3}})?[~<\[]?(?:{_FIGURE}>?)?{_CLOSE}",
        # with a confidence of 90%
        rf"(?:\b(?:with|and) (?:an? |my )?|\bmy |, |\(|^|(?<=\. )){_OVERALL}confidence(?: level| score)?"
        rf"(?: in (?:this|my|the) (?:answer|step))?(?: of| is| -)? {_FIGURE}{_CLOSE}$",
        # 90% confident
        rf"(?:\bwith (?:an? )?|\bI(?: am|'m) |, |\(|^|(?<=\. )|(?<=- )){_FIGURE} {_OVERALL}confiden(?:ce|t)"
        rf"(?: level| in (?:this|my|the) (?:answer|step))?{_CLOSE}$",
    )
]
# On the last line the figure needs no label: "18, 90%", "18, 90", "Yes (90%)", "12,100%".
_BARE = re.compile(rf"(?:[,;] ?|[ (\[]|^)[<\[]?{_FIGURE}[>\]]?%?{_CLOSE}$", re.IGNORECASE)
_MENTIONS = [
    re.compile(rf"\b{_FIGURE}(?<=%) confiden", re.IGNORECASE),
    re.compile(rf"confidence[a-z ]{{1,40}}{_FIGURE}(?<=%)", re.IGNORECASE),
]
_BARE_LENGTH = 32
_BARE_LEVEL = re.compile(rf"[,.] {_LEVEL}\.?$|, ?[<\[][^<\[]*+$", re.IGNORECASE)
_SEPARATORS = " ,;-–—|"
# The form that the prompts ask for, by look-up.
PERCENTAGES = {f"{percent}%": percent / 100 for percent in range(101)}


def take_notes(text: str) -> tuple[str, float | None, bool]:
    """Return plain `text` without its confidence notes, the last one's value, and whether it says "overall"."""
    if "onfiden" not in text and "ONFIDEN" not in text:
        return text, None, False
    before, _, figure = text.rpartition("Confidence: ")
    if figure in PERCENTAGES and (not before or (before.endswith((", ", ". ")) and "onfiden" not in before)):
        return before.rstrip(_SEPARATORS), PERCENTAGES[figure], False
    for pattern in _NOTES:
        if notes := list(pattern.finditer(text)):
            starts = [0, *(note.end() for note in notes)]
            ends = [*(note.start() for note in notes), len(text)]
            kept = [text[start:end].rstrip(_SEPARATORS).lstrip(" ,;") for start, end in zip(starts, ends, strict=True)]
            return " ".join(filter(None, kept)), _share(notes[-1]), bool(notes[-1]["overall"])
    return text, None, False


def take_overall(phrase: str, expected: bool) -> tuple[str, float | None]:
    """Split the plain text of a final answer from its confidence. `expected` says that the label promised one."""
    before, comma, figure = phrase.rpartition(", ")
    if comma and figure in PERCENTAGES and "onfiden" not in before:
        return before, PERCENTAGES[figure]
    answer, confidence, _ = take_notes(phrase)
    if answer != phrase:
        return answer, confidence
    bare = _BARE.search(phrase, max(0, len(phrase) - _BARE_LENGTH))
    if bare and _is_confidence(bare, phrase[: bare.start()], expected):
        return phrase[: bare.start()].rstrip(_SEPARATORS), _share(bare)
    if not expected:
        return phrase, None
    mention = _MENTIONS[0].search(phrase) or _MENTIONS[1].search(phrase)
    return _BARE_LEVEL.sub("", phrase), _share(mention) if mention else None


def _is_confidence(bare: re.Match[str], answer: str, expected: bool) -> bool:
    if "%" not in bare[0]:  # Not the end of "1,100" or of "July 8, 1971".
        return expected and bare[0].startswith((", ", ";", "(")) and float(bare["figure"]) < 1000
    if not expected:
        return bare[0].startswith(", ")
    if bare[0][0] != " ":
        return bool(answer) or bare[0][0] == ","
    # "Yes 90%" and "18 - 90%" state a confidence; "It rose by 20%" does not.
    return not answer[-1:].islower() or answer.lower() in ("yes", "no", "plausible", "implausible")


def _share(note: re.Match[str]) -> float | None:
    figure, unit = note["figure"], note["unit"] or ""
    if figure is None:
        return None
    value = float(figure)
    if unit[-1:].isdigit():
        value /= int(unit.lower().lstrip("/outf "))
    elif unit or "." not in figure or value > 1:
        value /= 100
    return round(value, 10) if 0 <= value <= 1 else None
