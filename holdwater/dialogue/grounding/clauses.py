"""Cuts an answer into clauses, and settles which features and labels each one speaks of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from holdwater.dialogue.cues import CONDITIONAL, DECLINE, FILLER, LABEL, NEGATION, REMOVAL, cue
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.tokens import Token

ITEMS, LABELS, NUMBERS = ("FEAT", "THING"), ("SCENE", "PLACE"), ("NUM", "PCT", "PTS")
_LONGEST_SENTENCE = 100  # a longer one is cut at a comma, or at twice this, so the work on it is bounded
_REACH = 14  # a cue sees this many symbols each way

_JOINT = cue(r"""(?:(?:presence|features?) )?(?:,|/|(?:, )?(?:and|or|nor|plus|as well as|along with
    |together with))(?: (?:the|an?|some|its|also|even|about|around|presence of|nearby|parked|open|tall))*""")
_BREAKS = {",", ";", "-", "and", "but", "while", "whereas", "although", "though", "however", "yet", "so", "since"}
_SET_AGAINST = cue(rf"""(?:than|versus|unlike|(?:compared|opposed|relative) (?:to|with)|(?:instead|ahead) of|apart from
    |contrast (?:to|with)|against|over|not|behind|after|above|below|past|beats?|trails?|out(?:weigh|rank|score)s?
    |overtak\w+|surpass\w*|edges out|(?:loses|second|second only) to|(?:level|tied|par) with|as (?:\w+ ){{1,2}}as
    |(?:twice|double|half|times|quarter|third)(?: of)?(?: the \w+ of| what| that of)?)(?: (?:it|they|is|are|do|does|that
    |those|about|only|just|NUM|PCT|for|in|to|with|on|being))* {FILLER}$""")
_OPENS_A_CLAUSE = cue(rf"^because(?! of )|^:(?= \S)(?! (?:\w+ )?(?:NUM|PCT|PTS|importance)| {FILLER}[A-Z]{{4}})")
_IT_IS_GONE = cue(r"(?:without|remov\w+|hid\w+|mask\w*|tak\w+|eras\w+) (?:it|them)|(?:its|their) removal")
_FRAMES = cue(rf"(?:for|in|as|to) {FILLER}$")
_FOR_LABEL = cue(rf"(?:for|in|to|of) (?:\w+ing )?{FILLER}{LABEL}$")
_HEADING = cue(r"^(?:for |the |an? )*SCENE (?:\( PCT \) )?:$")


class Match(NamedTuple):
    first: int
    last: int
    found: re.Match[str]
    words: list[Token]


@dataclass
class Group:
    """A list such as "cars, trees and sky", or a single name or number. `places` index the clause's tokens."""

    tokens: list[Token]
    places: list[int]
    against: bool = False
    """Follows "than", "unlike" or the like, so the clause's claims are not about it."""


@dataclass
class Clause:
    tokens: list[Token]
    sentence: int
    symbols: list[str] = field(init=False)
    text: str = field(init=False)
    items: list[Group] = field(default_factory=list)
    labels: list[Group] = field(default_factory=list)
    numbers: list[Group] = field(default_factory=list)
    inherited: list[Token] = field(default_factory=list)
    """The features last spoken of, for a clause that names none."""
    scope: list[str] = field(default_factory=list)
    """The labels that it may be about if it names none, the likeliest first. A claim needs to hold for one."""
    removal: str | None = None
    """Where a feature was supposed gone: in this `clause`, this `sentence`, or `earlier`."""
    gone: str | None = None
    """That feature, if there is just one."""
    conditional: bool = False
    declines: bool = False

    def __post_init__(self) -> None:
        self.symbols = [token.symbol for token in self.tokens]
        self.text = " ".join(self.symbols)

    def find(self, pattern: re.Pattern[str]) -> Iterator[Match]:
        first = at = 0
        for found in pattern.finditer(self.text):
            first, at = first + self.text.count(" ", at, found.start()), found.start()
            last = first + found[0].count(" ")
            yield Match(first, last, found, self.tokens[first : last + 1])

    def before(self, place: int) -> str:
        return "".join(symbol + " " for symbol in self.symbols[max(place - _REACH, 0) : place])

    def after(self, place: int) -> str:
        return " ".join(self.symbols[place + 1 : place + 1 + _REACH])

    def negated(self, place: int) -> bool:
        return bool(NEGATION.search(" ".join(self.symbols[max(place - 5, 0) : place]))) or "neither" in self.symbols

    def items_at(self, place: int) -> list[Token]:
        """The features that a word at this place is said of."""
        group = nearest(self.items, place)
        return group.tokens if group else self.inherited

    def labels_at(self, place: int) -> list[str]:
        group = nearest(self.labels, place)
        return [token.name for token in group.tokens] if group else self.scope

    def labels_of(self, first: int, last: int) -> list[str]:
        """Those that are joined to these words ("key for a motel"), or else the clause's."""
        later = next((group for group in self.labels if group.places[0] > last and not group.against), None)
        is_linked = later and _FOR_LABEL.search(" ".join(self.symbols[last + 1 : later.places[0] + 1]))
        return [token.name for token in later.tokens] if later and is_linked else self.labels_at(first)


def nearest(groups: list[Group], place: int) -> Group | None:
    """The last subject before this place, or else the first one after it."""
    subjects = [group for group in groups if not group.against]
    return next((group for group in reversed(subjects) if group.places[0] <= place), subjects[0] if subjects else None)


def sentences_of(tokens: list[Token]) -> list[list[Token]]:
    sentences: list[list[Token]] = [[]]
    for token in tokens:
        room = _LONGEST_SENTENCE * (1 if token.symbol in (",", ";") else 2)
        if token.symbol in (".", "?") or len(sentences[-1]) >= room:
            sentences.append([])
        if token.symbol not in (".", "?"):
            sentences[-1].append(token)
    return [each for each in sentences if each]


def read_clauses(sentences: list[list[Token]], asked: Asked, top: str) -> list[Clause]:
    clauses, labels = list[Clause](), list[str]()
    items = [Token("FEAT", -1, -1, name) for name in asked.features]
    removed, is_headed = asked.removes, False
    for number, tokens in enumerate(sentences):
        own = _cut(tokens, number)
        _hand_down_items(own, items, removed, asked.removes)
        is_headed = bool(_HEADING.search(own[0].text)) or (is_headed and not _subjects(own, "labels"))
        _hand_down_labels(own, labels if is_headed and labels else [*labels, *asked.labels, top], top)
        if groups := _subjects(own, "items"):
            items = groups[-1].tokens
        removed = removed or any(clause.removal == "clause" for clause in own)
        labels = [token.name for group in _subjects(own, "labels")[-1:] for token in group.tokens] or labels
        clauses += own
    return clauses


def _subjects(clauses: list[Clause], sort: str) -> list[Group]:
    return [group for clause in clauses for group in getattr(clause, sort) if not group.against]


def _cut(tokens: list[Token], sentence: int) -> list[Clause]:
    whole = Clause(tokens, sentence)
    steps = ((symbol == "(") - (earlier == ")") for earlier, symbol in pairwise(["", *whole.symbols]))
    depths = list(accumulate(steps, lambda depth, step: max(depth + step, 0)))
    sorts = {"items": ITEMS, "labels": LABELS, "numbers": NUMBERS}
    lists = {sort: _lists(whole, depths, kinds) for sort, kinds in sorts.items()}
    inside = {at for each in lists.values() for places in each for at in range(places[0], places[-1])}
    starts = [0]
    for at, symbol in enumerate(whole.symbols):
        breaks = symbol in _BREAKS or _OPENS_A_CLAUSE.search(f"{symbol} {whole.after(at)}")
        if breaks and not (depths[at] or at in inside or at == 0 or whole.symbols[at - 1] in _BREAKS):
            starts.append(at)
    clauses = [Clause(tokens[start:stop], sentence) for start, stop in pairwise([*starts, len(tokens)])]
    owner = [index for index, clause in enumerate(clauses) for _ in clause.tokens]
    for sort, found in lists.items():
        for places in found:
            clause, start = clauses[owner[places[0]]], starts[owner[places[0]]]
            against = sort != "numbers" and _is_set_against(whole, places[0])
            getattr(clause, sort).append(Group([tokens[at] for at in places], [at - start for at in places], against))
    return clauses


def _is_set_against(whole: Clause, place: int) -> bool:
    found = _SET_AGAINST.search(whole.before(place))
    if found and whole.symbols[place] in ITEMS:  # "if there were not cars" sets nothing against
        return not REMOVAL.search(whole.before(place + 1))
    return bool(found and not re.match(r"against (?!.*(?:NUM|PCT))|(?:over|than) (?:NUM|PCT)", found[0]))


def _lists(whole: Clause, depths: list[int], kinds: tuple[str, ...]) -> list[list[int]]:
    """A comma may end one clause and start the next: "it is cars, and poles are weak", "unlike a road, a plaza is"."""
    found: list[list[int]] = []
    is_closed = False
    for at in (at for at, symbol in enumerate(whole.symbols) if symbol in kinds):
        last = found[-1][-1] if found else 0
        gap = " ".join(whole.symbols[each] for each in range(last + 1, at) if depths[each] <= depths[at])
        is_pair = found and len(found[-1]) == 1 and ("and" in gap or _is_set_against(whole, last))
        is_apart = (gap.startswith(",") and (is_closed or is_pair)) or (kinds == NUMBERS and gap == "/")
        is_apart = is_apart or {whole.symbols[last], whole.symbols[at]} == {"PCT", "PTS"}
        if not found or depths[last] != depths[at] or is_apart or not _JOINT.fullmatch(gap):
            found.append([])
        found[-1].append(at)
        is_closed = len(found[-1]) > 1 and "and" in gap
    return found


def _hand_down_items(clauses: list[Clause], earlier: list[Token], removed: bool, is_asked: bool) -> None:
    ahead = [group.tokens for group in _subjects(clauses, "items")]
    last, removal, conditional, declines = list[Token](), "earlier" if removed else None, False, False
    for clause in clauses:
        last = last or (earlier if _IT_IS_GONE.search(clause.text) else [])
        clause.inherited = last or (ahead[0] if ahead else earlier)
        clause.removal = "clause" if REMOVAL.search(clause.text) else removal
        gone = [token.name for token in clause.items_at(0) if token.symbol == "FEAT" and clause.removal]
        is_supposed = clause.removal != "earlier" or (is_asked and not clause.items) or "would" in clause.symbols
        clause.gone = gone[0] if len(gone) == 1 and is_supposed else None
        removal = "sentence" if clause.removal == "clause" else removal
        clause.conditional = conditional = conditional or bool(CONDITIONAL.search(clause.text))
        declines = declines and not cue("but|however|though|although|yet|;|-").search(clause.text)
        clause.declines = declines = declines or bool(DECLINE.search(clause.text))
        last = next((group.tokens for group in reversed(clause.items) if not group.against), last)


def _hand_down_labels(clauses: list[Clause], earlier: list[str], top: str) -> None:
    framed = [group for clause in clauses for group in clause.labels if _FRAMES.search(clause.before(group.places[0]))]
    ahead = [token.name for group in framed[:1] if not group.against for token in group.tokens]
    last, firm = list[str](), False
    for previous, clause in zip([None, *clauses], clauses, strict=False):
        scope = (last if firm else [*last, top]) if last else [*ahead, *earlier]
        if previous and previous.symbols[-1] == "SCENE":  # ", which is" may be of that label, and ", at 9%" must
            scope = [previous.tokens[-1].name, *scope * (not clause.text.startswith(", at PCT"))]
        against = {token.name for group in clause.labels if group.against for token in group.tokens}
        clause.scope = [name for name in dict.fromkeys(scope) if name not in against] or [top]
        for group in _subjects([clause], "labels"):
            last = [token.name for token in group.tokens]
            firm = not clause.items and group in framed
