"""The numbers of every run in one table, and the statistics of them. Long text is read only on request."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater import statistics
from holdwater.analysis.columns import built_in_scores, group, holds_numbers, require_columns, without_vacuous
from holdwater.analysis.select import SELECTABLE_BY
from holdwater.reporting.fetch import Row, rows_with
from holdwater.reporting.wording import AGREEMENTS
from holdwater.runs.released import contents_of
from holdwater.runs.result import Run
from holdwater.runs.scores import scores_of
from holdwater.scoring.measure import Column
from holdwater.wording import clipped, counted

ALL = "all"
MOST_GROUPS = 24
_READ = ("id", "kind", "status", "answer", "correct", "paraphrases_used", "samples_used")
_SHARD = "__fragment_index"
# The sections on the paper's questions read these, which are null in a run without their measure.
_EXPECTED = ("answer_agreement", *AGREEMENTS, "faithfulness")


class Study:
    """Each statistic has rows for the group ALL of each run and kind, then for the groups of `by`."""

    def __init__(self, runs: dict[str, Run], by: list[str], seed: int) -> None:
        self.runs = runs
        self.by = [name for name in by if name != "kind"]
        self.notices: list[str] = []
        self.labels = {name: column.label for name, column in built_in_scores().items()}
        self.terms: dict[str, str] = {}
        self.score_columns = {name: scores_of(run) for name, run in runs.items()}
        self.columns: dict[str, list[str]] = {}
        """Each run's scores, and the other numbers that its measures give."""
        self.group_counts: dict[str, int] = {}
        self.pooled: dict[str, str] = {}
        """What a run holds several of, such as `2 models`."""
        self.scores = {name: self._load(name, run) for name, run in runs.items()}
        self.kinds = sorted({kind for table in self.scores.values() for kind in pc.unique(table["kind"]).to_pylist()})
        self.originals = {
            name: run.dataset("explanations").to_table(columns=SELECTABLE_BY, filter=pc.field("role") == "original")
            for name, run in runs.items()
        }
        self.spread = self._statistic(statistics.spread)
        self.accuracy = self._statistic(statistics.spread, "correct")
        self.by_label = self._statistic(statistics.spread, AGREEMENTS, also_by="correct")
        self.histogram = self._statistic(statistics.histogram)
        self.t_test = self._statistic(_fairly(statistics.t_test))
        self.auroc = self._statistic(_fairly(statistics.auroc), seed=seed)
        self.risk_coverage = self._statistic(_fairly(statistics.risk_coverage))
        self.correlation = self._statistic(statistics.correlation, AGREEMENTS)
        self.faithfulness = self._statistic(statistics.histogram, AGREEMENTS, mean_of="faithfulness")
        self.by_probes = pa.concat_tables(self._by_probes(name) for name in runs)

    def is_kind(self, name: str, kind: str) -> np.ndarray:
        return pc.equal(self.scores[name]["kind"], kind).to_numpy()

    def read(self, name: str, table: str, rows: list[int], columns: list[str]) -> Iterator[Row]:
        """What a table holds for some rows of a run's scores. A column that its measures did not fill is null."""
        if not rows:
            return
        run, asked = self.runs[name], self.scores[name].take(rows)
        keys = set(zip(asked["id"].to_pylist(), asked["kind"].to_pylist(), strict=True))
        ours = [column for column in columns if column in _ours(run, table)]
        shards = set(asked[_SHARD].to_pylist()) if run.path else None
        for row in rows_with(run, table, "id", {key for key, _ in keys}, ["id", "kind", *ours], shards):
            if (row["id"], row["kind"]) in keys:
                yield dict.fromkeys(columns) | row

    def _load(self, name: str, run: Run) -> pa.Table:
        dataset = run.dataset("scores")
        require_columns(dataset.schema, self.by, f"--by: the run {name}")
        measured = self.score_columns[name] | {
            field.name: Column.of(field)
            for field in map(dataset.schema.field, _ours(run, "scores"))
            if b"holdwater.label" in (field.metadata or {}) and holds_numbers(field.type)
        }
        models = ["model"] if "model" in dataset.schema.names and dataset.schema.field("model").type == "string" else []
        ours = list(dict.fromkeys([*_READ, *measured, _SHARD]))
        table = dataset.to_table(columns=list(dict.fromkeys([*ours, *self.by, *models])))
        table = without_vacuous(table.combine_chunks())
        self.columns[name] = [column for column in measured if table[column].null_count < len(table)]
        self.labels |= {column: each.label for column, each in measured.items()}
        self.terms |= {measured[column].label: measured[column].meaning for column in self.columns[name]}
        if models and (count := pc.count_distinct(table["model"]).as_py()) > 1:
            self.pooled[name] = counted(count, "models")
            if "model" not in self.by:
                self.notices.append(f"{name} holds the replies of {count:,} models. --by model tells them apart.")
        ends = [re.match(r"[^:]+\.\w+:", table["id"][at].as_py()) for at in (0, -1)]
        if len({end[0] for end in ends if end}) > 1 and not self.by:  # --per-file puts a file's name before an id
            self.pooled.setdefault(name, "several files")
        groups = self._groups(name, table) if self.by else None
        table = table.select(ours) if groups is None else table.select(ours).append_column("group", groups)
        for absent in (column for column in _EXPECTED if column not in ours):
            table = table.append_column(absent, pa.nulls(len(table), pa.float64()))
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
        if "agreement" in contents_of(self.runs[name].manifest)["measures"]:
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
    return list(contents_of(run.manifest)["columns"][table])


def _fairly(statistic: Callable[..., pa.Table]) -> Callable[..., pa.Table]:
    """A reply with no answer is wrong, and its confidence and trust are 0. Answer agreement can't win such points."""

    def compute(table: pa.Table, **options: Any) -> pa.Table:
        for name in {"confidence", "trust"}.intersection(table.column_names):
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
