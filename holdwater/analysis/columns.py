"""Which columns of a table are scores, and what they mean."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.scoring.measure import Column
from holdwater.scoring.measures import MEASURES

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
    """With no probes, the vote is only the original, and trust only marks the replies that give no answer."""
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
