"""Finds the table's features and labels in text, and the objects and places that the table lacks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from string import ascii_lowercase

from holdwater.dialogue.cues import LEADING, PLAIN_WORDS, cue
from holdwater.dialogue.terms import Terms
from holdwater.dialogue.tokens import Token, singular, spoken, tokenise
from holdwater.engine.vision.superpixels import PLACES, RESTS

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
_FEATURE_AS_LABEL = cue(r"""(?:an?|why(?: not)?|(?:likely|prediction) is|supports|against|behind|for|on|favour of|puts
    |be) FEAT|(?<!the )FEAT(?= label| (?:still )?leads| falls| rises| stays| is (?:also|joint|supported)| (?:is )?at PCT
    | \( PCT \))""")
NINTHS = {name: at for names in (PLACES, RESTS) for at, name in enumerate(names)}
_ROWS, _COLUMNS = {"top": 0, "upper": 0, "bottom": 2, "lower": 2}, {"left": 0, "right": 2}
_RINGS = {"corner": (0, 2, 6, 8), "side": (3, 5), "edge": (0, 1, 2, 3, 5, 6, 7, 8), "border": (0, 1, 2, 3, 5, 6, 7, 8)}
_WAY = r"(?:top|upper|bottom|lower|left|right|middle|center|centre|central)\b"
_PART = r"[ -](?:hand|side|half|part|corner|third|edge|area|region|section|bit|row|column|patch|background)s?\b"
# Alone, such a word is a place only where no noun follows: "the top" is one, and "the top guess" is not.
_WHERE = re.compile(
    rf"""\b(?:{_WAY}(?:[ -]{_WAY})?(?:{_PART})+|{_WAY}[ -]{_WAY}|(?:(?<=the\ )|(?<=which\ ))(?:{"|".join(_RINGS)})s?\b
    |(?<=\bon\ the\ )(?:left|right)\b(?!\ (?:thing|track|reason|one))
    |(?:(?=\w+\ or\ (?:the\ )?{_WAY})|(?<=the\ )|(?<=top\ or\ )|(?<=left\ or\ )){_WAY}(?=\s*(?:$|[?,.!]|(?:of|or|and|is
    |was|were|has|have|do|does|matters?|helps?|counts?|affects?|makes?|changes?|more|important|off|out|up|away|gone|than
    |too)\b)))""",
    re.IGNORECASE | re.VERBOSE,
)
# What a question may call a detector's class. In an answer, these would say more than the table does.
_KINDS = {"person": "woman man girl boy guy lady child kid baby human cyclist rider driver she he him"}
_KINDS |= {"cat": "kitten kitty", "dog": "puppy", "cup": "mug", "cell phone": "phone", "handbag": "bag purse"}
_KINDS |= {"airplane": "plane aeroplane", "boat": "ship", "motorcycle": "bike"}


class Names:
    def __init__(self, features: Iterable[str], labels: Iterable[str], terms: Terms) -> None:
        self.labels, features = tuple(labels), tuple(features)
        own = [*(("FEAT", name) for name in features), *(("SCENE", label) for label in self.labels)]
        exact: dict[Key, Meaning] = {}
        for meaning in own:
            exact.setdefault(_key(meaning[1]), meaning)
        for spelling, meaning in ((each, named) for named in own for each in _spellings(named[1])):
            exact.setdefault(_key(spelling), meaning)
        foreign, twins = _foreign(terms), _synonyms(terms, exact)
        # Later ones win: a table's own name beats a synonym, which beats a part of a name.
        self._meanings = foreign | _parts([each for each in own if each[1] not in NINTHS], foreign) | twins | exact
        self._meanings.pop((), None)
        self._firsts = {key[0] for key in self._meanings}
        self._twins = {name: twins[key] for key, (symbol, name) in exact.items() if symbol == "SCENE" and key in twins}
        self._namesakes = {exact[_key(each)][1]: label for label in self.labels[::-1] for each in _spellings(label)}
        self._own_words = {word for key in exact for word in key}
        self._heads = [(_key(spoken(name))[-1:], name) for name in features if name not in NINTHS]
        self._ninths = {name: NINTHS[name] for name in features if name in NINTHS}
        if len(self._ninths) < len(features):  # all that lies outside the detected objects
            self._heads += [(("background",), name) for name in self._ninths]
        self._kinds = {singular(word): name for name in features for word in _KINDS.get(name.lower(), "").split()}

    def label_called(self, name: str) -> str | None:
        """The likeliest label that has this name, or else that ends in it, as "tiger cat" ends in "cat"."""
        key = _key(name)
        ending = (label for label in self.labels if any(_key(each)[-len(key) :] == key for each in _spellings(label)))
        return self._namesakes.get(name) or next(ending, None)

    def read_question(self, text: str, words: frozenset[str], cues: re.Pattern[str]) -> list[Token]:
        """With slips for `words` and names mended, "bikes" as bicyclists, and "the background" as each that ends so."""
        known = words | self._own_words

        def mended(found: re.Match[str]) -> str:
            word = found[0].lower()
            is_known = singular(word) in self._firsts or singular(word) in known or cues.match(word)
            return found[0] if is_known else next((x for x in _unslipped(word) if singular(x) in known), found[0])

        tokens: list[Token] = []
        text = re.sub(r"\b[a-zA-Z]{4,20}\b(?!['’])", mended, text, count=100)
        for token in self._with_places(text, self.read(text)):
            if tokens and {tokens[-1].symbol, token.symbol} <= {"THING", "PLACE"}:  # "school bus"
                token = Token(token.symbol, tokens[-1].start, token.end, f"{tokens.pop().name} {token.name}")
            names = self._features_meant(token, [each.symbol for each in tokens[-2:]])
            tokens += [Token("FEAT", token.start, token.end, name) for name in names] or [token]
            if token.symbol == "FEAT" and text.endswith(("'s", "’s"), 0, token.end):
                tokens.append(Token("its", token.end, token.end))
        return tokens

    def _features_meant(self, token: Token, before: list[str]) -> list[str]:
        """By a word that is no feature's name."""
        word = singular(token.name if token.symbol == "THING" else token.symbol)
        if word in self._kinds:
            return [self._kinds[word]]
        if token.symbol == "THING":
            users = (self._meanings.get((token.name.rstrip("e") + end,), ("", "")) for end in ("er", "ist"))
            return [name for sort, name in users if sort == "FEAT"]
        is_named = before[-1:] == ["the"] and not (word == "table" and before[0] in ("in", "from"))
        return [name for head, name in self._heads if head == (word,) and is_named]

    def _with_places(self, text: str, tokens: list[Token]) -> list[Token]:
        """A part of the image, such as "the upper half", as the superpixel features that lie there, or as a THING."""
        for found in islice(_WHERE.finditer(text), len(PLACES)):
            before = [token for token in tokens if token.end <= found.start()]
            after = [token for token in tokens if token.start >= found.end()]
            inside = tokens[len(before) : len(tokens) - len(after)]
            if all(token.name in NINTHS for token in inside if token.symbol in ("FEAT", "SCENE")):
                meant = _ninths_at(re.findall(r"\w+", found[0].lower()))
                there = [Token("FEAT", *found.span(), name) for name, at in self._ninths.items() if at in meant]
                tokens = [*before, *(there or [Token("THING", *found.span(), found[0].lower())]), *after]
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


def _ninths_at(words: list[str]) -> Sequence[int]:
    """Indices into `PLACES`. "The middle" is the centre, and "the top" is all three ninths of the top row."""
    if singular(words[0]) in _RINGS:
        return _RINGS[singular(words[0])]
    is_central = any(word.startswith(("middle", "cent")) for word in words)
    rows, columns = (
        [ways[word] for word in words if word in ways] or ([1] if is_central and band not in words else range(3))
        for ways, band in ((_ROWS, "column"), (_COLUMNS, "row"))
    )
    ninths = [3 * row + column for row in rows for column in columns]
    if words[1:2] == ["side"] and words[0] in _COLUMNS:  # one ninth has this very name
        return ninths[1:2]
    return [at for at in ninths if at in _RINGS["corner"] or "corner" not in map(singular, words)]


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
        yield each.removeprefix("rest of the ")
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
