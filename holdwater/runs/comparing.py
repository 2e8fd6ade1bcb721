"""Compares runs, or the groups of one, question by question."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.analysis.columns import counts_and_reals, group, members, numbers, require_columns, without_vacuous
from holdwater.analysis.ranking import TOO_FEW
from holdwater.errors import SettingsError
from holdwater.replies import read_gold, same_answer
from holdwater.runs.result import Run
from holdwater.runs.scores import scores_of
from holdwater.scoring.schema import KINDS
from holdwater.wording import counted, sentence_case

MOST_SIDES = 8
_ACCURACIES = {"correct": "accuracy", "majority_correct": "accuracy of the vote"}
HIGHER, LOWER, UNCLEAR = "higher", "lower", "no clear difference"
# With fewer pairs no difference is claimed, and with fewer than the second no lack of one.
FEWEST_FOR_A_DIFFERENCE, FEWEST_FOR_NONE = 10, 30
# So many disagreeing golds among so many pairs in a row show that the ids have slipped, as row numbers do after a gap.
_SLIPPED, _STRETCH = 5, 20
DIFFERENCES = pa.schema(
    dict.fromkeys(("a", "b", "kind", "score"), pa.string())
    | counts_and_reals("questions", "mean_a mean_b difference low high p p_adjusted")
    | dict.fromkeys(("test", "verdict"), pa.string())
)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found."""

    findings: dict[str, list[str]]
    """Sentences, by the two sides and the kind that they are about."""
    table: pa.Table
    """A row for each of those and each score. `difference` is `b` minus `a`, with its 95% interval.

    `verdict` rests on `p_adjusted`, which allows for the number of rows.
    """


class Side(NamedTuple):
    scores: pa.Table
    labels: dict[str, str]
    """The columns to compare, and what to call them."""


def side_of(run: Run, also: Sequence[str] = ()) -> Side:
    ours = run.manifest["columns"]["scores"]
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
    compared = []
    for (a, first), (b, second) in combinations(sides.items(), 2):
        for kind in KINDS:
            left, right = (without_vacuous(side.scores.filter(pc.field("kind") == kind)) for side in (first, second))
            if not len(left) + len(right):
                continue
            pairing, scores = pair(left, right), [name for name in first.labels if name in second.labels]
            rows = [row | {"a": a, "b": b, "kind": kind} for row in differences(left, right, pairing, scores)]
            compared.append((f"{b} against {a}, {kind}", sharing(pairing, len(left), len(right)), rows, first.labels))
    table = [row for _, _, rows, _ in compared for row in rows]
    add_verdicts(table)
    findings = {title: [shared, *in_words(rows, labels)] for title, shared, rows, labels in compared}
    return Comparison(findings, pa.Table.from_pylist(table, DIFFERENCES))


def add_verdicts(rows: Sequence[dict[str, Any]]) -> None:
    """Holm's correction: the chance that any of the rows claims a difference falsely is at most 5%."""
    adjusted = 0.0
    for rank, row in enumerate(sorted(rows, key=lambda row: row["p"])):
        adjusted = row["p_adjusted"] = min(max(adjusted, row["p"] * (len(rows) - rank)), 1.0)
        if row["questions"] >= FEWEST_FOR_A_DIFFERENCE and adjusted < 0.05:
            row["verdict"] = HIGHER if row["difference"] > 0 else LOWER
        else:
            row["verdict"] = UNCLEAR if row["questions"] >= FEWEST_FOR_NONE else TOO_FEW


class Pairing(NamedTuple):
    """Row `a[i]` of one table and row `b[i]` of the other are one question."""

    a: np.ndarray
    b: np.ndarray
    by: str
    other_texts: int = 0
    doubtful: int = 0
    """Pairs that are left out, since they may be two questions."""


def pair(a: pa.Table, b: pa.Table) -> Pairing:
    """By id, unless the text pairs more: ids may be row numbers, or belong to one file."""
    texts = pa.chunked_array([*a["question"].chunks, *b["question"].chunks], pa.string()).cast(pa.large_string())
    texts = _numbered(pc.utf8_trim_whitespace(texts))
    ids = _numbered(pa.chunked_array([*a["id"].chunks, *b["id"].chunks], pa.string()))
    is_telling = (texts >= 0) & (np.bincount(texts + 1)[texts + 1] <= 2)  # unlike "Summarise this."
    telling = np.where(is_telling, texts, -1 - np.arange(len(texts)))
    by_id, by_text = (
        _checked(a, b, Pairing(*_same_keys(keys[: len(a)], keys[len(a) :]), by), telling)
        for by, keys in (("id", ids), ("text", texts))
    )
    left, right = texts[by_id.a], texts[len(a) + by_id.b]
    other_texts = int(np.count_nonzero((left != right) & (left >= 0) & (right >= 0)))
    pairs_more = len(by_text.a) > len(by_id.a) - other_texts and len(by_text.a) >= other_texts / 2
    return by_text if pairs_more else by_id._replace(other_texts=other_texts)


def _checked(a: pa.Table, b: pa.Table, pairing: Pairing, texts: np.ndarray) -> Pairing:
    """Without the pairs whose golds and `texts` both differ. Where ids slip, later golds agree only by luck."""
    order = np.argsort(pairing.a)
    left, right = pairing.a[order], pairing.b[order]
    golds = list(zip(a["gold"].take(left).to_pylist(), b["gold"].take(right).to_pylist(), strict=True))
    other = {(x, y) for x, y in set(golds) if x and y and x != y and not same_answer(read_gold(x)[0], read_gold(y)[0])}
    same_text = texts[left] == texts[len(a) + right]
    refuted = np.array([each in other for each in golds], bool) & ~same_text
    places = np.flatnonzero(refuted)
    if pairing.by == "id" and (places[_SLIPPED - 1 :] - places[: 1 - _SLIPPED] < _STRETCH).any():
        refuted[max(places[0] - _STRETCH, 0) :] = True
    if pairing.by == "id" and len(a) != len(b) and _has_row_numbers(a) and _has_row_numbers(b):
        # A row is missing somewhere, so the numbers hold only as far as a text or a gold bears them out.
        borne_out = np.flatnonzero((same_text | np.array(list(map(all, golds)), bool)) & ~refuted)
        refuted[borne_out.max(initial=-1) + 1 :] = True
    return Pairing(left[~refuted], right[~refuted], pairing.by, doubtful=int(refuted.sum()))


def _has_row_numbers(scores: pa.Table) -> bool:
    return all(name == str(row) for row, name in enumerate(scores["id"].to_pylist()))


def _numbered(column: pa.ChunkedArray) -> np.ndarray:
    """With -1 for null."""
    return pc.index_in(column, pc.unique(column), skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)


def _same_keys(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A key that repeats is paired in order: its second row here with its second there."""
    unique = []
    for keys in (a, b):
        order, repeat = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
        repeat[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        unique.append(keys << 32 | repeat)
    shared, in_a, in_b = np.intersect1d(unique[0], unique[1], assume_unique=True, return_indices=True)
    return in_a[shared >= 0], in_b[shared >= 0]


def sharing(pairing: Pairing, a: int, b: int) -> str:
    """In words, for sides with `a` and `b` questions."""
    if not (count := len(pairing.a)):
        return f"Of {a:,} and {b:,} questions they share none, by text or by id and gold, so nothing is compared."
    said = f"They share {counted(count, 'questions')}, paired by {pairing.by}, of {a:,} and {b:,}."
    if pairing.other_texts:
        said += f" The question's text differs in {pairing.other_texts:,} of them."
    if pairing.doubtful:
        said += f" Left out: {pairing.doubtful:,} more, whose golds or row numbers may be of other questions."
    but = " any but a large difference" * (count >= FEWEST_FOR_A_DIFFERENCE)
    return said + f" That is too few to tell{but}." * (count < FEWEST_FOR_NONE)


def differences(a: pa.Table, b: pa.Table, pairing: Pairing, scores: Sequence[str]) -> Iterator[dict[str, Any]]:
    """B minus A, over the pairs that have the score on both sides."""
    for score in scores:
        left, right = numbers(a, score)[pairing.a], numbers(b, score)[pairing.b]
        known = ~np.isnan(left + right)
        if not known.any():
            continue
        gaps = (right - left)[known].round(12)
        row = {"score": score, "questions": len(gaps), "mean_a": left[known].mean(), "mean_b": right[known].mean()}
        yield row | {"difference": gaps.mean(), **(_mcnemar if pa.types.is_boolean(a[score].type) else _paired_t)(gaps)}


def _mcnemar(gaps: np.ndarray) -> dict[str, Any]:
    """The interval is Agresti and Min's: Wald's, after adding a half to each of the four cells."""
    up, down, count = np.sum(gaps > 0) + 0.5, np.sum(gaps < 0) + 0.5, len(gaps) + 2
    middle, margin = (up - down) / count, 1.96 * np.sqrt(up + down - (up - down) ** 2 / count) / count
    return {"low": max(middle - margin, -1), "high": min(middle + margin, 1), "p": _sign_test(gaps), "test": "McNemar"}


def _paired_t(gaps: np.ndarray) -> dict[str, Any]:
    from scipy import stats

    if not np.ptp(gaps):  # t is undefined
        return {"p": _sign_test(gaps), "test": "sign"}
    result = stats.ttest_1samp(gaps, 0)
    low, high = result.confidence_interval()
    return {"low": low, "high": high, "p": result.pvalue, "test": "paired t"}


def _sign_test(gaps: np.ndarray) -> float:
    from scipy import stats

    changed = int(np.count_nonzero(gaps))
    return float(stats.binomtest(int(np.sum(gaps > 0)), changed).pvalue) if changed else 1.0


def in_words(rows: Sequence[Mapping[str, Any]], labels: Mapping[str, str]) -> Iterator[str]:
    """For the differences of one pair of sides and one kind."""
    for row in rows:
        if row["verdict"] in (HIGHER, LOWER) or row["score"] == "correct":
            digits = 2 if abs(row["difference"]) >= 0.02 else 3
            shown = "{:.1%}" if row["test"] == "McNemar" else f"{{:.{digits}f}}"
            claim = {UNCLEAR: "shows no clear difference", TOO_FEW: "has too few questions to tell"}
            label = labels[row["score"]]
            p = "p < 0.001" if row["p_adjusted"] < 0.001 else f"p = {row['p_adjusted']:.3f}"
            a, b = (f"{shown.format(row[f'mean_{side}'])} in {row[side]}" for side in "ab")
            said = claim.get(row["verdict"], f"is {row['verdict']} in {row['b']}")
            yield f"{sentence_case(label)} {said}: {b} against {a} ({p})."
    for verdict in (UNCLEAR, TOO_FEW):
        if names := [labels[row["score"]] for row in rows if row["verdict"] == verdict and row["score"] != "correct"]:
            yield f"{verdict.capitalize()}: {', '.join(names)}."
