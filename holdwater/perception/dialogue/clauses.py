"""Cuts an answer into clauses, and settles which features and labels each one speaks of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from holdwater.perception.dialogue.cues import CONDITIONAL, DECLINE, FILLER, NEGATION, REMOVAL, VERB, cue
from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.tokens import Token

ITEMS, LABELS, NUMBERS = ("FEAT", "THING"), ("SCENE", "PLACE"), ("NUM", "PCT", "PTS")
_REACH = 14  # a cue sees this many symbols each way, which keeps the work on a runaway answer linear

_JOINT = re.compile(
    r"(?:(?:presence|features?) )?(?:,|/|(?:, )?(?:and|or|nor|plus|as well as|along with|together with))"
    r"(?: (?:the|an?|some|its|also|even|about|around|presence of|nearby|parked|open|tall))*"
)
_BREAKS = {",", ";", "-", "and", "but", "while", "whereas", "although", "though", "however", "yet", "so", "since"}
_SET_AGAINST = cue(
    r"(?:than|versus|unlike|(?:compared|opposed|relative) (?:to|with)|(?:instead|ahead) of|contrast (?:to|with)|against"
    r"|over|not|behind|beats?|outweighs?|outranks?|exceeds?|apart from|(?:\w+ )as (?:\w+ ){1,2}as)"
    rf"(?: (?:it|they|is|are|do|does|that|those|about|only|just|NUM|PCT|for|in|to|with|on|being))* {FILLER}$"
)
_ASSERTS = cue(r"is|are|was|were|without|removing|by|of|on|from")
_OPENS_CLAUSE = cue(r"that|because|thinks?|shows?|means?|both|if|when")
_LABELS_A_VALUE = cue(rf"^(?:\w+ )?(?:NUM|PCT|PTS)|^{FILLER}(?:FEAT|THING|SCENE|PLACE)|^(?:\w+ )?importance")
_STARTS_WITH_VERB = cue(rf"^{VERB}")
_CONDITION_FOLLOWS = cue(r"^(?:, )?(?:if|when|once|without|after|with no)")
_FRAMES_A_LABEL = cue(rf"(?:for|in|as|to) {FILLER}$")
_HEADING = cue(r"^(?:for |the |an? )*SCENE (?:\( PCT \) )?:$")
_CONTINUES = cue(r"^(?:\S+ )?(?:which|where|whose|with)")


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
    conditional: bool = False
    declines: bool = False

    def __post_init__(self) -> None:
        self.symbols = [token.symbol for token in self.tokens]
        self.text = " ".join(self.symbols)

    def find(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, int, re.Match[str]]]:
        """Each match, with the places of its first and last token."""
        first = at = 0
        for found in pattern.finditer(self.text):
            first, at = first + self.text.count(" ", at, found.start()), found.start()
            yield first, first + found[0].count(" "), found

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


def nearest(groups: list[Group], place: int) -> Group | None:
    """The last subject before this place, or else the first one after it."""
    subjects = [group for group in groups if not group.against]
    return next((group for group in reversed(subjects) if group.places[0] <= place), subjects[0] if subjects else None)


def sentences_of(tokens: list[Token]) -> list[list[Token]]:
    sentences: list[list[Token]] = [[]]
    for token in tokens:
        if token.symbol not in (".", "?"):
            sentences[-1].append(token)
        elif sentences[-1]:
            sentences.append([])
    return [each for each in sentences if each]


def read_clauses(sentences: list[list[Token]], asked: Asked, top: str) -> list[Clause]:
    clauses: list[Clause] = []
    items = [Token("FEAT", -1, -1, name) for name in asked.features]
    labels: list[str] = []
    removed, is_headed = asked.removes, False
    for number, tokens in enumerate(sentences):
        own = _cut(tokens, number)
        _hand_down_items(own, items, removed)
        is_headed = bool(_HEADING.search(own[0].text)) or (is_headed and not _subjects(own, "labels"))
        _hand_down_labels(own, labels if is_headed and labels else [*labels, *asked.labels, top], top)
        if groups := _subjects(own, "items"):
            items = groups[-1].tokens
            removed = asked.removes and all(token.name in asked.features for token in items)
        removed = removed or any(clause.removal == "clause" for clause in own)
        labels = [token.name for group in _subjects(own, "labels")[-1:] for token in group.tokens] or labels
        clauses += own
    return clauses


def _subjects(clauses: list[Clause], sort: str) -> list[Group]:
    return [group for clause in clauses for group in getattr(clause, sort) if not group.against]


def _cut(tokens: list[Token], sentence: int) -> list[Clause]:
    whole = Clause(tokens, sentence)
    depths, depth = [], 0
    for symbol in whole.symbols:
        depth += symbol == "("
        depths.append(depth)
        depth = max(depth - (symbol == ")"), 0)
    lists = {
        sort: _lists(whole, depths, kinds)
        for sort, kinds in (("items", ITEMS), ("labels", LABELS), ("numbers", NUMBERS))
    }
    inside = {at for each in lists.values() for places in each for at in range(places[0], places[-1])}
    starts = [0]
    for at, symbol in enumerate(whole.symbols):
        breaks = symbol in _BREAKS or (symbol == "because" and not whole.after(at).startswith("of "))
        breaks = breaks or (symbol == ":" and at < len(tokens) - 1 and not _LABELS_A_VALUE.search(whole.after(at)))
        in_range = symbol == "-" and 0 < at < len(tokens) - 1 and whole.symbols[at + 1] in NUMBERS
        if breaks and not (depths[at] or in_range or at in inside or at == 0 or whole.symbols[at - 1] in _BREAKS):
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
    if not found:
        return False
    if whole.symbols[place] in ITEMS:  # "if there were not cars" and "over 40% with cars" set nothing against
        return not (REMOVAL.search(whole.before(place + 1)) or re.search("NUM|PCT", found[0]))
    return not re.match(r"against (?!.*(?:NUM|PCT))|(?:over|than) (?:NUM|PCT)", found[0])


def _lists(whole: Clause, depths: list[int], kinds: tuple[str, ...]) -> list[list[int]]:
    found: list[list[int]] = []
    joints: list[list[str]] = []
    for at in (at for at, symbol in enumerate(whole.symbols) if symbol in kinds):
        last = found[-1][-1] if found else 0
        gap = " ".join(whole.symbols[each] for each in range(last + 1, at) if depths[each] <= depths[at])
        is_no_list = kinds == NUMBERS and (gap == "/" or {whole.symbols[last], whole.symbols[at]} == {"PCT", "PTS"})
        if found and depths[last] == depths[at] and not is_no_list and _JOINT.fullmatch(gap):
            found[-1].append(at)
            joints[-1].append(gap)
        else:
            found.append([at])
            joints.append([])
    lists = []
    for places, gaps in zip(found, joints, strict=True):
        cut = _false_joint(whole, depths, places, gaps)
        lists += [places[:cut], places[cut:]] if cut else [places]
    return lists


def _false_joint(whole: Clause, depths: list[int], places: list[int], gaps: list[str]) -> int:
    """Where a seeming list holds the end of one clause and the start of the next: "it is cars, and poles are weak"."""
    if not gaps:
        return 0
    closed = [index for index, gap in enumerate(gaps[:-1]) if re.search(r"\b(?:and|or)\b", gap)]
    if closed and gaps[closed[0] + 1].startswith(","):
        return closed[0] + 2
    if len(gaps) == 1 and re.fullmatch(", (?:the|an?)", gaps[0]) and _is_set_against(whole, places[0]):
        return 1
    rest = range(places[-1] + 1, min(places[-1] + _REACH, len(depths)))
    following = " ".join(whole.symbols[at] for at in rest if depths[at] <= depths[places[-1]])
    if not (_STARTS_WITH_VERB.search(following) or (whole.symbols[places[0]] in LABELS and "PCT" in following[:9])):
        return 0
    leading = re.split(r"[,;]", whole.before(places[0]))[-1]
    is_object = _ASSERTS.search(leading) and not _OPENS_CLAUSE.search(leading)
    if len(gaps) == 1 and gaps[0].startswith(","):
        return 1
    if is_object and cue(r"is|are|was|were").search(leading):
        return len(gaps)
    return 1 if is_object and gaps[0].startswith(",") and cue("^(?:without|for|in)").search(leading.strip()) else 0


def _hand_down_items(clauses: list[Clause], earlier: list[Token], removed: bool) -> None:
    ahead = [group.tokens for group in _subjects(clauses, "items")]
    last: list[Token] = []
    removal, conditional, declines = "earlier" if removed else None, False, False
    for clause, following in zip(clauses, [*clauses[1:], None], strict=True):
        clause.inherited = last or (ahead[0] if ahead else earlier)
        clause.removal = "clause" if REMOVAL.search(clause.text) else removal
        waits = following and _CONDITION_FOLLOWS.search(following.text) and not following.numbers
        if following and waits and REMOVAL.search(following.text) and following.items and clause.removal != "clause":
            clause.inherited, clause.removal = following.items[0].tokens, "sentence"
        removal = "sentence" if clause.removal == "clause" else removal
        clause.conditional = conditional = conditional or bool(CONDITIONAL.search(clause.text))
        declines = declines and not cue("but|however|though|although|yet|;|-").search(clause.text)
        clause.declines = declines = declines or bool(DECLINE.search(clause.text))
        last = next((group.tokens for group in reversed(clause.items) if not group.against), last)


def _hand_down_labels(clauses: list[Clause], earlier: list[str], top: str) -> None:
    framed = [group for each in clauses for group in _subjects([each], "labels") if _frames(each, group)]
    ahead = [token.name for group in framed[:1] for token in group.tokens]
    last: list[str] = []
    firm = False
    for clause in clauses:
        if last and (firm or _CONTINUES.search(clause.text)):
            scope = last
        else:
            scope = [*last, top] if last else [*ahead, *earlier]
        against = {token.name for group in clause.labels if group.against for token in group.tokens}
        clause.scope = [name for name in dict.fromkeys(scope) if name not in against] or [top]
        for group in _subjects([clause], "labels"):
            last = [token.name for token in group.tokens]
            firm = group.places[0] < 6 and not clause.items and _frames(clause, group)


def _frames(clause: Clause, labels: Group) -> bool:
    return bool(_FRAMES_A_LABEL.search(clause.before(labels.places[0])))
