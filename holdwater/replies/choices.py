"""Reads the letters of chosen options, written as `C` or `B, D`."""

import re

from holdwater.replies.meaning import LETTERS

_LETTER = r"(?:[(\[][A-Za-z][)\]]|[A-Z]\b\)?)"
_OPENING_CHOICE = re.compile(
    r"\$?(?i:(?:option|choice|letter) )?(?:[(\[]([A-Za-z])[)\]](?![(^\w])"
    r"|([A-Z])(?:[).:,](?: |$)|[。，、]| [-–(]| because| since| is (?:the )?(?:correct|right|best)|$)|([a-j])[).]?$)"
)
_CHOICE = re.compile(
    r"\(([A-Z])\)|(?:\b(?i:option|choice):? |\[\[)([A-Z])\b"
    r"|(?:\b(?:is|go with|pick|choose|select|think|say|\w+ly|but|be|[Ss]o|Therefore)|,) ([A-Z])(?:[).,]|$)"
)
_NAMED = rf"(?i:(?:options?|choices?) )?{_LETTER}"
_MAYBE = r"(?: maybe| possibly| perhaps)?"
_SEVERAL = re.compile(
    rf"(?i:both |either )?{_NAMED}(?:(?:,? (?:and|&|or|and/or){_MAYBE} |[,;/、和] ?){_NAMED}){{1,25}}+"
    r"(?= ?(?:[^\w\s'.=+-]|\.(?!\w)|$)| (?:are|because|since|depending)\b)"
)
_LOWER_CASE = re.compile(r"[a-j](?:(?:,? (?:and|or) |, ?)[a-j]){1,9}\.?")
_RIVAL = re.compile(rf"(?:\bor|/){_MAYBE} (?:option )?(?:\([A-Z]\)|[A-J](?:[).]|$))")
_IS_WRONG = re.compile(r"(?i:option )?\(?[A-Z]\)? (?:is(?: not|n't| wrong| incorrect)|can(?:not|'t))\b")
_GUESS = re.compile(r"\b(?:[Mm]aybe|might be|[Pp]erhaps|could be)\b")
_RUN = re.compile(r"A?B?C?D?E?F?G?H?I?J?")
_REJECTED = re.compile(r"\b(?:not|neither|none|except|wrong|incorrect|other than|out)\b|n't", re.I)


def opening_letters(phrase: str) -> str | None:
    """The letters that a phrase opens with."""
    if phrase.startswith(("['", '["')):
        phrase = re.sub(r"[]['\"]", "", phrase)
    if several := _SEVERAL.match(phrase.upper().replace("AND", "and") if _LOWER_CASE.fullmatch(phrase) else phrase):
        return _listed(several[0])
    return None if _IS_WRONG.match(phrase) else _letter(_OPENING_CHOICE.match(phrase))


def after_letter(phrase: str) -> str:
    letter = _OPENING_CHOICE.match(phrase)
    return phrase[letter.end() :].strip(" .:()-") if letter and len(opening_letters(phrase) or "") == 1 else ""


def is_hedge(phrase: str) -> bool:
    """Whether the phrase leaves a choice open, as "(A) or (C)" does."""
    if len(_GUESS.findall(phrase)) > 1:
        return True
    if "or " not in phrase and "/" not in phrase:
        return False
    if several := _SEVERAL.search(phrase.upper().replace("OR", "or") if _LOWER_CASE.fullmatch(phrase) else phrase):
        if several.start() == 0 or not opening_letters(phrase):
            return "or " in several[0] or (several[0] == phrase.rstrip(".") and "/" in phrase and phrase[:3] != "N/A")
        return False
    opening = phrase.partition(". ")[0] if phrase[0] == "(" else phrase[:80]
    return bool(opening_letters(phrase) and _RIVAL.search(opening))


def read_choice(phrase: str, claim: str, options: dict[str, str]) -> str | None:
    """The letters in a phrase that is known to choose. `claim` is what it asserts."""
    bare = phrase.strip(" .")
    if not LETTERS.fullmatch(bare) and (exact := [key for key, text in options.items() if text.strip(" .") == bare]):
        return exact[0]
    if letters := opening_letters(phrase):
        return letters
    if len(bare) > 1 and _RUN.fullmatch(run := bare.replace(" ", "")) and (not options or run[-1] in options):
        return ", ".join(run)
    if re.search(r"(?:[Aa]ll|thing) but ", phrase):
        return None
    if _REJECTED.search(claim.partition(" because")[0]) and not re.search(r"(?:so|but|is) \(?[A-Z]\)?\.?$", claim):
        return None
    if (several := _SEVERAL.search(claim)) and not _REJECTED.search(claim):
        return _listed(several[0])
    chosen = list(_CHOICE.finditer(claim))
    return _letter(chosen[-1 if _REJECTED.search(claim) else 0]) if chosen else None


def _listed(letters: str) -> str:
    return ", ".join(re.findall(r"\b[A-Za-z]\b", letters)).upper()


def _letter(choice: re.Match[str] | None) -> str | None:
    return (choice[1] or choice[2] or choice[3]).upper() if choice else None
