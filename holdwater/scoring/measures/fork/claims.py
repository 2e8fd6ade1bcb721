"""Pairs the claims of an argument in words with its rivals' sentences on the same point, which may contradict them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from holdwater.replies import split_sentences
from holdwater.replies.terms import split_terms
from holdwater.scoring.measures.audit.sums import unlabelled
from holdwater.scoring.measures.fork.chain import COMMON

_REACH = 15
"""Sentences searched on either side of the same place in a rival, which keeps the work linear."""
_WITNESSES = 3
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|neither|none|unlikely|unable|\w{1,6}n['’]t)\b", re.IGNORECASE)
_LEAD = re.compile(
    r"^(?:step\W++)?(?:(?:therefore|however|thus|hence|so|additionally|based on [\w ]{1,40}),? )?", re.IGNORECASE
)
# Plans and conditions claim nothing. A verdict differs whenever the answers do, so it tells nothing new.
_NO_CLAIM = re.compile(
    r"^\W*+(?:yes\b|no,|(?:determin|research|check|identify|verify|consider|understand|analy[sz]|assess|evaluat|compar|"
    r"find|look|examin|investigat|gather|review|recall|defin|establish|confirm)(?:e|ing)?\b)|\?|"
    r"\b(?:if|whether|answer|(?:im)?plausible)\b",
    re.IGNORECASE,
)


class Claim(NamedTuple):
    step: int
    text: str
    terms: set[str]
    negated: bool


class Doubt(NamedTuple):
    claim: Claim
    witnesses: dict[int, Claim]
    """What a few rivals say instead."""
    quorum: int
    """How many of them must contradict it."""
    is_settled: bool
    """Whether so many say the same with another number, which takes no model to see."""


def doubts(steps: Sequence[str], rivals: Mapping[int, Sequence[str]]) -> Iterator[Doubt]:
    """In order, the claims that more rivals vary than repeat."""
    own, quorum = _claims(steps), min(2, len(rivals))
    theirs = {key: _claims(rival) for key, rival in rivals.items() if own}
    for at, claim in enumerate(own):
        varied, repeats = {}, 0
        for key, claims in theirs.items():
            middle = at * len(claims) // len(own)
            near = claims[max(middle - _REACH, 0) : middle + _REACH]
            other = max(near, key=partial(_likeness, claim), default=None)
            if other and claim.negated == other.negated and claim.terms <= other.terms:
                repeats += 1
            elif other and _likeness(claim, other) >= 0.3:
                varied[key] = other
        if len(varied) >= quorum and len(varied) > repeats:
            ranks = {key: (claim.negated != other.negated, _likeness(claim, other)) for key, other in varied.items()}
            witnesses = {key: varied[key] for key in sorted(ranks, key=ranks.__getitem__, reverse=True)[:_WITNESSES]}
            renumbered = sum(_has_another_number(claim, other) for other in witnesses.values())
            yield Doubt(claim, witnesses, quorum, renumbered >= quorum)


def _claims(steps: Sequence[str]) -> list[Claim]:
    claims = []
    for at, step in enumerate(steps):
        for sentence in split_sentences(unlabelled(step)):
            if not _NO_CLAIM.search(text := _LEAD.sub("", sentence)):
                affirmed, negations = _NEGATION.subn("", text)
                # Five letters stand in for a stem.
                said = set(split_terms(affirmed)) - COMMON
                terms = {term if term[-1].isdigit() else term.removesuffix("s")[:5] for term in said}
                claims.append(Claim(at, text, terms, negations > 0))
    return [claim for claim in claims if len(claim.terms) > 1]


def _likeness(a: Claim, b: Claim) -> float:
    return 2 * len(a.terms & b.terms) / (len(a.terms) + len(b.terms))


def _has_another_number(a: Claim, b: Claim) -> bool:
    changes = a.terms - b.terms, b.terms - a.terms
    return a.negated == b.negated and all(
        changed and all(term[-1].isdigit() for term in changed) for changed in changes
    )
