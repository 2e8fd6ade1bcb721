"""The numbers of every run in one table, and the statistics of them. No text is loaded here."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater import statistics
from holdwater.report.wording import AGREEMENTS, clipped, counted
from holdwater.runs.result import Run
from holdwater.scoring.statistics.groups import SCORE_COLUMNS, group, require_columns
from holdwater.scoring.statistics.probes import PROBE_COLUMNS

ALL = "all"
MOST_GROUPS = 24
_READ = ("id", "kind", "status", "correct", "paraphrases_used", "samples_used", *SCORE_COLUMNS)


class Study:
    """Each statistic has rows for the group ALL of each run and kind, then for the groups of `by`."""

    def __init__(self, runs: dict[str, Run], by: list[str], seed: int) -> None:
        self.runs = runs
        self.by = [name for name in by if name != "kind"]
        self.notices: list[str] = []
        self.scores = {name: self._read(name, run) for name, run in runs.items()}
        self.spread = self._measure(statistics.spread)
        self.accuracy = self._measure(statistics.spread, "correct")
        self.by_label = self._measure(statistics.spread, AGREEMENTS, also_by="correct")
        self.histogram = self._measure(statistics.histogram)
        self.t_test = self._measure(_fairly(statistics.t_test))
        self.auroc = self._measure(_fairly(statistics.auroc), seed=seed)
        self.risk_coverage = self._measure(_fairly(statistics.risk_coverage))
        self.correlation = self._measure(statistics.correlation, AGREEMENTS)
        self.faithfulness = self._measure(statistics.histogram, AGREEMENTS, mean_of="faithfulness")
        self.by_probes = pa.concat_tables(self._by_probes(name) for name in runs)

    @property
    def kinds(self) -> list[str]:
        return sorted({kind for table in self.scores.values() for kind in pc.unique(table["kind"]).to_pylist()})

    def _read(self, name: str, run: Run) -> pa.Table:
        dataset = run.dataset("scores")
        require_columns(dataset.schema, self.by, f"--by: the run {name}")
        ours = [column for column in _READ if column in dataset.schema.names]
        table = dataset.to_table(columns=list(dict.fromkeys([*ours, *self.by]))).combine_chunks()
        return table.select(ours).append_column("group", self._groups(name, table)) if self.by else table

    def _groups(self, name: str, table: pa.Table) -> pa.Array:
        """The largest groups in the order of their keys, and one for all the others."""
        keys, codes = group(table.select(self.by), self.by)
        largest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_GROUPS]
        values = {index: list(keys.slice(index, 1).to_pylist()[0].values()) for index in largest.tolist()}
        labels: list[str] = []
        places = np.full(len(keys), len(largest), np.int32)
        for index in sorted(values, key=lambda index: [(value is None, value) for value in values[index]]):
            label = " · ".join("(none)" if value is None else clipped(str(value), 40) for value in values[index])
            places[index] = len(labels)
            labels.append(f"{label} ({len(labels) + 1})" if label in (*labels, ALL) else label)
        if others := len(keys) - len(largest):
            labels.append(f"({counted(others, 'other')})")
            self.notices.append(
                f"{name} has {len(keys):,} groups by {', '.join(self.by)}. The {MOST_GROUPS} largest are shown, and "
                "the others are pooled. The functions in holdwater.statistics give a row for every group."
            )
        return pa.DictionaryArray.from_arrays(places[codes], labels)

    def _measure(self, statistic: Callable[..., pa.Table], *given: Any, also_by: str = "", **options: Any) -> pa.Table:
        keys = [also_by] if also_by else []
        return pa.concat_tables(
            self._levels(name, lambda table, by: statistic(table, *given, by=[*by, *keys], **options))
            for name in self.runs
        )

    def _by_probes(self, name: str) -> pa.Table:
        compared = pc.field("agreement").is_valid()
        probes = self.runs[name].dataset("explanations").to_table(columns=PROBE_COLUMNS, filter=compared)
        return self._levels(name, lambda table, by: statistics.agreement_by_probes(table, probes, by=by))

    def _levels(self, name: str, measure: Callable[[pa.Table, list[str]], pa.Table]) -> pa.Table:
        whole = measure(self.scores[name], []).sort_by("kind")
        rows = whole.add_column(0, "group", pa.repeat(ALL, len(whole)))
        if self.by:
            parts = measure(self.scores[name], ["group"])
            places = pa.array(parts["group"].combine_chunks().indices)
            order = pc.sort_indices(
                pa.table([parts["kind"], places], ["a", "b"]), [("a", "ascending"), ("b", "ascending")]
            )
            rows = pa.concat_tables([rows, parts.take(order).cast(rows.schema)])
        return rows.add_column(0, "run", pa.repeat(name, len(rows)))


def _fairly(statistic: Callable[..., pa.Table]) -> Callable[..., pa.Table]:
    """A reply with no answer is wrong and has confidence 0, which would win it points that answer agreement can't."""

    def measure(table: pa.Table, **options: Any) -> pa.Table:
        if "confidence" in table.column_names:
            confidence = pc.if_else(table["answer_agreement"].is_valid(), table["confidence"], None)
            table = table.drop_columns("confidence").append_column("confidence", confidence)
        return statistic(table, **options)

    return measure


def where(table: pa.Table, **wanted: Any) -> list[dict[str, Any]]:
    """The rows with these values. A tuple stands for any of its items."""
    for name, value in wanted.items():
        table = table.filter(pc.field(name).isin(value) if isinstance(value, tuple) else pc.field(name) == value)
    return list(table.to_pylist())


def whole(table: pa.Table) -> pa.Table:
    return table.filter(pc.field("group") == ALL)


def grouped(table: pa.Table) -> pa.Table:
    return table.filter(pc.field("group") != ALL)
