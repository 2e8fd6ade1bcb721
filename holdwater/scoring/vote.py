"""Groups a question's answers by meaning, and tells when more of them would not change the vote."""

import math
from collections.abc import Hashable, Iterable, Sequence

from holdwater.replies.meaning import answer_keys
from holdwater.replies.quantities import split_unit

_SETTLED_AT = 0.95


def group_answers(answers: Sequence[str | None], question: str | None) -> list[list[int]]:
    """The places of the answers that mean the same, earliest group first. Each starts with its commonest wording.

    A short form joins a full one only if it fits no other: "Curie" stays alone beside "Marie Curie" and "Pierre Curie".
    """
    wordings: dict[str, list[int]] = {}
    for at, answer in enumerate(answers):
        if answer is not None:
            wordings.setdefault(answer, []).append(at)
    if len(wordings) < 2:
        return list(wordings.values())
    keys = {answer: answer_keys(answer, question) for answer in wordings}
    shortened = {key for own, *shorter in keys.values() for key in shorter if key != own}
    in_full: dict[Hashable, set[Hashable]] = {}
    for own, *shorter in keys.values():
        for key in shorter if own not in shortened else ():
            in_full.setdefault(key, set()).add(own)
    groups: dict[Hashable, list[int]] = {}
    for answer in sorted(wordings, key=lambda answer: -len(wordings[answer])):
        fits = in_full.get(own := keys[answer][0], ())
        groups.setdefault(next(iter(fits)) if len(fits) == 1 else own, []).extend(wordings[answer])
    return sorted(groups.values(), key=min)


def without_idle_units(answers: Iterable[str | None], question: str | None) -> dict[str | None, str]:
    """The bare value of each of a question's quantities, unless units change which answers are the same."""
    distinct = [*dict.fromkeys(answers)]
    bare: dict[str | None, str] = {
        answer: value for answer in distinct if answer and (value := split_unit(answer)[0]) != answer
    }
    if not bare or len(distinct) == 1:
        return bare
    before, after = (group_answers(each, question) for each in (distinct, [bare.get(each, each) for each in distinct]))
    return bare if list(map(sorted, before)) == list(map(sorted, after)) else {}


def draws_to_settle(answers: Sequence[str | None], question: str | None, left: int) -> int:
    """The fewest more replies that could settle the vote, of the `left` that may be drawn. 0 if it is settled."""
    lead, rival = sorted([0, 0, *map(len, group_answers(answers, question))], reverse=True)[:2]
    return next((more for more in range(left) if _is_settled(lead + more, rival, left - more)), left)


def _is_settled(lead: int, rival: int, left: int) -> bool:
    """Aggarwal et al.'s rule is that P(Beta(lead + 1, rival + 1) > 1/2) is high, and that is a binomial tail."""
    draws = lead + rival + 1
    return lead - rival > left or sum(math.comb(draws, k) for k in range(rival + 1)) / 2**draws <= 1 - _SETTLED_AT
