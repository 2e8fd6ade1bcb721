"""How well an explanation agrees with its probes: CoTA for chains, token rank for ranked words.

For chains: intern the steps, plan the links between them, ask the NLI model in waves, and reduce.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.scoring.measure import NLI, Column, Measure
from holdwater.scoring.measures.agreement.likeness import keywords_of
from holdwater.scoring.measures.agreement.plan import Interned, LinkPlan, intern, plan
from holdwater.scoring.measures.agreement.self_check import Sample, check, describe_loss, draw_sample
from holdwater.scoring.shard import ParsedShard

_REAL, _BY_REPLY = pa.float64(), ("explanations",)


class Comparisons(NamedTuple):
    word_probes: np.ndarray
    words: Interned
    chain_probes: np.ndarray
    steps: Any
    """The chains' distinct steps, encoded for the model."""
    plan: LinkPlan
    sample: Sample | None
    """With `--screen`, some of what it skipped."""


class Agreement(Measure):
    name = "agreement"
    needs = (NLI,)
    options = ("entailment", "top_k", "max_pairs", "screen", "match_unrelated")
    columns = (
        Column("paraphrase_agreement", _REAL, "paraphrase agreement", "how alike the explanation is when reworded"),
        Column("temperature_agreement", _REAL, "sample agreement", "how alike the explanation is when sampled again"),
        Column("paraphrase_overlap", _REAL, "paraphrase overlap", "top words kept when reworded, in any order"),
        Column("temperature_overlap", _REAL, "sample overlap", "top words kept when sampled again, in any order"),
        Column("agreement", _REAL, "agreement", "how alike this probe and the original are", _BY_REPLY),
        Column(
            "matches",
            pa.list_(pa.int32()),
            "match",
            "the step or word of this probe that matches each of the original's",
            _BY_REPLY,
            on_steps="evidence",
        ),
    )

    def prepare(self, shard: ParsedShard) -> Comparisons:
        with shard.meter.stage("intern"):
            probes, questions = shard.compared, shard.question_of_reply[shard.compared]
            is_chain = pc.equal(shard.rows["kind"], "cot").to_numpy()[questions]
            originals = shard.first_replies[questions]
            chains = intern(shard.explanations["steps"], originals[is_chain], probes[is_chain])
            words = intern(shard.explanations["steps"], originals[~is_chain], probes[~is_chain])
        with shard.meter.stage("tokenise"):
            steps = shard.encode(chains.texts.to_pylist())
        with shard.meter.stage("plan"):
            mutual, screen = shard.settings.entailment == "mutual", shard.settings.screen
            # NLI checkpoints say yes to some pairs that have nothing to do with each other. A user's own
            # `Entailment`, whose texts are not tokenised, has the last word.
            guards = mutual and not shard.settings.match_unrelated and shard.encode is not list
            keywords = keywords_of(chains.texts) if guards else None
            planned = plan(chains, mutual, screen, keywords)
            sample = draw_sample(chains, planned, mutual, keywords, shard.settings.seed) if screen else None
        return Comparisons(probes[~is_chain], words, probes[is_chain], steps, planned, sample)

    def compute(self, shard: ParsedShard) -> dict[str, Any]:
        # This imports Numba, which would double the time that a helper process takes to start.
        from holdwater.scoring.measures.agreement.entail import ask_links, entail, reduce

        ready, meter = shard.prepared[self.name], shard.meter
        with meter.stage("token_rank"):
            rank, overlap, places = _compare_words(ready.words, shard.settings.top_k)
        with meter.stage("plan"):
            values = entail(ready.plan, ready.steps, shard.settings.entailment, shard.nli, meter)
        with meter.stage("reduce"):
            cota, matches, matched = reduce(ready.plan, values)
        if ready.sample:
            with meter.stage("plan"):
                ask = partial(ask_links, steps=ready.steps, mode=shard.settings.entailment, nli=shard.nli, meter=meter)
                check(ready.sample, matched, ask, meter)
        probes, agreement = np.concatenate([ready.chain_probes, ready.word_probes]), np.concatenate([cota, rank])
        place = np.full(len(shard.question_of_reply), -1)
        place[probes] = np.arange(len(probes))
        place_or_null = pa.array(place, mask=place < 0)
        return {
            **_means(shard, "agreement", probes, agreement),
            **_means(shard, "overlap", ready.word_probes, overlap),
            "agreement": pa.array(agreement).take(place_or_null),
            "matches": pa.concat_arrays([matches, places]).take(place_or_null),
        }

    def findings(self, stats: Mapping[str, Any]) -> Iterable[str]:
        return describe_loss(stats)


def _compare_words(words: Interned, k: int) -> tuple[np.ndarray, np.ndarray, pa.ListArray]:
    """Token rank, token agreement, and each word's place in the probe's list."""
    from holdwater.kernels.token_rank import compare_rankings, find_words

    lists = words.ids.copy(), words.offsets, words.originals, words.probes  # Numba compiles anew for a read-only array
    places, offsets = find_words(*lists)
    return *compare_rankings(*lists, k), pa.ListArray.from_arrays(offsets, pa.array(places, mask=places < 0))


def _means(shard: ParsedShard, name: str, probes: np.ndarray, values: np.ndarray) -> dict[str, pa.Array]:
    """For each question, over its paraphrases and over its samples."""
    roles = shard.rows["replies"].combine_chunks().flatten().field("role")
    is_sample, count, means = pc.equal(roles, "sample").to_numpy(zero_copy_only=False)[probes], len(shard.rows), {}
    for probing, counted in (("paraphrase", ~is_sample), ("temperature", is_sample)):
        questions = shard.question_of_reply[probes[counted]]
        sizes, sums = np.bincount(questions, minlength=count), np.bincount(questions, values[counted], count)
        means[f"{probing}_{name}"] = pa.array(sums / np.maximum(sizes, 1), mask=sizes == 0)
    return means
