"""Compares runs, or the groups of one, question by question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import without_vacuous
from holdwater.analysis.compare import DIFFERENCES, differences, in_words, pair, sharing
from holdwater.analysis.statistics.groups import group, members, require_columns
from holdwater.errors import SettingsError
from holdwater.runs.released import contents_of
from holdwater.runs.result import Run
from holdwater.runs.scores import scores_of
from holdwater.scoring.schema import KINDS

MOST_SIDES = 8
_ACCURACIES = {"correct": "accuracy", "majority_correct": "accuracy of the vote"}


@dataclass(frozen=True)
class Comparison:
    """What `compare` found."""

    findings: dict[str, list[str]]
    """Sentences, by the two sides and the kind that they are about."""
    table: pa.Table
    """A row for each of those and each score. `difference` is `b` minus `a`, with its 95% interval."""


class Side(NamedTuple):
    scores: pa.Table
    labels: dict[str, str]
    """The columns to compare, and what to call them."""


def side_of(run: Run, also: Sequence[str] = ()) -> Side:
    ours = contents_of(run.manifest)["columns"]["scores"]
    labels = {name: label for name, label in _ACCURACIES.items() if name in ours}
    labels |= {name: column.label for name, column in scores_of(run).items()}
    require_columns(run.dataset("scores").schema, also, "--by: the run")
    names = list(dict.fromkeys(["id", "kind", "question", "gold", *labels, *also]))
    return Side(run.dataset("scores").to_table(columns=names), labels)


def groups_of(run: Run, by: Sequence[str]) -> dict[str, Side]:
    scores, labels = side_of(run, by)
    by = [name for name in by if name != "kind"]
    keys, codes = group(scores.select(by), by)
    if not by or not 2 <= len(keys) <= MOST_SIDES:
        raise SettingsError(f"--by must make from 2 to {MOST_SIDES} groups to compare, and it makes {len(keys) or 1:,}")
    # --per-file puts a file's name and a colon before each id.
    if pc.all(pc.match_substring_regex(scores["id"], r"^[^:]+\.\w+:")).as_py():
        scores = scores.set_column(0, "id", pc.replace_substring_regex(scores["id"], "^[^:]+:", "", max_replacements=1))
    names = (" · ".join("(none)" if each is None else str(each) for each in key.values()) for key in keys.to_pylist())
    return {name: Side(scores.take(rows), labels) for name, rows in zip(names, members(codes), strict=True)}


def compare_sides(sides: Mapping[str, Side]) -> Comparison:
    findings, table = {}, []
    for (a, first), (b, second) in combinations(sides.items(), 2):
        for kind in KINDS:
            left, right = (without_vacuous(side.scores.filter(pc.field("kind") == kind)) for side in (first, second))
            if not len(left) + len(right):
                continue
            pairing, scores = pair(left, right), [name for name in first.labels if name in second.labels]
            rows = [row | {"a": a, "b": b, "kind": kind} for row in differences(left, right, pairing, scores)]
            findings[f"{b} against {a}, {kind}"] = [
                sharing(pairing, len(left), len(right)),
                *in_words(rows, first.labels),
            ]
            table += rows
    return Comparison(findings, pa.Table.from_pylist(table, DIFFERENCES))
