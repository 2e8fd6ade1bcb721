"""Sums a `grades` table into the shape of the paper's Tables 2 and 3. A mean of nothing is null."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.dialogue.schema import LEVELS, SELECTIVENESS, TURNS

SUMMARISED = [
    *("turn", "phase", "grounded", "problems", "claims", "sentiment", "social_cues", "pronouns", "causal_terms"),
    *("contrastive_terms", "names_alternative", *SELECTIVENESS, "jargon", "words", "over_limit", "causes_cited"),
]
"""The columns that these functions read, so that a large run need not load its texts."""

STABILITY_LABELS = {
    "temperature_agreement": "agreement with its samples",
    "token_rank": "features in their true place",
    "token_agreement": "true top features named",
    "samples_token_rank": "the samples' features in their true place",
    "samples_grounded": "samples that are grounded",
}


def selectiveness(grades: pa.Table) -> pa.Table:
    """Table 2, a row per measure: the count of each level, and the share that is fulfilled."""
    rows = []
    for measure in SELECTIVENESS:
        counts = _counts(grades[measure])
        rate = counts["fulfilled"] / counts.total() if counts else None
        rows.append({"measure": measure, **{level: counts[level] for level in LEVELS}, "success_rate": rate})
    columns = [("measure", pa.string()), *((level, pa.int64()) for level in LEVELS), ("success_rate", pa.float64())]
    return pa.Table.from_pylist(rows, pa.schema(columns))


def simplicity(grades: pa.Table) -> pa.Table:
    """Table 3, in one row, with the number of answers over the word limit."""
    measures = {
        "jargon": _per_word(grades, "jargon"),
        "median_words": pc.quantile(grades["words"], 0.5)[0].as_py(),
        "median_causes": pc.quantile(grades["causes_cited"], 0.5)[0].as_py(),
    }
    return _row(measures).append_column("over_limit", pa.array([_counts(grades["over_limit"])[True]], pa.int64()))


def style(grades: pa.Table) -> pa.Table:
    """The social, causal and contrastive measures, in one row."""
    phases = ("opening", "clarification", "closing")
    return _row(
        {"sentiment": pc.mean(grades["sentiment"]).as_py()}
        | {f"{each}_cues": _per_word(grades.filter(pc.field("phase") == each), "social_cues") for each in phases}
        | {name: _per_word(grades, name) for name in ("pronouns", "causal_terms", "contrastive_terms")}
        | {"names_alternative": pc.mean(grades["names_alternative"]).as_py()}
    )


def grounding(grades: pa.Table) -> pa.Table:
    """A row per turn that occurs, then `all`. `no_claims` state nothing to check, and are not in the rate."""
    rows = []
    for turn in (*TURNS, "all"):
        part = grades if turn == "all" else grades.filter(pc.field("turn") == turn)
        if len(part):
            passed = part.filter(pc.field("grounded"))
            empty = _counts(passed["claims"])[0]
            grounded, judged = len(passed) - empty, len(part) - empty
            rows.append((turn, len(part), grounded, grounded / judged if judged else None, empty))
    types = {"turn": "string", "answers": "int64", "grounded": "int64", "grounded_rate": "double", "no_claims": "int64"}
    return pa.Table.from_pylist([dict(zip(types, row, strict=True)) for row in rows], pa.schema(types))


def problem_counts(grades: pa.Table) -> pa.Table:
    """A row per kind of problem that occurs, the commonest first."""
    counts = _counts(pc.struct_field(pc.list_flatten(grades["problems"]), "kind"))
    rows = [{"kind": kind, "problems": count} for kind, count in counts.most_common()]
    return pa.Table.from_pylist(rows, pa.schema([("kind", pa.string()), ("problems", pa.int64())]))


def _counts(column: pa.ChunkedArray) -> Counter:
    return Counter({each["values"]: each["counts"] for each in column.drop_null().value_counts().to_pylist()})


def _per_word(grades: pa.Table, name: str) -> float | None:
    """All hits over all words, so a short answer weighs less than a long one."""
    words = pc.sum(grades["words"]).as_py()
    return pc.sum(pc.multiply(grades[name], grades["words"])).as_py() / words if words else None


def _row(measures: dict[str, float | None]) -> pa.Table:
    return pa.table({name: pa.array([value], pa.float64()) for name, value in measures.items()})
