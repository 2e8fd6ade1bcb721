"""Finds the table's features and labels in text, and the objects and places that the table lacks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import ascii_lowercase

from holdwater.dialogue.cues import LEADING, PLAIN_WORDS, cue
from holdwater.dialogue.terms import Terms
from holdwater.dialogue.tokens import Token, singular, spoken, tokenise

Key = tuple[str, ...]
Meaning = tuple[str, str]
_LONGEST_NAME = 12
_IDIOM = cue(r"""(?:in|to|from) the TABLE|TABLE (?:show|say|list|hold|doe|record)|(?:this|that|either|which|any
    |contrastive) CASE|SINK (?:to|by|from|below)|SIGN (?:of|that|we)|(?:strong|clear|good|sure|telltale|key|strongest
    |biggest|weak) SIGN|(?:what|which) GROUND|GROUND for""")  # the noun in capitals here names no feature
_CLUE = r"(?:feature|clue|factor|cue|object|input|region)s?"
_AS_FEATURE = (
    rf"""(?:without|remov\w+|mask\w*|presence of|(?:because of|thanks to|due to) the|{_CLUE} (?:like|such as)
        |{LEADING}(?: {_CLUE})? (?:(?:for|in|of) (?:the |this )?\w+ |here )?(?:is|are)) (?:the )?SCENE(?=$
        | (?:[,;:(?.]|itself|and|which|in|with|it)(?!\S))""",
    rf"""(?:^|(?:and|but|while|if|do|does|is|,) )(?:the )?SCENE(?= (?:itself )?(?:is (?:\w+ ){{0,3}}(?:{LEADING}$
        |(?:\w+ )?{_CLUE}(?!\S))|matters?|contributes|(?:\w+ )?helps|has (?:an )?importance|(?:is|are|was
        |were) (?:removed|masked|gone)))""",
    r"""(?:without|remov\w+|masking|hiding) the SCENE(?! (?:label|predict|class|probab|option|guess))
        |the SCENE(?= (?:feature|itself|in the (?:back|fore)ground)(?!\S))""",
    # In a list of features.
    r"""FEAT (?:, )?(?:and(?: on)?|plus|as well as|together with) (?:the |an? )?SCENE(?=$| (?:[,.;]|are|were|in|both|all
        |matter|visible)(?!\S))|FEAT , (?:the )?(?:FEAT and the SCENE|SCENE(?= (?:, |and )+(?:the )?FEAT))""",
    r"(?:^|(?:are|sees|saw|on) )(?:the |an? )?SCENE(?= and (?:the )?FEAT(?:$| (?:[.;]|are|were|matter|both)(?!\S)))",
)
_LABEL_AS_FEATURE = cue("|".join(_AS_FEATURE))
_FEATURE_AS_LABEL = cue(r"(?:an?|why not|likely is) FEAT|(?<!the )FEAT(?= label| leads| (?:is )?at PCT| \( PCT \))")


class Names:
    def __init__(self, features: Iterable[str], labels: Iterable[str], terms: Terms) -> None:
        self.labels = labels = tuple(labels)
        own = [*(("FEAT", name) for name in features), *(("SCENE", label) for label in labels)]
        exact: dict[Key, Meaning] = {}
        for meaning in own:
            exact.setdefault(_key(meaning[1]), meaning)
        for spelling, meaning in ((each, named) for named in own for each in _spellings(named[1])):
            exact.setdefault(_key(spelling), meaning)
        foreign, twins = _foreign(terms), _synonyms(terms, exact)
        # Later ones win: a table's own name beats a synonym, which beats a part of a name.
        self._meanings = foreign | _parts(own, foreign) | twins | exact
        self._meanings.pop((), None)
        self._firsts = {key[0] for key in self._meanings}
        self._twins = {name: twins[key] for key, (symbol, name) in exact.items() if symbol == "SCENE" and key in twins}
        self._namesakes = {exact[key][1]: label for label in labels if (key := _key(label)) in exact}
        self._own_words = {word for key in exact for word in key}
        self._heads = [(_key(spoken(name))[-1:], name) for symbol, name in own if symbol == "FEAT"]

    def read_question(self, text: str, words: frozenset[str], cues: re.Pattern[str]) -> list[Token]:
        """With slips for `words` and names mended, "bikes" as bicyclists, and "the background" as each that ends so."""
        known = words | self._own_words

        def mended(found: re.Match[str]) -> str:
            word = found[0].lower()
            is_known = singular(word) in self._firsts or singular(word) in known or cues.match(word)
            return found[0] if is_known else next((x for x in _unslipped(word) if singular(x) in known), found[0])

        tokens: list[Token] = []
        for token in self.read(re.sub(r"\b[a-zA-Z]{4,20}\b(?!['’])", mended, text, count=100)):
            if tokens and {tokens[-1].symbol, token.symbol} <= {"THING", "PLACE"}:  # "school bus"
                token = Token(token.symbol, tokens[-1].start, token.end, f"{tokens.pop().name} {token.name}")
            names = [name for head, name in self._heads if head == (singular(token.symbol),)]
            is_shared = len(names) > 1 and tokens and tokens[-1].symbol == "the"
            users = (self._meanings.get((token.name.rstrip("e") + end,), ("", "")) for end in ("er", "ist"))
            names = names if is_shared else [name for sort, name in users if (sort, token.symbol) == ("FEAT", "THING")]
            tokens += [Token("FEAT", token.start, token.end, name) for name in names] or [token]
        return tokens

    def unmasked(self, tokens: list[Token]) -> list[Token]:
        """A label that stands where only a feature can is a THING, unless it can name one too, like "street sign"."""
        tokens, text = list(tokens), " ".join(token.symbol for token in tokens)
        for place in (text.count(" ", 0, found.end()) for found in _LABEL_AS_FEATURE.finditer(text)):
            symbol, name = self._twins.get(tokens[place].name, ("", tokens[place].name))
            tokens[place] = Token("FEAT" if symbol == "FEAT" else "THING", tokens[place].start, tokens[place].end, name)
        for place in (text.count(" ", 0, found.end()) for found in _FEATURE_AS_LABEL.finditer(text)):
            if label := self._namesakes.get(tokens[place].name):  # "pole" is a feature and a label
                tokens[place] = Token("SCENE", tokens[place].start, tokens[place].end, label)
        return tokens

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
            in_context = " ".join([*keys[max(at - 2, 0) : at], keys[at].upper(), *keys[at + 1 : at + 2]])
            is_name = size and not only_owns and not (size == 1 and _IDIOM.search(in_context))
            if is_name and joined and (joined[-1].symbol, joined[-1].name) == (symbol, name):  # "tree foliage"
                start = joined.pop().start
            joined.append(Token(symbol, start, end, name) if is_name else tokens[at])
            at += size if is_name else 1
        return joined


def _unslipped(word: str) -> Iterator[str]:
    """Only slips that seldom make another word: inner letters swapped, one doubled, or one left out of a long word."""
    for at in range(1, len(word) - 1):
        yield from [word[:at] + word[at + 1] + word[at] + word[at + 2 :]] * (len(word) > 5 or at < len(word) - 2)
        yield from [word[:at] + word[at + 1 :]] * (word[at] == word[at + 1] and len(word) > 5)
        yield from (word[:at] + letter + word[at:] for letter in ascii_lowercase * (len(word) > 6))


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
        keys = [*map(_key, group)]  # a "tandem bike" is a "tandem bicycle"
        found |= {own[:-1] + key: exact[own] for own in exact if own[1:] and own[-1:] in keys for key in keys}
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
        # A "parked car" is a car, but a "car mirror" is not, and the label "police van" is no object in the scene.
        if (other := foreign.get(_key(word))) is None
        or ((meaning[0] == "FEAT") == (other[0] == "THING") and spoken(meaning[1]).lower().endswith(" " + word))
    }
