"""Checks an answer's numbers: each figure against its cell, and each count of features, such as "three" or "all"."""

import re

from holdwater.dialogue.cues import DIMINISHES, FILLER, INTENSIFIES, ITEM, NEGATION, OPPOSITION, SCORE, SUPPORT, cue
from holdwater.dialogue.facts import is_large, is_small
from holdwater.dialogue.grounding.clauses import Clause, Group, nearest
from holdwater.dialogue.grounding.figures import compare, stated_at
from holdwater.dialogue.grounding.findings import Findings, chance_cell
from holdwater.dialogue.grounding.number_meanings import DELTA_BEFORE, FORWARD_LABEL, roles_of, sort_of
from holdwater.dialogue.tokens import Token
from holdwater.perception.knowledge import Prediction

_FORWARD_ITEM = cue(rf"""^(?:(?:out of|/) NUM )?(?:\w+ )?(?:for|without|if|when|from|by removing
    |after removing)(?: (?:you|we|i|remove|removed|removing|there|were|was|are|no))* {FILLER}{ITEM}""")
_PAIRED = cue(r"""[,:(] (?:NUM|PCT|PTS) to (?:the )?(?:SCENE |FEAT )?(?:NUM|PCT)|NUM to PTS|(?:NUM|PCT
    |PTS) (?:\S+ ){0,3}(?:against|versus|compared (?:to|with)|rather than) (?:the FEAT )?(?:NUM|PCT|PTS)""")
_COUNT = cue(r"""(?P<count>all|each(?= of)|every|most|none|no|the only
    |(?<!the )(?<!top )(?<!these )NUM)(?: of)?(?: the)?(?: NUM)?(?: single| different| candidate)? (?:(?P<labels>labels
    |classes)|features?|factors?|thing(?<=only thing)|(?<=of )them)|^only the FEAT(?! and| ,)""")
_RAISES = cue(rf"{SUPPORT.pattern}|(?:rais|increas|boost|strengthen)\w*|adds?")
_IS_EXACT = cue(r"all|each|every|none|no|only|just|exactly|there are|lists|total|tested|of the NUM")
_OF_SOME = cue(r"other|else|but|except|besides|apart|than|importances?|scor\w+|NUM|PCT|PTS|most|alone|own|called|named")


def check_numbers(clauses: list[Clause], findings: Findings) -> None:
    for index, clause in enumerate(clauses):
        is_paired = clause.numbers and _PAIRED.search(" ".join(x.text for x in clauses[max(index - 1, 0) : index + 2]))
        for group in clause.numbers:
            paired = _respectively(clauses[max(index - 4, 0) : index], clause, group)
            for order, place in enumerate(group.places):
                _check(clause, group, place, paired[order] if paired else None, bool(is_paired), findings)


def _respectively(earlier: list[Clause], clause: Clause, numbers: Group) -> list[Token] | None:
    """The names that a list of numbers goes with, one for one."""
    groups = (group for each in (*earlier, clause) for group in (*each.items, *each.labels))
    lists = [group.tokens for group in groups if len(group.tokens) == len(numbers.tokens) > 1]
    return min(lists, key=lambda tokens: abs(tokens[0].start - numbers.tokens[0].start), default=None)


def _check(clause: Clause, group: Group, place: int, paired: Token | None, is_paired: bool, findings: Findings) -> None:
    token = clause.tokens[place]
    before, after = clause.before(group.places[0]), clause.after(group.places[-1])
    sort = sort_of(clause, place, (group.tokens[-1] if token.symbol == "NUM" else token).symbol, before, after)
    if sort in ("count", "measure"):
        findings.checked()
        findings.flag("unknowable", f"the table holds no such {sort}", *clause.tokens[place : place + 2])
    if sort not in ("score", "percent", "points"):
        return
    items = _linked(clause, clause.items, place, _FORWARD_ITEM) or clause.inherited
    labels = [each.name for each in _linked(clause, clause.labels, place, FORWARD_LABEL)] or clause.scope
    if paired:
        items, labels = ([paired], labels) if paired.symbol in ("FEAT", "THING") else (items, [paired.name])
    may_be_points = token.value > 10 or (clause.removal and not cue(SCORE).search(clause.text))
    roles = roles_of(clause, place, sort, before, after) + ["effect"] * bool(token.symbol == "NUM" and may_be_points)
    stated, predictions, asked = stated_at(clause, place, sort), findings.predictions(labels), findings.asked
    is_unnamed = not (clause.items or clause.labels) and (group.places[1:] or asked.features[1:])
    if not paired and (is_paired or is_unnamed) and not FORWARD_LABEL.search(after):
        # Where the words leave open what a figure is of, it may be of any name in play.
        in_play = {*findings.mentioned, *asked.labels, *asked.features}
        predictions += [each for at, each in enumerate(findings.table.predictions) if each.label in in_play or at < 2]
        roles += ["probability", "without", "effect", "lead"]
        compare(stated, roles, predictions, [name for name in findings.table.features if name in in_play], findings)
        return
    of_feature = not {"probability", "gap", "sum"} & set(roles)
    names = [each.name for each in (findings.features(items) if of_feature else items) if each.symbol == "FEAT"]
    if not predictions or (of_feature and items and not names):
        return
    every = len(group.tokens) == 1 and of_feature and names
    for subjects in [[name] for name in names] if every else [names or list(findings.table.features)]:
        label = compare(stated, roles, predictions, subjects, findings)
        if label and not clause.labels and len(clause.numbers) == 1 == len(group.tokens):
            clause.scope = [label]  # the figure has settled which label the rest of the clause is about


def _linked(clause: Clause, groups: list[Group], place: int, forward: re.Pattern[str]) -> list[Token]:
    """The names right after the number ("10 for cars"), or right before it ("than cars (10)"), or else the subject."""
    group = next((group for group in reversed(groups) if group.places[0] < place), None)
    if forward.search(clause.after(place)):
        group = next((group for group in groups if group.places[-1] > place), None)
    elif not group or place - group.places[-1] > 6 or DELTA_BEFORE.search(clause.before(place)):
        group = nearest(groups, place)
    if not group:
        return []
    before = [token for token, at in zip(group.tokens, group.places, strict=True) if at < place]
    is_beside = before and clause.symbols[group.places[len(before) - 1] + 1 : place][:1] in (["("], [])
    is_shared = cue("each|both|all|apiece").search(" ".join(clause.symbols[place - 2 : place + 3]))
    return before[-1:] if is_beside and not is_shared else group.tokens


def check_counts(clauses: list[Clause], findings: Findings) -> None:
    total, listed = len(findings.table.features), len(findings.table.predictions)
    for clause in (x for x in clauses if not (x.declines or x.removal == "clause" or x.conditional)):
        for first, last, found, words in clause.find(_COUNT):
            subject = [*findings.predictions(clause.labels_at(last + 4)), *findings.table.predictions][0]
            counts = {"none": 0, "no": 0, "the only": 1, "most": total // 2 + 1, "NUM": words[0].value}
            count, said = counts.get(found["count"] or "the only", total), re.split(":| score$", clause.after(last))[0]
            span = None if found["labels"] else _span(subject, said)
            fewest, most = span or ((listed - 1, listed) if found["labels"] else (total * (not clause.items), total))
            of_named = findings.mentioned - {subject.label} and re.search("them|all NUM", found[0])
            if (span or found["count"] == "NUM") and not (of_named or _OF_SOME.search(said) or clause.negated(first)):
                findings.checked(chance_cell(subject))
                if count > most or (count < fewest and _IS_EXACT.search(clause.text)):
                    findings.flag("wrong_number", f"the table has {most if count > most else fewest} of those", *words)


def _span(subject: Prediction, said: str) -> tuple[int, int] | None:
    """How many features do what is said: those that clearly do, and those that do at all."""
    names, sign = subject.importance, -1 if OPPOSITION.search(said) else 1 if _RAISES.search(said) else 0
    felt, large = [x for x in names if not is_small(subject, x)], sum(is_large(subject, x) for x in names)
    if NEGATION.search(said) or DIMINISHES.search(said):
        return 0, len(names) - large * (not sign)
    if INTENSIFIES.search(said) or cue("matters?|effect|affects?").search(said):
        return min(large, 2 * (not sign)), len(felt)
    fewest, most = (sum(sign * subject.effect(name) > 0 for name in each) for each in (felt, names))
    return (fewest, most) if sign else None
