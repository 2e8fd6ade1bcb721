"""The term lists, which are data that users can replace."""

import re
import tomllib
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from importlib.resources import files

from holdwater.errors import SettingsError, first_line

Words = tuple[str, ...]
_SHORTEST_INFLECTED = 4  # or "hi" would match "his"


@dataclass(frozen=True)
class Terms:
    opening: Words
    clarification: Words
    closing: Words
    pronouns: Words
    causal: Words
    contrastive: Words
    jargon: Words
    synonyms: tuple[Words, ...]
    objects: Words
    scenes: Words
    everyday: Words
    conditions: Words


@cache
def load_terms(replacements: str = "") -> Terms:
    """Our lists, with those that the TOML text `replacements` has in their place."""
    ours = tomllib.loads(files(__package__).joinpath("terms.toml").read_text(encoding="utf-8"))
    try:
        theirs = tomllib.loads(replacements)
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"--terms is not valid TOML ({first_line(error)})") from error
    for name, listed in theirs.items():
        if name not in ours:
            raise SettingsError(f"--terms has no list {name!r}; it has {', '.join(f.name for f in fields(Terms))}")
        if name == "synonyms" and not (isinstance(listed, list) and all(map(_is_words, listed))):
            raise SettingsError("--terms: `synonyms` must be a list of lists of words")
        if name != "synonyms" and not _is_words(listed):
            raise SettingsError(f"--terms: `{name}` must be a list of words")
    lists = ours | theirs
    return Terms(synonyms=tuple(map(tuple, lists.pop("synonyms"))), **{name: tuple(lists[name]) for name in lists})


def _is_words(listed: object) -> bool:
    return isinstance(listed, list) and all(isinstance(each, str) and any(map(str.isalnum, each)) for each in listed)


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
