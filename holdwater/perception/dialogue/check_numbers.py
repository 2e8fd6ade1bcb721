"""Works out which feature and label each number in an answer belongs to, and has it compared."""

from holdwater.perception.dialogue.clauses import Clause, Group, nearest
from holdwater.perception.dialogue.cues import FILLER, ITEM, cue
from holdwater.perception.dialogue.figures import compare
from holdwater.perception.dialogue.findings import Findings
from holdwater.perception.dialogue.number_meanings import (
    DELTA_BEFORE,
    FORWARD_LABEL,
    SCORELINE,
    roles_of,
    sort_of,
    stated_at,
)
from holdwater.perception.dialogue.tokens import Token

_FORWARD_ITEM = cue(
    rf"^(?:(?:out of|/) NUM )?(?:\w+ )?(?:for|without|if|when|from|by removing|after removing)"
    rf"(?: (?:you|we|i|remove|removed|removing|there|were|was|are|no))* {FILLER}{ITEM}"
)
_EACH = cue(r"each|both|all|apiece")


def check_numbers(clauses: list[Clause], findings: Findings) -> None:
    for index, clause in enumerate(clauses):
        for group in clause.numbers:
            paired = _respectively(clauses[max(index - 4, 0) : index], clause, group)
            for order, place in enumerate(group.places):
                _check(clause, group, place, paired[order] if paired else None, findings)


def _respectively(earlier: list[Clause], clause: Clause, numbers: Group) -> list[Token] | None:
    """The names that a list of numbers goes with, one for one."""
    after = clause.after(numbers.places[-1])
    if len(numbers.tokens) < 2:
        return None
    lists = [group.tokens for each in (*earlier, clause) for group in (*each.items, *each.labels)]
    lists = [tokens for tokens in lists if len(tokens) == len(numbers.tokens)]
    if _FORWARD_ITEM.search(after) or FORWARD_LABEL.search(after):
        ahead = [tokens for tokens in lists if tokens[0].start > numbers.tokens[-1].start]
        lists = ahead or lists
    return min(lists, key=lambda tokens: abs(tokens[0].start - numbers.tokens[0].start), default=None)


def _check(clause: Clause, group: Group, place: int, paired: Token | None, findings: Findings) -> None:
    token = clause.tokens[place]
    before, after = clause.before(group.places[0]), clause.after(group.places[-1])
    sort = sort_of(clause, place, (group.tokens[-1] if token.symbol == "NUM" else token).symbol, before, after)
    if sort in ("count", "measure"):
        findings.checked()
        what = "counts no objects" if sort == "count" else "holds no such measurement"
        findings.flag("unknowable", f"the table {what}", token, clause.tokens[min(place + 1, len(clause.tokens) - 1)])
    if sort not in ("score", "percent", "points"):
        return
    items, labels = _items(clause, place), _labels(clause, place)
    if paired:
        items, labels = ([paired], labels) if paired.symbol in ("FEAT", "THING") else (items, [paired.name])
    if (SCORELINE.search(clause.text) and not (paired or FORWARD_LABEL.search(after))) or after.startswith("there"):
        in_play = {*findings.mentioned, *findings.asked.labels}
        labels = [*labels, *(each.label for each in findings.table.predictions if each.label in in_play)]
    stated = stated_at(clause, place, sort)
    roles = roles_of(clause, place, sort, before, after)
    predictions = findings.predictions(labels)
    of_feature = not {"probability", "gap", "sum"} & set(roles)
    names = [each.name for each in (findings.features(items) if of_feature else items) if each.symbol == "FEAT"]
    for each in (each for group in clause.labels for each in group.tokens if each.symbol == "PLACE"):
        if each.name in labels and not predictions:
            findings.invented(each)
    if not predictions or (of_feature and items and not names):
        return
    every = len(group.tokens) == 1 and of_feature and names
    for subjects in [[name] for name in names] if every else [names or list(findings.table.features)]:
        label = compare(stated, roles, predictions, subjects, findings)
        if label and not clause.labels and len(clause.numbers) == 1 == len(group.tokens):
            clause.scope = [label]  # the figure has settled which label the rest of the clause is about


def _items(clause: Clause, place: int) -> list[Token]:
    group = _linked(clause, clause.items, place, _FORWARD_ITEM.search(clause.after(place)) is not None)
    if not group:
        return clause.inherited
    return _members(clause, group, place)


def _labels(clause: Clause, place: int) -> list[str]:
    group = _linked(clause, clause.labels, place, FORWARD_LABEL.search(clause.after(place)) is not None)
    return [token.name for token in _members(clause, group, place)] if group else clause.scope


def _linked(clause: Clause, groups: list[Group], place: int, forward: bool) -> Group | None:
    """A name right after the number ("10 for cars"), or right before it ("than cars (10)"), or else the subject."""
    if forward:
        return next((group for group in groups if group.places[-1] > place), None)
    last = next((group for group in reversed(groups) if group.places[0] < place), None)
    if last and last.against:
        is_close = place - max(at for at in last.places if at < place) <= 6
        has_own = any(not each.against for each in groups) and "(" not in clause.symbols[last.places[0] : place]
        if is_close and not (has_own and DELTA_BEFORE.search(clause.before(place))):
            return last
    return nearest(groups, place)


def _members(clause: Clause, group: Group, place: int) -> list[Token]:
    """A number in brackets or inside a list belongs to one name, and any other to the whole list."""
    before = [token for token, at in zip(group.tokens, group.places, strict=True) if at < place]
    opened = clause.symbols[group.places[len(before) - 1] + 1 : place] if before else []
    shared = _EACH.search(" ".join(clause.symbols[place - 2 : place + 3]))
    if before and ((opened[:1] in (["("], []) and not shared) or place < group.places[-1]):
        return before[-1:]
    return group.tokens
