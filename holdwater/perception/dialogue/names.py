"""Finds the table's features and labels in text, and the objects and places that the table lacks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from holdwater.perception.dialogue.cues import PLAIN_WORDS
from holdwater.perception.dialogue.terms import Terms
from holdwater.perception.dialogue.tokens import Token, singular, spoken, tokenise

Key = tuple[str, ...]
Meaning = tuple[str, str]
_LONGEST_NAME = 12


class Names:
    def __init__(self, features: Iterable[str], labels: Iterable[str], terms: Terms) -> None:
        own = [*(("FEAT", name) for name in features), *(("SCENE", label) for label in labels)]
        exact: dict[Key, Meaning] = {}
        for meaning in own:
            exact.setdefault(_key(meaning[1]), meaning)
        for meaning in own:
            for spelling in _spellings(meaning[1]):
                exact.setdefault(_key(spelling), meaning)
        foreign = _foreign(terms)
        parts = _parts(own, foreign)
        # Later ones win: a table's own name beats a synonym, which beats a part of a name.
        self._meanings = foreign | parts | _synonyms(terms, exact) | exact
        self._meanings.pop((), None)
        self._firsts = {key[0] for key in self._meanings}

    def read(self, text: str) -> list[Token]:
        """The text's tokens, with each name, the longest first, joined into one."""
        tokens, at = tokenise(text), 0
        keys = [_part_of_key(token) for token in tokens]
        joined: list[Token] = []
        while at < len(tokens):
            reach = min(_LONGEST_NAME, len(tokens) - at) if keys[at] in self._firsts else 0
            size = next((size for size in range(reach, 0, -1) if tuple(keys[at : at + size]) in self._meanings), 0)
            symbol, name = self._meanings.get(tuple(keys[at : at + size]), ("", ""))
            start, end = tokens[at].start, tokens[at + size - 1].end
            only_owns = symbol == "THING" and text.endswith(("'s", "’s"), 0, end)  # "the car's classifier"
            if not size or only_owns or _is_idiom(keys, at, size):
                joined.append(tokens[at])
                at += 1
                continue
            if joined and (joined[-1].symbol, joined[-1].name) == (symbol, name):  # "tree foliage"
                start = joined.pop().start
            joined.append(Token(symbol, start, end, name))
            at += size
        return joined


def _is_idiom(keys: list[str], at: int, size: int) -> bool:
    """As in "a sure sign of", "it sinks to", "in this case" and "the table shows", whose nouns can name features."""
    if keys[at : at + size] == ["table"]:
        is_source = keys[max(at - 2, 0) : at] in (["in", "the"], ["to", "the"], ["from", "the"])
        return is_source or keys[at + 1 : at + 2] in (["show"], ["say"], ["list"], ["hold"], ["doe"], ["record"])
    if keys[at : at + size] == ["case"]:
        return keys[max(at - 1, 0)] in ("this", "that", "either", "which", "any", "contrastive")
    if keys[at] == "sink":
        return keys[at + 1 : at + 2] in (["to"], ["by"], ["from"], ["below"])
    before, after = keys[at - 1] if at else "", keys[at + 1 : at + 2]
    praised = before in ("strong", "clear", "good", "sure", "telltale", "key", "strongest", "biggest", "weak")
    return size == 1 and keys[at] == "sign" and (praised or after in (["of"], ["that"], ["we"]))


def _part_of_key(token: Token) -> str:
    return f"{token.value:g}" if token.symbol == "NUM" else singular(token.symbol)


@lru_cache(maxsize=1 << 14)
def _key(name: str) -> Key:
    return tuple(map(_part_of_key, tokenise(name)))


def _spellings(name: str) -> Iterator[str]:
    """ImageNet lists a label's names with commas, and Places365 puts a variant after a slash."""
    for each in name.split(","):
        yield from (each, spoken(each), spoken(each).replace(" ", ""), re.sub(r"\(.*?\)", "", each))
        general, slash, variant = each.partition("/")
        if slash:
            yield from (f"{variant} {general}", f"{general} ({variant})", general)


@lru_cache(maxsize=8)
def _foreign(terms: Terms) -> dict[Key, Meaning]:
    known = {_key(word): ("THING", word) for word in (*terms.everyday, *terms.objects)}
    known |= {_key(word): ("PLACE", word) for word in terms.scenes}
    for group in terms.synonyms:
        symbol = next((known[_key(word)][0] for word in group if _key(word) in known), "THING")
        known |= {_key(word): (symbol, word) for word in group}
    return known


def _synonyms(terms: Terms, exact: dict[Key, Meaning]) -> dict[Key, Meaning]:
    found: dict[Key, Meaning] = {}
    for group in terms.synonyms:
        meanings = [exact[_key(word)] for word in group if _key(word) in exact]
        if meanings:
            found |= dict.fromkeys(map(_key, group), min(meanings))  # a feature before a label
    return found


def _parts(own: list[Meaning], foreign: dict[Key, Meaning]) -> dict[Key, Meaning]:
    """A word that only one name has stands for it: "an industrial context", "the pressure"."""
    words = {meaning: set(spoken(meaning[1]).lower().split()) for meaning in own}
    uses = Counter(word for each in words.values() for word in each)
    return {
        _key(word): meaning
        for meaning, each in words.items()
        for word in each
        if uses[word] == 1 and word.isalpha() and len(word) > 2 and singular(word) not in PLAIN_WORDS
        if _key(word) not in foreign or _is_head(word, meaning, foreign[_key(word)])
    }


def _is_head(word: str, meaning: Meaning, foreign: Meaning) -> bool:
    """A "parked car" is a car, but a "car mirror" is not, and the label "police van" is no object in the scene."""
    same_sort = (meaning[0], foreign[0]) in (("FEAT", "THING"), ("SCENE", "PLACE"))
    return same_sort and spoken(meaning[1]).lower().endswith(" " + word)
