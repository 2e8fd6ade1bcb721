"""Groups a question's answers by meaning, and tells when more of them would not change the vote."""

import math
from collections.abc import Sequence

from holdwater.replies import same_answer

_SETTLED_AT = 0.95


def group_answers(answers: Sequence[str | None], question: str | None) -> list[list[int]]:
    """The places of the answers that mean the same, earliest group first. Each starts with its commonest wording.

    Meaning is not transitive ("Adams" fits both "John Adams" and "Amy Adams"), so only a group's first is compared.
    """
    wordings: dict[str, list[int]] = {}
    for at, answer in enumerate(answers):
        if answer is not None:
            wordings.setdefault(answer, []).append(at)
    groups: dict[str, list[int]] = {}
    for answer in sorted(wordings, key=lambda answer: -len(wordings[answer])):
        first = next((other for other in groups if same_answer(other, answer, question)), answer)
        groups.setdefault(first, []).extend(wordings[answer])
    return sorted(groups.values(), key=min)


def draws_to_settle(answers: Sequence[str | None], question: str | None, left: int) -> int:
    """The fewest more replies that could settle the vote, of the `left` that may be drawn. 0 if it is settled."""
    lead, rival = sorted([0, 0, *map(len, group_answers(answers, question))], reverse=True)[:2]
    return next((more for more in range(left) if _is_settled(lead + more, rival, left - more)), left)


def _is_settled(lead: int, rival: int, left: int) -> bool:
    """Aggarwal et al.'s rule is that P(Beta(lead + 1, rival + 1) > 1/2) is high, and that is a binomial tail."""
    draws = lead + rival + 1
    return lead - rival > left or sum(math.comb(draws, k) for k in range(rival + 1)) / 2**draws <= 1 - _SETTLED_AT
