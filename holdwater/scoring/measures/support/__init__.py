"""How far other texts bear out each step: the probes for `consistency`, and the context for `grounding`.

A *check* is one step's claim against one source. The few sentences of the source that are most like the claim are
its premise, so a check is one short NLI pair however long the source is.
"""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.engine.entailment.protocol import THRESHOLD
from holdwater.kernels.lines import number_within
from holdwater.replies.sentences import split_sentences
from holdwater.scoring.measure import NLI, Column, Measure
from holdwater.scoring.measures.support.claims import claims_of, resolved
from holdwater.scoring.measures.support.premises import choose_sentences
from holdwater.scoring.shard import ParsedShard

MAX_CHECKS = 100_000  # for one question's consistency
_PIECE = re.compile(r"\S.{0,499}(?= |$)|\S{500}")  # three such pieces and a step fit the model's window
_VERDICTS = pa.array(["not found", "supported", "contradicted"])
_NOT_FOUND, _SUPPORTED, _CONTRADICTED = range(3)
_QUOTE = pa.struct({"reply": pa.int32(), "passage": pa.int32(), "text": pa.string(), "verdict": pa.string()})
_EVIDENCE = pa.struct({"verdict": pa.string(), "quotes": pa.list_(_QUOTE)})


class Sentence(NamedTuple):
    text: str
    read_as: str
    reply: int | None = None
    passage: int | None = None


class Rule(NamedTuple):
    """How a source is held against a claim. docs/grounding.md says what these were chosen on."""

    sentences: int
    """The most that a premise has."""
    least_shared: float
    """A premise with a smaller share of the claim's keywords is about something else, and the model is not asked."""


_PROBES, _CONTEXT = Rule(1, 0.34), Rule(3, 0.25)


class Checks(NamedTuple):
    """Step by step, and for each step source by source."""

    sizes: np.ndarray
    """How many steps each reply has, or 0 if it is not judged."""
    steps: np.ndarray
    """Each check's step, counted through those replies."""
    pairs: np.ndarray
    """Each check's pair, or -1 where the source has nothing like the claim."""
    texts: Any
    """Encoded for the model. `premises` and `hypotheses` are the distinct pairs' places in them."""
    premises: np.ndarray
    hypotheses: np.ndarray
    quotes: pa.StructArray
    quote_checks: np.ndarray


def _columns(name: str, sources: str, tables: tuple[str, ...]) -> tuple[Column, ...]:
    step, about = f"step_{name}", f"the verdict on each step, and the sentences of {sources} that it rests on"
    return (
        Column(name, pa.float64(), name, f"how well the steps are borne out by {sources}, on average", tables),
        Column(
            step,
            pa.list_(pa.float64()),
            f"step {name}",
            f"how well the step is borne out by {sources}",
            tables,
            on_steps="scores",
        ),
        Column(
            f"{name}_evidence",
            pa.list_(_EVIDENCE),
            f"{name} evidence",
            about,
            tables,
            on_steps="evidence",
            explains=step,
        ),
    )


class Consistency(Measure):
    name = "consistency"
    needs = (NLI,)
    columns = _columns(name, "the probes", ("scores",))
    counts = {"consistency_too_large": f"questions with no consistency, as steps times probes pass {MAX_CHECKS:,}"}  # noqa: RUF012

    def prepare(self, shard: ParsedShard) -> Checks:
        sources: list[list[Sentence]] = []
        judged = []
        bounds = np.searchsorted(shard.compared, [*shard.first_replies, len(shard.question_of_reply)])
        for question, first, (start, end) in zip(shard.questions, shard.first_replies, pairwise(bounds), strict=True):
            places = (shard.compared[start:end] - first).tolist() if question.kind == "cot" else []
            if len(question.original.steps) * len(places) > MAX_CHECKS:
                shard.meter.count("consistency_too_large")
                places = []
            judged.append((question.original.steps, range(len(sources), len(sources) + len(places))))
            sources += [list(_sentences_of_probe(question.replies[place].steps, place)) for place in places]
        return _plan_checks(shard, judged, sources, _PROBES)

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        return _judge(self, shard)


class Grounding(Measure):
    name = "grounding"
    needs = (NLI,)
    columns = _columns(name, "the context", ("scores", "explanations"))
    counts = {"no_context": "questions with no `context`, and so no grounding"}  # noqa: RUF012

    def prepare(self, shard: ParsedShard) -> Checks:
        known: dict[tuple[str, ...], int] = {}
        judged = []
        for question in shard.questions:
            passages, against = tuple(passage or "" for passage in question.context or ()), range(0)
            if not any(map(str.strip, passages)):
                shard.meter.count("no_context")
            elif question.kind == "cot":
                place = known.setdefault(passages, len(known))
                against = range(place, place + 1)
            judged += [([] if reply.status == "too_large" else reply.steps, against) for reply in question.replies]
        return _plan_checks(shard, judged, [list(_sentences_of_context(passages)) for passages in known], _CONTEXT)

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        return _judge(self, shard)


def _sentences_of_probe(steps: list[str], place: int) -> Iterator[Sentence]:
    claims = zip(steps, claims_of(steps), strict=True)
    return (Sentence(step, claim.alone, reply=place) for step, claim in claims if claim)


def _sentences_of_context(passages: tuple[str, ...]) -> Iterator[Sentence]:
    for place, passage in enumerate(passages):
        lines = chain.from_iterable(map(split_sentences, re.split(r"\n(?=[ \t]*(?:[-*•|#]|\d+[.)] ))", passage)))
        pieces = [piece for line in lines for piece in _PIECE.findall(" ".join(line.split()))]
        yield from (Sentence(*both, passage=place) for both in zip(pieces, resolved(pieces), strict=True))


def _plan_checks(
    shard: ParsedShard, judged: list[tuple[list[str], range]], sources: list[list[Sentence]], rule: Rule
) -> Checks:
    """`judged` has each reply's steps and the places of its sources."""
    sizes = np.array([len(steps) if against else 0 for steps, against in judged], np.int64)
    claims = [claim for steps, against in judged if against for claim in claims_of(steps)]
    first_sources, counts = np.repeat([(against.start, len(against)) for _, against in judged], sizes, axis=0).T
    steps, within = number_within(counts * np.array([claim is not None for claim in claims], bool))
    hypotheses = pa.array([claim.whole if claim else "" for claim in claims], pa.large_string())
    # A claim that takes in the one before it needs that one's sentence too.
    allowed = rule.sentences + np.array([bool(claim and claim.before) for claim in claims], bool)

    sentences = pa.array(
        chain.from_iterable(sources),
        pa.struct({"text": pa.string(), "read_as": pa.large_string(), "reply": pa.int32(), "passage": pa.int32()}),
    )
    read_as, source_sizes = sentences.field("read_as"), np.array([len(source) for source in sources], np.int64)
    chosen, shared = choose_sentences(
        read_as, source_sizes, hypotheses, steps, first_sources[steps] + within, allowed[steps]
    )
    quote_checks, quoted = np.nonzero(chosen >= 0)[0], chosen[chosen >= 0]
    lists = pa.LargeListArray.from_arrays(
        np.searchsorted(quote_checks, np.arange(len(steps) + 1)), read_as.take(quoted)
    )
    found = np.flatnonzero(shared >= rule.least_shared)
    premises = pc.binary_join(lists.take(found), pa.scalar(" ", pa.large_string()))

    texts = pa.concat_arrays([premises, hypotheses.take(steps[found])]).dictionary_encode()
    left, right = texts.indices.to_numpy().astype(np.int64).reshape(2, -1)
    pairs = np.full(len(steps), -1)
    distinct, pairs[found] = np.unique(left << 32 | right, return_inverse=True)
    encoded = shard.encode(texts.dictionary.to_pylist())
    return Checks(sizes, steps, pairs, encoded, *np.divmod(distinct, 1 << 32), sentences.take(quoted), quote_checks)


def support(entailment: np.ndarray, contradiction: np.ndarray) -> np.ndarray:
    """The mean of e and e / (e + c), or e alone from a model that knows no contradiction.

    The ratio ranks what the model is unsure of, but alone it can be near 1 where a source says nothing either way.
    """
    ratio = entailment / np.maximum(entailment + contradiction, 1e-12)
    return np.where(np.isnan(contradiction), entailment, (entailment + ratio) / 2)


def _judge(measure: Measure, shard: ParsedShard) -> dict[str, Any]:
    """The measure's three columns."""
    checks: Checks = shard.prepared[measure.name]
    # The last row, of zeros, is for the checks with no pair.
    labels = np.zeros((len(checks.premises) + 1, 2))
    labels[:-1, 0] = checks.premises == checks.hypotheses
    if len(asked := np.flatnonzero(checks.premises != checks.hypotheses)):
        assert shard.nli
        with shard.nli.asking(shard.meter) as model:
            labels[asked] = model.labels(checks.texts, checks.premises[asked], checks.hypotheses[asked], shard.meter)
    entailment, contradiction = labels[checks.pairs].T
    verdicts = np.select([entailment >= THRESHOLD, contradiction >= THRESHOLD], [_SUPPORTED, _CONTRADICTED], _NOT_FOUND)

    replies = number_within(checks.sizes)[0]
    of_steps = _means(checks.steps, support(entailment, contradiction), len(replies))
    judged = ~np.isnan(of_steps)
    of_replies = _means(replies[judged], of_steps[judged], len(checks.sizes))
    offsets, unjudged = pa.array(np.append(0, np.cumsum(checks.sizes)), pa.int32()), pa.array(checks.sizes == 0)
    by_step = pa.array(of_steps, mask=~judged), _evidence(checks, verdicts, judged)
    lists = (pa.ListArray.from_arrays(offsets, each, mask=unjudged) for each in by_step)
    values = pa.array(of_replies, mask=np.isnan(of_replies)), *lists
    return {column.name: each for column, each in zip(measure.columns, values, strict=True)}


def _evidence(checks: Checks, verdicts: np.ndarray, judged: np.ndarray) -> pa.StructArray:
    """A step's verdict is the commonest among its checks."""
    votes = np.bincount(checks.steps * 3 + verdicts, minlength=3 * len(judged)).reshape(-1, 3)
    fields = [checks.quotes.field(name) for name in ("reply", "passage", "text")]
    quotes = pa.StructArray.from_arrays([*fields, _VERDICTS.take(verdicts[checks.quote_checks])], fields=list(_QUOTE))
    offsets = np.searchsorted(checks.steps[checks.quote_checks], np.arange(len(judged) + 1)).astype(np.int32)
    parts = [_VERDICTS.take(votes.argmax(axis=1)), pa.ListArray.from_arrays(offsets, quotes)]
    return pa.StructArray.from_arrays(parts, fields=list(_EVIDENCE), mask=pa.array(~judged))


def _means(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    sizes = np.bincount(groups, minlength=count)
    return np.divide(np.bincount(groups, values, count), sizes, out=np.full(count, np.nan), where=sizes > 0)
