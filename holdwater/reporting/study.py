"""The numbers of every run, and the statistics of them. Long text is read only on request."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import product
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
from holdwater.reporting.parts import Row
from holdwater.runs.result import Run
from holdwater.scoring.measure import Column
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.schema import CONTEXT, CONVERSATION
from holdwater.wording import clipped, counted


def _columns_of(measure: str, kind: pa.DataType) -> tuple[str, ...]:
    (found,) = (each for each in MEASURES if each.name == measure)
    return tuple(column.name for column in found.columns if column.type == kind)


# Each measure's first score speaks for it. The paper's questions and the vote are about some of the measures. Of any
# other, the report knows only how its columns describe themselves.
SAME_ANSWER, TRUST, FAITHFULNESS = (_columns_of(it, pa.float64())[0] for it in ("answers", "trust", "faithfulness"))
VOTE, VOTE_CORRECT = (_columns_of("answers", kind)[0] for kind in (pa.string(), pa.bool_()))
STATED = _columns_of("stated", pa.float64())
PROBES = {statistics.SCORE_OF_ROLE["paraphrased"]: "paraphrases", statistics.SCORE_OF_ROLE["sample"]: "samples"}
AGREEMENTS, PROBE_AGREEMENT = tuple(PROBES), statistics.PROBE_COLUMNS[-1]
MAIN = (CONFIDENCE.name, *(each.columns[0].name for each in MEASURES if each.columns[0].is_score), *AGREEMENTS)

ALL = "all"
MOST_GROUPS, _MOST_KINDS = 24, 12
NOT_WHOLE = ("unfinished", "failed")
_READ = ("id", "kind", "status", "answer", "correct", *(f"{probes}_used" for probes in PROBES.values()))
_SHARD = "__fragment_index"
_ORIGINALS = pc.field("role") == "original"


class Case(NamedTuple):
    """Questions that a reader may want listed. A measure's case has the name of its column."""

    label: str
    has: np.ndarray


class ScoredRun:
    """A row of `scores` for each question, with a group where `by` names some columns."""

    def __init__(self, name: str, stored: Run, by: list[str]) -> None:
        self.name, self.stored = name, stored
        self.described = _described(stored)
        self.notices: list[str] = []
        self.pooled = ""
        """What it holds several of, such as `2 models`."""
        self.group_count = 0
        measured = [key for key, column in self.described.items() if holds_numbers(column.type) and not column.explains]
        of_replies = [key for key in measured if key not in _ours(stored, "scores")]
        self.scores = self._load([key for key in measured if key not in of_replies], by)
        self.originals = stored.dataset("explanations").to_table([*SELECTABLE_BY, *of_replies], _ORIGINALS)
        for key in (key for key in of_replies if self.originals[key].null_count < len(self.scores)):
            self.scores = self.scores.append_column(self.described[key].field(), self.originals[key])
        for key in {SAME_ANSWER, *AGREEMENTS, FAITHFULNESS} - set(measured):  # the statistics ask for these
            self.scores = self.scores.append_column(key, pa.nulls(len(self.scores), pa.float64()))
        self.cases: dict[str, Case] = {}
        for key, case in self._cases():
            self.cases.setdefault(key, case)  # a user's column may be called `wrong`
        self._add_lowest_steps()
        self.columns = [key for key in self.described if not np.isnan(self.values(key)).all()]
        """Its scores, and the other numbers that its measures give."""

    def values(self, column: str) -> np.ndarray:
        """With NaN for null, and for a column that it lacks."""
        return numbers(self.scores, column) if column in self.scores.schema.names else np.full(len(self.scores), np.nan)

    def read(self, table: str, rows: list[int], columns: list[str]) -> Iterator[Row]:
        """What a table holds for some rows of `scores`. A column that the measures did not fill is null."""
        if not rows:
            return
        run, asked = self.stored, self.scores.take(rows)
        keys = set(zip(asked["id"].to_pylist(), asked["kind"].to_pylist(), strict=True))
        given = [each.name for each in run.dataset(table).schema if each in (CONTEXT, CONVERSATION)]
        ours = [column for column in columns if column in (*_ours(run, table), *given)]
        shards = set(asked[_SHARD].to_pylist()) if run.path else None
        for row in rows_with(run, table, "id", {key for key, _ in keys}, ["id", "kind", *ours], shards):
            if (row["id"], row["kind"]) in keys:
                yield dict.fromkeys(columns) | row

    def _load(self, measured: list[str], by: list[str]) -> pa.Table:
        dataset = self.stored.dataset("scores")
        require_columns(dataset.schema, by, f"--by: the run {self.name}")
        models = ["model"] if "model" in dataset.schema.names and dataset.schema.field("model").type == "string" else []
        ours = [*_READ, *measured, _SHARD]
        table = without_vacuous(dataset.to_table(list(dict.fromkeys([*ours, *by, *models]))).combine_chunks())
        ends = [re.match(r"[^:]+\.\w+:", table["id"][at].as_py()) for at in (0, -1)]
        if models and (count := pc.count_distinct(table["model"]).as_py()) > 1:
            self.pooled = counted(count, "models")
            if "model" not in by:
                self.notices.append(f"{self.name} holds the replies of {self.pooled}. --by model tells them apart.")
        elif len({end[0] for end in ends if end}) > 1 and not by:  # --per-file puts a file's name before an id
            self.pooled = "several files"
        return table.select(ours).append_column("group", self._groups(table, by)) if by else table.select(ours)

    def _groups(self, table: pa.Table, by: list[str]) -> pa.Array:
        """The largest groups in the order of their keys, and one for all the others."""
        keys, codes = group(table.select(by), by)
        self.group_count = len(keys)
        if len(keys) > 1 and not self.pooled:
            self.pooled = f"{len(keys):,} groups by {' and '.join(by)}"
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
                f"{self.name} has {len(keys):,} groups by {', '.join(by)}. The {MOST_GROUPS} largest are shown, "
                "and the others are pooled. The functions in holdwater.statistics give a row for every group."
            )
        return pa.DictionaryArray.from_arrays(places[codes], labels)

    def _cases(self) -> Iterator[tuple[str, Case]]:
        wrong, whole = self.values("correct") == 0, selectable(self.originals, TRUST)
        yield "wrong", Case("wrong", wrong)
        yield "correct", Case("correct", self.values("correct") == 1)
        yield "whole", Case("whole, with an answer", whole)
        if ((prose := np.any([whole, *(selectable(self.originals, key) for key in self.described)], 0)) > whole).any():
            yield "prose", Case("whole", prose)
        yield "unanswered", Case("no answer", self.scores["answer"].is_null().to_numpy())
        for status in NOT_WHOLE:
            yield status, Case(status, pc.equal(self.originals["status"], status).to_numpy())
        yield "overconfident", Case("wrong, yet claims 90% or more", wrong & (self.values(STATED[0]).round(9) >= 0.9))
        yield "outvoted", Case("wrong, yet the vote is right", wrong & (self.values(VOTE_CORRECT) == 1))
        for key, column in self.described.items():
            if column.on_steps == "mark" and not column.explains:
                yield key, Case(f"with a {column.label}", self.values(key) >= 0)
            elif column.type == pa.bool_() and key != VOTE_CORRECT:
                yield key, Case(column.label, self.values(key) == 1)
                yield f"not_{key}", Case(f"{column.label}: no", self.values(key) == 0)
            elif column.on_steps == "notes" or holds_quotes(column):
                yield from self._faults(column)

    def _faults(self, column: Column) -> Iterator[tuple[str, Case]]:
        """The originals with any note or poor verdict, and those with each kind."""
        found: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self.scores), bool))
        is_note, key = column.on_steps == "notes", column.name
        for rows, items in self._items(key):
            kinds = pc.struct_field(items, "kind" if is_note else "verdict")
            for kind in pc.unique(kinds).drop_null().to_pylist():
                if kind != "supported" and (kind in found or len(found) < _MOST_KINDS):
                    found[kind][rows[pc.indices_nonzero(pc.equal(kinds, kind))]] = True
        label = column.label if is_note else self.described.get(column.explains, column).label
        if found:
            yield key, Case(f"{'with' if is_note else 'flagged by'} {label}", np.any(list(found.values()), 0))
        for kind, has in found.items():
            yield f"{key}.{kind}", Case(f"{label}: " * (not is_note) + kind.replace("_", " "), has)

    def _add_lowest_steps(self) -> None:
        """So that the list can be sorted by a score of steps."""
        for column in [each for each in self.described.values() if each.on_steps == "scores"]:
            lowest = np.full(len(self.scores), np.nan)
            for rows, items in self._items(column.name):
                np.fmin.at(lowest, rows, items.cast(pa.float64()).to_numpy(zero_copy_only=False))
            name, label = f"lowest_{column.name}", f"lowest {column.label}"
            self.described[name] = Column(
                name, pa.float64(), label, column.meaning, is_score=False, explains=column.name
            )
            self.scores = self.scores.append_column(name, pa.array(lowest, from_pandas=True))

    def _items(self, column: str) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """The items of the originals' lists, with the row of each. They come in batches, as they may hold much text."""
        table, rows = ("scores", None) if column in _ours(self.stored, "scores") else ("explanations", _ORIGINALS)
        start = 0
        for batch in self.stored.dataset(table).to_batches(columns=[column], filter=rows, batch_readahead=1):
            yield pc.list_parent_indices(batch[0]).to_numpy() + start, pc.list_flatten(batch[0])
            start += len(batch)


class Subject(NamedTuple):
    """One run's questions of one kind. Chains and ranked words are scored on different scales."""

    run: ScoredRun
    kind: str
    own: np.ndarray
    """Which of the run's rows they are."""
    ranked: list[str]
    """The scores, from the one that best tells correct answers from wrong ones."""

    def rows(self, statistic: pa.Table, **wanted: Any) -> list[Row]:
        return where(statistic, run=self.run.name, kind=self.kind, group=ALL, **wanted)

    def groups(self, statistic: pa.Table, **wanted: Any) -> list[Row]:
        return where(grouped(statistic), run=self.run.name, kind=self.kind, **wanted)

    def values(self, column: str) -> np.ndarray:
        return self.run.values(column)[self.own]

    def has(self, case: str) -> np.ndarray:
        return self.run.cases[case].has[self.own]


class Study:
    """Each statistic has rows for the group ALL of each run and kind, then for the groups of `by`."""

    def __init__(self, runs: dict[str, Run], by: list[str], seed: int) -> None:
        self.by = [name for name in by if name != "kind"]
        self.runs = [ScoredRun(name, run, self.by) for name, run in runs.items()]
        self.labels = {key: run.described[key].label for run in self.runs for key in run.columns}
        self.kinds = sorted({kind for run in self.runs for kind in pc.unique(run.scores["kind"]).to_pylist()})
        self.spread = self._statistic(statistics.spread)
        self.accuracy = self._statistic(statistics.spread, "correct")
        self.by_label = self._statistic(statistics.spread, AGREEMENTS, also_by=("correct",))
        self.histogram = self._statistic(statistics.histogram)
        self.t_test = self._statistic(_fairly(statistics.t_test))
        self.auroc = self._statistic(_fairly(statistics.auroc), seed=seed)
        self.risk_coverage = self._statistic(_fairly(statistics.risk_coverage))
        self.correlation = self._statistic(statistics.correlation, AGREEMENTS, against=FAITHFULNESS)
        self.faithfulness = self._statistic(statistics.histogram, AGREEMENTS, mean_of=FAITHFULNESS)
        self.by_probes = pa.concat_tables(
            self._levels(run, statistics.agreement_by_probes, _probes(run.stored)) for run in self.runs
        )
        subjects = (self._subject(run, kind) for kind, run in product(self.kinds, self.runs))
        self.subjects = [each for each in subjects if each.own.any()]

    def _subject(self, run: ScoredRun, kind: str) -> Subject:
        judged = [row for row in where(self.auroc, run=run.name, kind=kind, group=ALL) if row["low"] is not None]
        merits = {row["score"]: (row["verdict"] != statistics.BETTER, -row["auroc"]) for row in judged}
        scores = [score for score in run.columns if run.described[score].is_score]
        scores.sort(key=lambda it: (merits.get(it, (True, 0)), it not in (CONFIDENCE.name, TRUST), it not in MAIN))
        return Subject(run, kind, pc.equal(run.scores["kind"], kind).to_numpy(), scores)

    def _statistic(self, *given: Any, **options: Any) -> pa.Table:
        return pa.concat_tables(self._levels(run, *given, **options) for run in self.runs)

    def _levels(
        self, run: ScoredRun, statistic: Callable[..., pa.Table], *given: Any, also_by: tuple = (), **options: Any
    ) -> pa.Table:
        whole = statistic(run.scores, *given, by=also_by, **options).sort_by("kind")
        rows = whole.add_column(0, "group", pa.repeat(ALL, len(whole)))
        if self.by:
            parts = statistic(run.scores, *given, by=["group", *also_by], **options)
            places = pa.array(parts["group"].combine_chunks().indices)
            order = pc.sort_indices(pa.table({"a": parts["kind"], "b": places}), [(key, "ascending") for key in "ab"])
            rows = pa.concat_tables([rows, parts.take(order).cast(rows.schema)])
        return rows.add_column(0, "run", pa.repeat(run.name, len(rows)))


def rows_with(
    run: Run, table: str, key: str, values: Collection[str], columns: list[str], shards: Collection[int] | None = None
) -> Iterator[Row]:
    """In stored order. Unless the `shards` that hold them are given, each one's keys are read to find out."""
    wanted = pc.field(key).isin(pa.array(list(values), pa.string()))
    for number, shard in enumerate(run.dataset(table).get_fragments()):
        if shard.count_rows(filter=wanted) if shards is None else number in shards:
            for batch in shard.to_batches(columns=columns, filter=wanted, batch_size=128, batch_readahead=1):
                yield from batch.to_pylist()


def holds_quotes(column: Column) -> bool:
    """Other evidence is what a probe says of each step of the original."""
    return column.on_steps == "evidence" and pa.types.is_struct(column.type.value_type)


def _ours(run: Run, table: str) -> list[str]:
    """A column of the input is not, even if a later release has one of its name."""
    return list(run.manifest["columns"][table])


def _described(run: Run) -> dict[str, Column]:
    """The columns of a run's measures. Earlier releases stored less about the built-in ones, or nothing.

    The page counts steps from 1.
    """
    ran, described = run.manifest["measures"], {}
    built_in = {column.name: column for each in MEASURES if each.name in ran for column in each.columns}
    for table, known in (("scores", built_in_scores()), ("explanations", {})):
        for field in map(run.dataset(table).schema.field, _ours(run, table)):
            stored = Column.of(field) if b"holdwater.label" in (field.metadata or {}) else None
            if column := built_in.get(field.name) or stored or known.get(field.name):
                described[field.name] = column._replace(meaning=column.meaning.removesuffix(", from 0"))
    return described


def _probes(run: Run) -> pa.Table:
    if PROBE_AGREEMENT not in _ours(run, "explanations"):
        types = dict.fromkeys(statistics.PROBE_COLUMNS, pa.string()) | {PROBE_AGREEMENT: pa.float64()}
        return pa.schema(types).empty_table()
    return run.dataset("explanations").to_table(statistics.PROBE_COLUMNS, pc.field(PROBE_AGREEMENT).is_valid())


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
