"""Scores a shard: parse, intern, plan, entail, reduce, tabulate.

`prepare` needs no model, so helper processes run it for the next shards while `finish` keeps the device busy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.engine.entailment.protocol import PairModel
from holdwater.meter import Meter
from holdwater.scoring.intern import Interned, intern
from holdwater.scoring.parse import Parsed, parse
from holdwater.scoring.plan import Plan, plan
from holdwater.scoring.settings import ScoringSettings
from holdwater.scoring.tabulate import Compared, tabulate


class Prepared(NamedTuple):
    parsed: Parsed
    word_probes: np.ndarray
    words: Interned
    chain_probes: np.ndarray
    steps: Any
    plan: Plan


def prepare(settings: ScoringSettings, encode: Callable[[list[str]], Any], rows: pa.Table, meter: Meter) -> Prepared:
    with meter.stage("parse"):
        parsed = parse(rows, settings, meter)
    with meter.stage("intern"):
        questions = parsed.question_of_reply[parsed.probes]
        is_chain = pc.equal(rows["kind"], "cot").to_numpy()[questions]
        originals, probes = parsed.first_replies[questions], parsed.probes
        chains = intern(parsed.replies["steps"], originals[is_chain], probes[is_chain])
        words = intern(parsed.replies["steps"], originals[~is_chain], probes[~is_chain])
    with meter.stage("tokenise"):
        steps = encode(chains.texts.to_pylist())
    with meter.stage("plan"):
        planned = plan(chains, settings.entailment == "mutual")
    return Prepared(parsed, probes[~is_chain], words, probes[is_chain], steps, planned)


def finish(
    settings: ScoringSettings, load_model: Callable[[], PairModel], rows: pa.Table, ready: Prepared, meter: Meter
) -> dict[str, pa.Table]:
    # These three import Numba, which would double the time that a helper takes to start.
    from holdwater.scoring.compare_words import compare_words
    from holdwater.scoring.entail import entail
    from holdwater.scoring.reduce import reduce

    with meter.stage("token_rank"):
        words = compare_words(ready.words, ready.word_probes, settings.top_k)
    with meter.stage("plan"):
        values = entail(ready.plan, ready.steps, settings.entailment, load_model, meter)
    with meter.stage("reduce"):
        chains = Compared(ready.chain_probes, *reduce(ready.plan, values), overlap=np.empty(0))
    with meter.stage("tabulate"):
        tables = tabulate(rows, ready.parsed, chains, words)
        for name, table in (("questions", tables["scores"]), ("explanations", tables["explanations"])):
            meter.count(name, len(table))
            for status in table["status"].value_counts().to_pylist():
                meter.count(f"{name}_{status['values']}", status["counts"])
    return tables
