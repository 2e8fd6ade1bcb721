"""Puts a scored shard into its two tables."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.scoring.parse import Parsed
from holdwater.scoring.schema import EXPLANATIONS, SCORES


class Compared(NamedTuple):
    """What each of some probes has in common with its original."""

    probes: np.ndarray
    agreement: np.ndarray
    matches: pa.Array
    overlap: np.ndarray
    """Token agreement. Empty for chains."""


def output_schemas(rows: pa.Schema) -> dict[str, pa.Schema]:
    """Ours, then the carried columns."""
    by_reply = rows.field("replies").type.value_type
    return {
        "scores": pa.schema([*SCORES, *(field for field in rows if field.name not in (*SCORES.names, "replies"))]),
        "explanations": pa.schema([*EXPLANATIONS, *(each for each in by_reply if each.name not in EXPLANATIONS.names)]),
    }


def tabulate(rows: pa.Table, parsed: Parsed, chains: Compared, words: Compared) -> dict[str, pa.Table]:
    given = rows["replies"].combine_chunks().flatten()
    owner = parsed.question_of_reply
    probes = np.concatenate([chains.probes, words.probes])
    agreement = np.concatenate([chains.agreement, words.agreement])
    place = np.full(len(given), -1)
    place[probes] = np.arange(len(probes))
    place_or_null = pa.array(place, mask=place < 0)
    explanations = {
        **{field.name: given.field(field.name) for field in given.type},
        **parsed.replies,
        "id": rows["id"].take(owner),
        "kind": rows["kind"].take(owner),
        "position": _positions(owner, given.field("role")),
        "answer_forced": given.field("answer_forced").fill_null(False),
        "agreement": pa.array(agreement).take(place_or_null),
        "matches": pa.concat_arrays([chains.matches, words.matches]).take(place_or_null),
    }
    scores = {name: rows[name] for name in rows.column_names} | parsed.questions
    for role, probing, used in (("paraphrased", "paraphrase", "paraphrases"), ("sample", "temperature", "samples")):
        has_role = pc.equal(given.field("role"), role).to_numpy(zero_copy_only=False)
        counted, words_counted = has_role[probes], has_role[words.probes]
        scores[f"{probing}_agreement"] = _means(agreement[counted], owner[probes[counted]], len(rows))
        scores[f"{probing}_overlap"] = _means(
            words.overlap[words_counted], owner[words.probes[words_counted]], len(rows)
        )
        scores[f"{used}_used"] = np.bincount(owner[probes[counted]], minlength=len(rows))
    schemas = output_schemas(rows.schema)
    return {
        "scores": _table(scores, schemas["scores"], len(rows)),
        "explanations": _table(explanations, schemas["explanations"], len(given)),
    }


def _means(values: np.ndarray, groups: np.ndarray, count: int) -> pa.Array:
    sizes = np.bincount(groups, minlength=count)
    return pa.array(np.bincount(groups, values, count) / np.maximum(sizes, 1), mask=sizes == 0)


def _positions(owner: np.ndarray, roles: pa.Array) -> np.ndarray:
    """Each reply's place, from 0, among its question's replies of the same role."""
    keys = owner * len(owner) + roles.dictionary_encode().indices.to_numpy()
    order = np.argsort(keys, kind="stable")
    positions = np.empty(len(keys), np.int32)
    positions[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return positions


def _table(columns: dict[str, object], schema: pa.Schema, length: int) -> pa.Table:
    return pa.table([columns.get(field.name, pa.nulls(length, field.type)) for field in schema], schema=schema)
