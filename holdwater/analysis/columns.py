"""The columns of a table: which are scores, their values as numbers, and the groups that they make."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.errors import SettingsError
from holdwater.scoring.measure import Column
from holdwater.scoring.measures import MEASURES

Names = str | Sequence[str] | None

CONFIDENCE = Column("confidence", pa.float64(), "calibrated confidence", "the probability that the answer is right")
CONFIDENCE_COUNTS = {
    "confidences_null": "questions with no confidence: no probe has an answer, or their kind was not calibrated",
    "confidences_partial": "confidences that lack some of their evidence, such as a stated confidence",
}
ACCEPTED = Column("accepted", pa.bool_(), "accepted", "the answer passes the calibration's gate", is_score=False)
GATE_COUNTS = {
    "unlike_probes": "answers not accepted: they have other numbers of probes than the calibration had",
    "unlike_writer": "answers not accepted: another model wrote them than wrote the calibration's",
    "unlike_answer": "answers not accepted: yes, no or a choice where the calibration's were open, or the reverse",
    "unlike_evidence": "answers not accepted: they lack evidence that the calibration had, such as log-probabilities",
}


def built_in_scores() -> dict[str, Column]:
    columns = [CONFIDENCE, *(column for measure in MEASURES for column in measure.columns)]
    return _scores({column.name: column for column in columns if "scores" in column.tables})


def score_columns(schema: pa.Schema) -> dict[str, Column]:
    """Ours by their names, since a DataFrame has lost their descriptions. Then those of users' measures."""
    named = {
        name: each._replace(type=schema.field(name).type)
        for name, each in built_in_scores().items()
        if name in schema.names
    }
    described = {field.name: Column.of(field) for field in schema if b"holdwater.label" in (field.metadata or {})}
    return _scores(named | described)


def _scores(columns: dict[str, Column]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if column.is_score and holds_numbers(column.type)}


def holds_numbers(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind in (pa.bool_(), pa.null()))


def vacuous(means: Mapping[str, float | None]) -> set[str]:
    """In an earlier release's run with no probes, the vote is only the original, and trust only marks no answer."""
    if means.get("answer_agreement") is not None or means.get("majority_share") != 1:
        return set()
    return {"majority_share", "majority_correct", "answer_entropy", *["trust"] * (means.get("logprob") is None)}


def without_vacuous(scores: pa.Table) -> pa.Table:
    """With nulls in their place."""
    numeric = {field.name for field in scores.schema if holds_numbers(field.type)}
    for name in vacuous({name: pc.mean(scores[name]).as_py() for name in numeric}) & numeric:
        nulls = pa.nulls(len(scores), scores[name].type)
        scores = scores.set_column(scores.column_names.index(name), scores.field(name), nulls)
    return scores


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def require_columns(schema: pa.Schema, names: Iterable[str], owner: str = "the table") -> None:
    for name in names:
        if name not in schema.names:
            raise SettingsError(f"{owner} has no column {name!r}; it has {', '.join(schema.names)}")
        if pa.types.is_nested(schema.field(name).type):
            raise SettingsError(f"the column {name!r} holds lists, not single values")


def numbers(table: pa.Table, name: str) -> np.ndarray:
    """With NaN for null."""
    require_columns(table.schema, [name])
    if not holds_numbers(kind := table[name].type):
        raise SettingsError(f"the column {name!r} holds {kind}, not numbers")
    return table[name].cast(pa.float64(), safe=False).to_numpy()


def group(table: pa.Table, by: Names) -> tuple[pa.Table, np.ndarray]:
    """The distinct keys in order of appearance, and each row's place among them. Null is a key like any other.

    Chains and ranked words are scored on different scales, so `kind` always groups where the table has it.
    """
    names = listed([*listed(by), *(["kind"] if "kind" in table.column_names else [])])
    require_columns(table.schema, names)
    codes = np.zeros(len(table), np.int64)
    for name in names:
        codes = _codes(pa.chunked_array([codes * len(table) + _codes(table[name])]))
    return table.select(names).take(np.unique(codes, return_index=True)[1]), codes


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int64)
    return pc.index_in(column, pc.unique(column)).to_numpy().astype(np.int64)


def members(codes: np.ndarray) -> list[np.ndarray]:
    """The rows of each group."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def counts_and_reals(counts: str, reals: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(counts.split(), pa.int64()) | dict.fromkeys(reals.split(), pa.float64())
