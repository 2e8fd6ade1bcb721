"""The numbers of every run in one table, and the statistics of them. Long text is read only on request."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater import statistics
from holdwater.analysis.columns import (
    CONFIDENCE,
    built_in_scores,
    group,
    holds_numbers,
    numbers,
    require_columns,
    without_vacuous,
)
from holdwater.analysis.select import SELECTABLE_BY, selectable
from holdwater.reporting.fetch import Row, rows_with
from holdwater.reporting.wording import AGREEMENTS, FAITHFULNESS, SAME_ANSWER, STATED, TRUST, VOTE_CORRECT
from holdwater.runs.result import Run
from holdwater.scoring.measure import Column
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.schema import CONTEXT, CONVERSATION
from holdwater.wording import clipped, counted

ALL = "all"
MOST_GROUPS, _MOST_KINDS = 24, 12
# Each measure's first score speaks for it.
MAIN = (CONFIDENCE.name, *(each.columns[0].name for each in MEASURES if each.columns[0].is_score), *AGREEMENTS)
_READ = ("id", "kind", "status", "answer", "correct", "paraphrases_used", "samples_used")
_SHARD = "__fragment_index"
# The sections on the paper's questions read these, which are null in a run without their measure.
_EXPECTED = (SAME_ANSWER, *AGREEMENTS, FAITHFULNESS)
_ORIGINALS = pc.field("role") == "original"


class Case(NamedTuple):
    """Questions that a reader may want listed."""

    label: str
    has: np.ndarray
    column: str = ""
    """The measure's column that tells them."""


class Study:
    """Each statistic has rows for the group ALL of each run and kind, then for the groups of `by`."""

    def __init__(self, runs: dict[str, Run], by: list[str], seed: int) -> None:
        self.runs = runs
        self.by = [name for name in by if name != "kind"]
        self.notices: list[str] = []
        self.labels = {name: column.label for name, column in built_in_scores().items()}
        self.terms: dict[str, str] = {}
        self.described = {name: _described(run) for name, run in runs.items()}
        self.originals: dict[str, pa.Table] = {}
        self.cases: dict[str, dict[str, Case]] = {}
        self.columns: dict[str, list[str]] = {}
        """Each run's scores, and the other numbers that its measures give."""
        self.group_counts: dict[str, int] = {}
        self.pooled: dict[str, str] = {}
        """What a run holds several of, such as `2 models`."""
        self.scores = {name: self._load(name, run) for name, run in runs.items()}
        self.kinds = sorted({kind for table in self.scores.values() for kind in pc.unique(table["kind"]).to_pylist()})
        self.spread = self._statistic(statistics.spread)
        self.accuracy = self._statistic(statistics.spread, "correct")
        self.by_label = self._statistic(statistics.spread, AGREEMENTS, also_by="correct")
        self.histogram = self._statistic(statistics.histogram)
        self.t_test = self._statistic(_fairly(statistics.t_test))
        self.auroc = self._statistic(_fairly(statistics.auroc), seed=seed)
        self.risk_coverage = self._statistic(_fairly(statistics.risk_coverage))
        self.correlation = self._statistic(statistics.correlation, AGREEMENTS)
        self.faithfulness = self._statistic(statistics.histogram, AGREEMENTS, mean_of=FAITHFULNESS)
        self.by_probes = pa.concat_tables(self._by_probes(name) for name in runs)

    def is_kind(self, name: str, kind: str) -> np.ndarray:
        return pc.equal(self.scores[name]["kind"], kind).to_numpy()

    def ranked(self, name: str, kind: str) -> list[str]:
        """A run's scores, from the one that best tells correct answers from wrong ones."""
        judged = [row for row in where(self.auroc, run=name, kind=kind, group=ALL) if row["low"] is not None]
        merits = {row["score"]: (row["verdict"] != statistics.BETTER, -row["auroc"]) for row in judged}
        scores = [score for score in self.columns[name] if self.described[name][score].is_score]
        return sorted(
            scores, key=lambda it: (merits.get(it, (True, 0)), it not in (CONFIDENCE.name, TRUST), it not in MAIN)
        )

    def read(self, name: str, table: str, rows: list[int], columns: list[str]) -> Iterator[Row]:
        """What a table holds for some rows of a run's scores. A column that its measures did not fill is null."""
        if not rows:
            return
        run, asked = self.runs[name], self.scores[name].take(rows)
        keys = set(zip(asked["id"].to_pylist(), asked["kind"].to_pylist(), strict=True))
        given = [each.name for each in run.dataset(table).schema if each in (CONTEXT, CONVERSATION)]
        ours = [column for column in columns if column in (*_ours(run, table), *given)]
        shards = set(asked[_SHARD].to_pylist()) if run.path else None
        for row in rows_with(run, table, "id", {key for key, _ in keys}, ["id", "kind", *ours], shards):
            if (row["id"], row["kind"]) in keys:
                yield dict.fromkeys(columns) | row

    def _load(self, name: str, run: Run) -> pa.Table:
        dataset = run.dataset("scores")
        require_columns(dataset.schema, self.by, f"--by: the run {name}")
        described, stored = self.described[name], _ours(run, "scores")
        measured = [key for key, column in described.items() if holds_numbers(column.type) and not column.explains]
        of_replies = [key for key in measured if key not in stored]
        originals = run.dataset("explanations").to_table(columns=[*SELECTABLE_BY, *of_replies], filter=_ORIGINALS)
        self.originals[name] = originals.select(SELECTABLE_BY)
        models = ["model"] if "model" in dataset.schema.names and dataset.schema.field("model").type == "string" else []
        ours = [*_READ, *(key for key in measured if key in stored), _SHARD]
        table = dataset.to_table(columns=list(dict.fromkeys([*ours, *self.by, *models])))
        table = without_vacuous(table.combine_chunks())
        if models and (count := pc.count_distinct(table["model"]).as_py()) > 1:
            self.pooled[name] = counted(count, "models")
            if "model" not in self.by:
                self.notices.append(f"{name} holds the replies of {count:,} models. --by model tells them apart.")
        ends = [re.match(r"[^:]+\.\w+:", table["id"][at].as_py()) for at in (0, -1)]
        if len({end[0] for end in ends if end}) > 1 and not self.by:  # --per-file puts a file's name before an id
            self.pooled.setdefault(name, "several files")
        groups = self._groups(name, table) if self.by else None
        table = table.select(ours) if groups is None else table.select(ours).append_column("group", groups)
        for key in (key for key in of_replies if originals[key].null_count < len(table)):
            table = table.append_column(described[key].field(), originals[key])
        for absent in (column for column in _EXPECTED if column not in ours):
            table = table.append_column(absent, pa.nulls(len(table), pa.float64()))
        self.cases[name] = dict(_cases(table, originals, described))
        table = self._with_steps(name, table)
        self.columns[name] = [
            key for key in described if key in table.schema.names and table[key].null_count < len(table)
        ]
        self.labels |= {key: column.label for key, column in described.items() if key in table.schema.names}
        self.terms |= {described[key].label: described[key].meaning for key in self.columns[name]}
        return table

    def _with_steps(self, name: str, table: pa.Table) -> pa.Table:
        """Each score of steps gives the list its lowest, and each kind of note or verdict gives it a case."""
        run, described = self.runs[name], self.described[name]
        for key, column in list(described.items()):
            if column.on_steps == "scores":
                lowest = np.full(len(table), np.nan)
                for rows, items in _items(run, key):
                    np.fmin.at(lowest, rows, items.cast(pa.float64()).to_numpy(zero_copy_only=False))
                least = Column(f"lowest_{key}", pa.float64(), f"lowest {column.label}", column.meaning, is_score=False)
                table = table.append_column(least.field(), pa.array(lowest, from_pandas=True))
                described[least.name] = least
            elif column.on_steps in ("notes", "evidence") and pa.types.is_struct(column.type.value_type):
                found = _kinds(run, key, "kind" if column.on_steps == "notes" else "verdict", len(table))
                about = f"{described.get(column.explains, column).label}: " * (column.on_steps == "evidence")
                for kind, has in found.items():
                    self.cases[name][f"{key}.{kind}"] = Case(about + kind.replace("_", " "), has, key)
        return table

    def _groups(self, name: str, table: pa.Table) -> pa.Array:
        """The largest groups in the order of their keys, and one for all the others."""
        keys, codes = group(table.select(self.by), self.by)
        self.group_counts[name] = len(keys)
        if len(keys) > 1:
            self.pooled.setdefault(name, f"{len(keys):,} groups by {' and '.join(self.by)}")
        largest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_GROUPS]
        values = {index: list(keys.slice(index, 1).to_pylist()[0].values()) for index in largest.tolist()}
        labels: list[str] = []
        places = np.full(len(keys), len(largest), np.int32)
        for index in sorted(values, key=lambda index: [(value is None, value) for value in values[index]]):
            label = " · ".join("(none)" if value is None else clipped(str(value), 40) for value in values[index])
            places[index] = len(labels)
            labels.append(f"{label} ({len(labels) + 1})" if label in (*labels, ALL) else label)
        if others := len(keys) - len(largest):
            labels.append(f"({counted(others, 'others')})")
            self.notices.append(
                f"{name} has {len(keys):,} groups by {', '.join(self.by)}. The {MOST_GROUPS} largest are shown, and "
                "the others are pooled. The functions in holdwater.statistics give a row for every group."
            )
        return pa.DictionaryArray.from_arrays(places[codes], labels)

    def _statistic(
        self, statistic: Callable[..., pa.Table], *given: Any, also_by: str = "", **options: Any
    ) -> pa.Table:
        keys = [also_by] if also_by else []
        return pa.concat_tables(
            self._levels(name, lambda table, by: statistic(table, *given, by=[*by, *keys], **options))
            for name in self.runs
        )

    def _by_probes(self, name: str) -> pa.Table:
        probes = pa.schema(
            dict.fromkeys(statistics.PROBE_COLUMNS, pa.string()) | {"agreement": pa.float64()}
        ).empty_table()
        if "agreement" in self.runs[name].manifest["measures"]:
            compared = pc.field("agreement").is_valid()
            probes = self.runs[name].dataset("explanations").to_table(columns=statistics.PROBE_COLUMNS, filter=compared)
        return self._levels(name, lambda table, by: statistics.agreement_by_probes(table, probes, by=by))

    def _levels(self, name: str, compute: Callable[[pa.Table, list[str]], pa.Table]) -> pa.Table:
        whole = compute(self.scores[name], []).sort_by("kind")
        rows = whole.add_column(0, "group", pa.repeat(ALL, len(whole)))
        if self.by:
            parts = compute(self.scores[name], ["group"])
            places = pa.array(parts["group"].combine_chunks().indices)
            order = pc.sort_indices(pa.table({"a": parts["kind"], "b": places}), [(key, "ascending") for key in "ab"])
            rows = pa.concat_tables([rows, parts.take(order).cast(rows.schema)])
        return rows.add_column(0, "run", pa.repeat(name, len(rows)))


def _ours(run: Run, table: str) -> list[str]:
    """A column of the input is not, even if a later release has one of its name."""
    return list(run.manifest["columns"][table])


def _described(run: Run) -> dict[str, Column]:
    """The columns of a run's measures. Earlier releases stored less about the built-in ones, or nothing."""
    ran, described = run.manifest["measures"], {}
    built_in = {column.name: column for each in MEASURES if each.name in ran for column in each.columns}
    for table, known in (("scores", built_in_scores()), ("explanations", {})):
        for field in map(run.dataset(table).schema.field, _ours(run, table)):
            stored = Column.of(field) if b"holdwater.label" in (field.metadata or {}) else None
            if column := built_in.get(field.name) or stored or known.get(field.name):
                described[field.name] = column
    return described


def _items(run: Run, column: str) -> Iterator[tuple[np.ndarray, pa.Array]]:
    """The items of the originals' lists, with the row of each. They come in batches, as they may hold much text."""
    table, rows = ("scores", None) if column in _ours(run, "scores") else ("explanations", _ORIGINALS)
    start = 0
    for batch in run.dataset(table).to_batches(columns=[column], filter=rows, batch_readahead=1):
        yield pc.list_parent_indices(batch[0]).to_numpy() + start, pc.list_flatten(batch[0])
        start += len(batch)


def _kinds(run: Run, column: str, field: str, length: int) -> dict[str, np.ndarray]:
    """For each kind of fault that a field names, the originals that have it."""
    found: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(length, bool))
    for rows, items in _items(run, column):
        kinds = pc.struct_field(items, field)
        for kind in pc.unique(kinds).drop_null().to_pylist():
            if kind != "supported" and (kind in found or len(found) < _MOST_KINDS):
                found[kind][rows[pc.indices_nonzero(pc.equal(kinds, kind))]] = True
    return found


def _cases(table: pa.Table, originals: pa.Table, described: dict[str, Column]) -> Iterator[tuple[str, Case]]:
    def values(name: str) -> np.ndarray:
        return numbers(table, name) if name in table.column_names else np.full(len(table), np.nan)

    wrong, whole = values("correct") == 0, selectable(originals, TRUST)
    yield "wrong", Case("wrong", wrong)
    yield "correct", Case("correct", values("correct") == 1)
    yield "whole", Case("whole, with an answer", whole)
    if ((prose := np.any([whole, *(selectable(originals, key) for key in described)], 0)) > whole).any():
        yield "prose", Case("whole", prose)
    yield "unanswered", Case("no answer", table["answer"].is_null().to_numpy())
    for status in ("unfinished", "failed"):
        yield status, Case(status, pc.equal(table["status"], status).to_numpy())
    yield "overconfident", Case("wrong, yet claims 90% or more", wrong & (values(STATED[0]).round(9) >= 0.9))
    yield "outvoted", Case("wrong, yet the vote is right", wrong & (values(VOTE_CORRECT) == 1))
    for key, column in described.items():
        if column.on_steps == "mark" and not column.explains:
            yield key, Case(f"has a {column.label}", values(key) >= 0, key)
        elif column.type == pa.bool_() and key != VOTE_CORRECT:
            yield key, Case(column.label, values(key) == 1, key)
            yield f"not_{key}", Case(f"{column.label}: no", values(key) == 0, key)


def _fairly(statistic: Callable[..., pa.Table]) -> Callable[..., pa.Table]:
    """A reply with no answer is wrong, and its confidence and trust are 0. Answer agreement can't win such points."""

    def compute(table: pa.Table, **options: Any) -> pa.Table:
        for name in {CONFIDENCE.name, TRUST}.intersection(table.column_names):
            answered = pc.if_else(table["answer"].is_valid(), table[name], None)
            table = table.set_column(table.column_names.index(name), table.field(name), answered)
        return statistic(table, **options)

    return compute


def where(table: pa.Table, **wanted: Any) -> list[Row]:
    """The rows with these values. A tuple stands for any of its items."""
    for name, value in wanted.items():
        table = table.filter(pc.field(name).isin(value) if isinstance(value, tuple) else pc.field(name) == value)
    return list(table.to_pylist())


def grouped(table: pa.Table) -> pa.Table:
    return table.filter(pc.field("group") != ALL)
