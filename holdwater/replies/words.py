"""Reads ranked and weighted words."""

import re
import string

from holdwater.replies.answers import CUE, only_says_answer, split_label
from holdwater.replies.confidence import take_notes
from holdwater.replies.markup import plain

_ITEM = re.compile(
    r"(?:#?\d{1,3}(?:[.)](?!\d)|: )|[-*+•] ) ?(?:word ?\d{0,3}: ?)?|(?:word|step) ?\d{0,3}: ?", re.IGNORECASE
)
_NEXT_ITEM = re.compile(r" (?=\d{1,2}[.)] |Word: )")
_FIGURE = r"(\d{1,3}(?:\.\d{1,6})?) ?(%?)"
_WEIGHT = re.compile(rf"\b(?:importance|weight|score)(?: score)? ?[:=] ?{_FIGURE}", re.IGNORECASE)
_BARE_WEIGHT = re.compile(rf"(?:: | [-–—|] | \(|, (?=[\d.]++%)){_FIGURE}\)?[.,]?$")
_RANK_COLUMN = re.compile(r"\| ?(?:rank|#|no\.?|position|order) ?\|", re.IGNORECASE)
_GLOSS = re.compile(r": | [-–—] ")
_COMMA = re.compile(r"(?<!\d),|,(?!\d{3}(?!\d))|[;，、]")
_VERDICT_LINE = re.compile(r"(?:[^,]++, ?)?\d{1,3}%\.?")
_PUNCTUATION = string.punctuation + string.whitespace + "“”‘’«»„–—…•。，、！？¿¡「」（）"
_BULLETS = ("- ", "* ", "+ ", "• ")
_LONGEST_TERM = 6

_Weighted = tuple[str, float | None]


def find_words(text: str) -> tuple[list[str], list[float | None]]:
    """Return the words of simplified text, most important first, and their weights as shares."""
    items: list[str] = []
    others: list[str] = []
    rows = above_table = 0  # The rows of the table that is open, and the items before it.
    is_ranked = False
    gloss_indent = len(text)  # From here on, a bullet explains the word above it.
    for raw in text.split("\n"):
        if not raw or raw.startswith(CUE):
            continue
        line = _without_answer(plain(raw))
        rows = rows + 1 if line.startswith("|") else 0
        indent = len(raw) - len(raw.lstrip())
        if indent >= gloss_indent and line.startswith(_BULLETS):
            line = line[2:]
            if not _WEIGHT.match(line):
                continue
        if item := _ITEM.match(line):
            items.append(line[item.end() :])
            gloss_indent = len(text) if line.endswith(":") or line.startswith(_BULLETS) else indent + 2
        elif items and _WEIGHT.match(line):
            if not _WEIGHT.search(items[-1][-80:]):
                items[-1] += ", " + line[:40]
        elif rows == 1:
            above_table, is_ranked = len(items), bool(_RANK_COLUMN.match(line))
            items += _table_row(line, is_ranked)
        elif rows == 2 and not line.strip("|-: "):
            del items[above_table:]  # The row above a rule is a header, whatever it says.
        elif rows:
            items += _table_row(line, is_ranked)
        elif line and not line.startswith(("```", "#")):
            others.append(line)
    if len(items) == 1:
        items = _split_line(items[0])
    entries = [_entry(item) for item in items or _unlisted(others)]
    return _ranked([entry for entry in entries if entry[0]])


def comparable_word(word: str) -> str:
    """Case-fold a word, and strip the punctuation and markup around it."""
    if word.isalnum():
        return word.casefold()
    core = word.strip(_PUNCTUATION)
    if not core:
        return ""
    before, _, after = word.partition(core)
    # These belong to the word: -5, .5, C++, C#, and the bracket that closes "Kane (wrestler)".
    if core[0].isdigit() and before.endswith(("-", ".")):
        core = before[-1] + core
    if after.startswith(("+", "#")):
        core += after[: len(after) - len(after.lstrip("+#"))]
    elif "(" in core and ")" not in core and ")" in after:
        core += ")"
    return " ".join(core.casefold().split())


def _without_answer(line: str) -> str:
    if ":" in line or line.startswith("#"):
        labelled = split_label(line)
        line = labelled[0] if labelled else take_notes(line)[0]
    return "" if "nswer " in line and only_says_answer(line) else line


def _table_row(line: str, is_ranked: bool) -> list[str]:
    cells = [cell.strip() for cell in line.strip("|").split("|")]
    if len(cells) > 1 and cells[0].isdigit() and (is_ranked or not cells[1][:1].isdigit()):
        cells = cells[1:]
    is_header = cells[0].lower() in ("word", "words", "rank", "#", "token")
    return [] if is_header else [" - ".join(cells[:2])]


def _split_line(line: str) -> list[str]:
    """Split a list that was written on one line."""
    pieces = _NEXT_ITEM.split(line)
    if len(pieces) > 1:
        return [_ITEM.sub("", piece, count=1) for piece in pieces]
    return [line] if _WEIGHT.search(line) or _GLOSS.search(line) else _COMMA.split(line)


def _unlisted(lines: list[str]) -> list[str]:
    """Words without list marks: the first line of short terms between commas, or else a term to a line."""
    alone = []
    for line in lines:
        if _WEIGHT.search(line) or (_BARE_WEIGHT.search(line) and "," not in line):
            alone.append(line)
        elif not _VERDICT_LINE.fullmatch(line):
            label, _, listed = line.partition(": ")
            if not listed or _BARE_WEIGHT.search(line.partition(",")[0]):
                label, listed = "", line
            terms = _split_line(listed) if _ITEM.match(listed) else _COMMA.split(listed)
            short = sum(term.strip().count(" ") < _LONGEST_TERM for term in terms)
            if len(terms) > 1 and short > len(terms) * 2 // 3:
                return [*terms[:-1], terms[-1].removeprefix(" and ")]
            if line.count(" ") < 4 and not line.endswith(":"):
                alone.append(listed if label.lower().endswith(("word", "words")) else line)
    return alone


def _entry(item: str) -> _Weighted:
    if item.isalnum():
        return item.casefold(), None
    weight = _WEIGHT.search(item) or _BARE_WEIGHT.search(item)
    word = _GLOSS.split(item[: weight.start()] if weight else item, maxsplit=1)[0]
    return comparable_word(word), float(weight[1]) if weight else None


def _ranked(entries: list[_Weighted]) -> tuple[list[str], list[float | None]]:
    weights = [weight for _, weight in entries if weight is not None]
    # A figure after just one or two words of a list is part of their gloss, as in "apples: 12".
    if len(weights) * 2 <= len(entries):
        return [word for word, _ in entries], [None] * len(entries)
    whole = 1 if max(weights) <= 1 and any(weight % 1 for weight in weights) else 100
    entries.sort(key=lambda entry: 1 if entry[1] is None else -entry[1])
    shares = [None if weight is None or weight > whole else round(weight / whole, 10) for _, weight in entries]
    return [word for word, _ in entries], shares
