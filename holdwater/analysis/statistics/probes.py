"""How agreement settles as probes are added."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.statistics.groups import (
    Names,
    as_table,
    counts_and_reals,
    group,
    members,
    numbers,
    require_columns,
    with_keys,
)

SCORE_OF_ROLE = {"paraphrased": "paraphrase_agreement", "sample": "temperature_agreement"}
PROBE_COLUMNS = ["id", "kind", "role", "agreement"]
_RESULTS = pa.schema({"score": pa.string()} | counts_and_reals("probes questions", "mean gap"))


def agreement_by_probes(table: Any, explanations: Any, *, by: Names = None) -> pa.Table:
    """The mean agreement had each question stopped at its first 1, 2, ... usable probes.

    A question with fewer keeps all it has, so every row is over the same questions. `gap` is their mean distance
    from the agreement with all probes. `table` is a run's scores, or some of them.
    """
    table, explanations = as_table(table), as_table(explanations)
    require_columns(table.schema, ["id", "kind"])
    require_columns(explanations.schema, PROBE_COLUMNS)
    keys, codes = group(table, by)
    questions, owners, results = _question_keys(table).combine_chunks(), [], []
    for role, score in SCORE_OF_ROLE.items():
        probes = explanations.select(PROBE_COLUMNS).filter(
            (pc.field("role") == role) & pc.field("agreement").is_valid()
        )
        question = pc.index_in(_question_keys(probes), questions).fill_null(-1).to_numpy()
        question, agreement = question[question >= 0], numbers(probes, "agreement")[question >= 0]
        for owner, own in enumerate(members(codes[question])):
            for row in _curve(question[own], agreement[own]) if len(own) else ():
                owners.append(owner)
                results.append({"score": score} | row)
    return with_keys(keys, owners, pa.Table.from_pylist(results, _RESULTS))


def _question_keys(table: pa.Table) -> pa.ChunkedArray:
    kinds, ids = (table[name].cast(pa.large_string()) for name in ("kind", "id"))
    return pc.binary_join_element_wise(kinds, ids, pa.scalar(" ", pa.large_string()))


def _curve(question: np.ndarray, agreement: np.ndarray) -> list[dict[str, Any]]:
    agreement = agreement[np.argsort(question, kind="stable")]
    sizes = np.unique(question, return_counts=True)[1]
    ends = np.cumsum(sizes)
    starts = np.repeat(ends - sizes, sizes)
    sums = np.concatenate([[0], np.cumsum(agreement)])
    place = np.arange(len(agreement)) - starts
    so_far = (sums[1:] - sums[starts]) / (place + 1)
    final = so_far[ends - 1]
    off = so_far - np.repeat(final, sizes)
    means, gaps = final.mean() + np.bincount(place, off) / len(sizes), np.bincount(place, np.abs(off)) / len(sizes)
    return [
        {"probes": count, "questions": len(sizes), "mean": mean, "gap": gap}
        for count, (mean, gap) in enumerate(zip(means, gaps, strict=True), 1)
    ]
