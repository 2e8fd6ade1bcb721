"""The first step at which a chain goes its own way, and how many probes support each step. See docs/forks.md.

All the reading is done in `prepare`. `compute` only adds what the NLI model says, where `agreement` runs it.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.engine.entailment.protocol import THRESHOLD
from holdwater.replies import Reading
from holdwater.scoring.measure import Column, Measure
from holdwater.scoring.measures.fork.chain import Chain, first_departure
from holdwater.scoring.measures.fork.claims import doubts
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.shard import ParsedQuestion, ParsedShard
from holdwater.scoring.vote import group_answers

_Probes = dict[int, Reading]
"""A question's usable probes, by their rows in `explanations`."""
_Rivals = dict[int, list[str]]
"""The steps of those that give another answer."""
_Pair = tuple[str, str]
_OF_PROBES = ("explanations",)
_MOST_DOUBTS = 8
_DENIAL = "It is not true that "


class _Candidate(NamedTuple):
    step: int
    counterparts: dict[int, int | None]
    pairs: tuple[_Pair, ...] = ()
    quorum: int = 0
    """It is a fork if, in so many of the pairs, the first text contradicts the second."""


class _Evidence(NamedTuple):
    candidates: dict[int, list[_Candidate]]
    lengths: np.ndarray
    """For each question, its original's steps, or 0 if it is not compared."""
    probes: np.ndarray
    supported: np.ndarray
    """For each of `probes` in turn, whether it supports each step of its original."""
    has_numbers: np.ndarray
    """For each step of each original."""


class Fork(Measure):
    name = "fork"
    needs = ("answers", "audit")
    uses = ("agreement",)
    columns = (
        Column(
            "fork_step",
            pa.int32(),
            "fork",
            "the first step that goes its own way, from 0",
            is_score=False,
            on_steps="mark",
        ),
        Column(
            "step_support",
            pa.list_(pa.float64()),
            "support",
            "the share of probes that support each step",
            is_score=False,
            on_steps="scores",
        ),
        Column(
            "fork_counterpart",
            pa.int32(),
            "counterpart",
            "a probe's step at the fork",
            _OF_PROBES,
            False,
            on_steps="mark",
            explains="fork_step",
        ),
        Column(
            "supports",
            pa.list_(pa.bool_()),
            "support",
            "whether a probe supports each step of the original",
            _OF_PROBES,
            False,
            on_steps="evidence",
            explains="step_support",
        ),
    )

    def prepare(self, shard: ParsedShard) -> _Evidence:
        candidates, lengths = {}, np.zeros(len(shard.rows), np.int32)
        rows: list[int] = []
        supported: list[bool] = []
        has_numbers: list[bool] = []
        modelled = set(shard.question_of_reply[shard.compared].tolist() if "agreement" in shard.prepared else ())
        faults = shard.explanations["audit_step"].to_pylist()
        for at, (question, first) in enumerate(zip(shard.questions, shard.first_replies.tolist(), strict=True)):
            if question.kind != "cot" or question.original.status != "ok":
                continue
            replies = enumerate(question.replies, first)
            probes = {row: reply for row, reply in replies if reply.status == "ok" and reply.role in PROBE_ROLES}
            if not probes:
                continue
            chain = Chain(question.text or "", question.original.steps)
            if (fault := faults[first]) is not None:
                candidates[at] = [_Candidate(fault, chain.counterparts(fault, probes))]
            elif rivals := _outvoting(question, {row: each for row, each in probes.items() if faults[row] is None}):
                candidates[at] = _candidates(chain, question.original.answer or "", rivals, probes, at in modelled)
            lengths[at] = len(chain.steps)
            rows += probes
            has_numbers += map(bool, chain.numbers)
            for probe in probes.values():
                supported += chain.support(probe.steps)
        arrays = np.array(rows, int), np.array(supported, bool), np.array(has_numbers, bool)
        return _Evidence(candidates, lengths, *arrays)

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        evidence = shard.prepared[self.name]
        contradicted = _contradicted(
            {pair for found in evidence.candidates.values() for each in found for pair in each.pairs}, shard
        )
        forks: list[int | None] = [None] * len(shard.rows)
        counterparts: list[int | None] = [None] * len(shard.question_of_reply)
        for at, candidates in evidence.candidates.items():
            confirmed = (each for each in candidates if sum(pair in contradicted for pair in each.pairs) >= each.quorum)
            if fork := next(confirmed, None):
                forks[at] = fork.step
                for row, step in fork.counterparts.items():
                    counterparts[row] = step
        shard.meter.count("forks", len(forks) - forks.count(None))
        return {"fork_step": forks, "fork_counterpart": counterparts, **_support(evidence, shard)}

    def findings(self, stats: Mapping[str, Any]) -> Iterator[str]:
        if forks := stats.get("forks"):
            yield f"The reasoning forks in {forks:,} of the chains."


def _candidates(chain: Chain, answer: str, rivals: _Rivals, probes: _Probes, has_model: bool) -> list[_Candidate]:
    if any(map(str.isdigit, answer)) or chain.calculates():
        step = first_departure(chain, answer, [step for steps in rivals.values() for step in steps])
    elif has_model or any(chain.new):
        return list(islice(_disputed(chain, rivals, probes, has_model), _MOST_DOUBTS))
    else:
        return []
    return [] if step is None else [_Candidate(step, chain.counterparts(step, probes))]


def _disputed(chain: Chain, rivals: _Rivals, probes: _Probes, has_model: bool) -> Iterator[_Candidate]:
    counterparts_of = cache(lambda step: chain.counterparts(step, probes))
    for claim, witnesses, quorum, is_settled in doubts(chain.steps, rivals):
        if is_settled or has_model:
            counterparts = counterparts_of(claim.step) | {row: other.step for row, other in witnesses.items()}
            if is_settled:
                yield _Candidate(claim.step, counterparts)
                return
            pairs = tuple((other.text, claim.text) for other in witnesses.values())
            yield _Candidate(claim.step, counterparts, pairs, quorum)


def _outvoting(question: ParsedQuestion, probes: _Probes) -> _Rivals:
    """All probes with other answers, if those with one such answer outnumber those with the original's."""
    if question.original.answer is None:
        return {}
    rows = list(probes)
    own, *others = group_answers([question.original.answer, *(each.answer for each in probes.values())], question.text)
    rivals = sorted(rows[at - 1] for group in others for at in group)
    return {row: probes[row].steps for row in rivals} if any(len(group) >= len(own) for group in others) else {}


def _contradicted(pairs: set[_Pair], shard: ParsedShard) -> set[_Pair]:
    """A model gives only entailment, and to contradict a claim is to entail its denial.

    It sometimes overlooks the denial, so neither text may entail the other as it stands.
    """
    denied = _entailed({(other, _DENIAL + claim) for other, claim in pairs}, shard)
    pairs = {(other, claim) for other, claim in pairs if (other, _DENIAL + claim) in denied}
    alike = _entailed(pairs | {(claim, other) for other, claim in pairs}, shard)
    return {pair for pair in pairs if pair not in alike and pair[::-1] not in alike}


def _entailed(asked: set[_Pair], shard: ParsedShard) -> set[_Pair]:
    pairs = sorted(asked)
    if not pairs:
        return set()
    shard.meter.count("every_cell_pairs", len(pairs))  # or the profile's savings would not add up
    probabilities = shard.entail(*zip(*pairs, strict=True))
    return {pair for pair, probability in zip(pairs, probabilities, strict=True) if probability >= THRESHOLD}


def _support(evidence: _Evidence, shard: ParsedShard) -> dict[str, pa.ListArray]:
    """A match by the NLI model supports only a step without numbers, as such models overlook a changed one."""
    offsets, owners = np.concatenate([[0], np.cumsum(evidence.lengths)]), shard.question_of_reply[evidence.probes]
    sizes, supported = evidence.lengths[owners], evidence.supported
    steps = np.arange(len(supported)) + np.repeat(offsets[owners] - (np.cumsum(sizes) - sizes), sizes)
    if "matches" in shard.explanations:
        lists, matched = shard.explanations["matches"].take(evidence.probes), np.zeros_like(supported)
        is_compared = np.repeat(lists.is_valid().to_numpy(zero_copy_only=False), sizes)
        matched[is_compared] = lists.flatten().is_valid().to_numpy(zero_copy_only=False)
        supported = supported | matched & ~evidence.has_numbers[steps]
    shares = np.bincount(steps, supported, offsets[-1]) / np.bincount(steps, minlength=offsets[-1])
    of_replies = np.zeros(len(shard.question_of_reply), np.int32)
    of_replies[evidence.probes] = sizes
    return {"step_support": _lists(evidence.lengths, shares), "supports": _lists(of_replies, supported)}


def _lists(sizes: np.ndarray, values: np.ndarray) -> pa.ListArray:
    """One of size 0 is null."""
    return pa.ListArray.from_arrays(np.cumsum([0, *sizes], dtype=np.int32), values, mask=pa.array(sizes == 0))
