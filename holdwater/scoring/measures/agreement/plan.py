"""Lays out the pairs of steps that the NLI model may be asked about.

Each comparison of two chains is a matrix, with a row for each step of the original and a column for the probe's.
Cells with the same two steps share a *link*, which is asked at most once. A cell that is not in the plan is 0.
With `--screen` it has only a few cells of each comparison, which depend on its two chains alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.kernels.lines import Lines, lines_of, number_within
from holdwater.scoring.measures.agreement.likeness import Terms, distinct, likeness, terms_of, unrelated

# docs/scores.md says what these were fitted on, and what they lose.
CANDIDATES, LEAST_MUTUAL, LEAST_FORWARD = 2, 0.21, 0.18
"""A cell is kept if it is among so many likeliest of its row or of its column, and at least so alike."""
LEAST_MUTUAL_IF_LONG = 0.16
"""On long chains the few candidates save most, so likeness may be lenient."""
LEAST_FOR_BEST = 0.08
"""Less will do for the likeliest of both its row and its column, which finds a step that was freely reworded."""

_SHORT = 32  # where either chain has no more steps, every cell is looked at
_PER_TERM, _PER_STEP = 8, 48  # on longer ones, how many steps are looked up by one term, and by all of a step's


class Interned(NamedTuple):
    """Comparison i is between list `originals[i]` and list `probes[i]`. List n is `ids[offsets[n]:offsets[n + 1]]`."""

    texts: pa.Array
    ids: np.ndarray
    offsets: np.ndarray
    originals: np.ndarray
    probes: np.ndarray

    @property
    def heights(self) -> np.ndarray:
        return self.sizes(self.originals)

    @property
    def widths(self) -> np.ndarray:
        return self.sizes(self.probes)

    def sizes(self, lists: np.ndarray) -> np.ndarray:
        return self.offsets[lists + 1] - self.offsets[lists]


def intern(steps: pa.ListArray, originals: np.ndarray, probes: np.ndarray) -> Interned:
    """Numbers the distinct steps or words of the replies that are compared, so that later work is on integers."""
    kept, places = np.unique(np.concatenate([originals, probes]), return_inverse=True)
    lists = steps.take(kept)
    encoded = lists.flatten().dictionary_encode()
    offsets = lists.offsets.to_numpy().astype(np.int64)
    return Interned(
        encoded.dictionary, encoded.indices.to_numpy(), offsets, places[: len(probes)], places[len(probes) :]
    )


class Cells(NamedTuple):
    matrices: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    def take(self, which: np.ndarray) -> "Cells":
        return Cells(*(each[which] for each in self))


def every_cell(heights: np.ndarray, widths: np.ndarray) -> Cells:
    """Matrix by matrix, and row by row."""
    matrices, rows = number_within(heights)
    row_of_cell, columns = number_within(widths[matrices])
    return Cells(matrices[row_of_cell], rows[row_of_cell], columns)


def steps_at(cells: Cells, chains: Interned) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's step of the original, and of the probe."""
    left = chains.ids[chains.offsets[chains.originals[cells.matrices]] + cells.rows]
    right = chains.ids[chains.offsets[chains.probes[cells.matrices]] + cells.columns]
    return left.astype(np.int64), right.astype(np.int64)


@dataclass
class LinkPlan:
    heights: np.ndarray
    widths: np.ndarray
    lines: Lines
    size: int
    """How many cells it has."""
    cells: np.ndarray
    """Each cell's link, row by row. A screened plan has no even stride, so its cells follow again, by column."""
    cell_lines: tuple[np.ndarray, np.ndarray]
    """The row and the column of each of the first `size`, as places in `lines`."""
    premises: np.ndarray
    hypotheses: np.ndarray
    likeness: np.ndarray
    """For each link, above 0."""
    unrelated: np.ndarray
    """The links that are 0 whatever the model would say."""

    @property
    def identical(self) -> np.ndarray:
        return self.premises == self.hypotheses


def plan(chains: Interned, mutual: bool, screen: bool = False, keywords: np.ndarray | None = None) -> LinkPlan:
    """With the steps' `keywords`, two that share too few can't match."""
    heights, widths, terms = chains.heights, chains.widths, terms_of(chains.texts)
    kept = screened_cells(chains, terms, mutual) if screen else every_cell(heights, widths)
    premises, hypotheses, cells = links_of(kept, chains, mutual)
    rows = (np.cumsum(heights) - heights)[kept.matrices] + kept.rows
    columns = (heights.sum() + np.cumsum(widths) - widths)[kept.matrices] + kept.columns
    lines = lines_of(heights, widths)
    if screen:
        lengths = np.bincount(np.concatenate([rows, columns]), minlength=len(lines.starts))
        lines = Lines(np.cumsum(lengths) - lengths, np.ones_like(lengths), lengths, lines.matrices)
        cells = np.concatenate([cells, cells[np.argsort(columns, kind="stable")]])
    alike = likeness(terms, premises, hypotheses, mutual) + np.float32(1)
    apart = np.zeros(len(alike), bool) if keywords is None else unrelated(keywords, premises, hypotheses)
    return LinkPlan(heights, widths, lines, len(rows), cells, (rows, columns), premises, hypotheses, alike, apart)


def links_of(cells: Cells, chains: Interned, mutual: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct links' premises and hypotheses, and each cell's link."""
    left, right = steps_at(cells, chains)
    if mutual:
        # One "no" settles a link, and a shorter step seldom entails a longer one, so that way is asked first.
        order = np.argsort(np.argsort(pc.binary_length(chains.texts).to_numpy(), kind="stable"))
        swap = order[left] > order[right]
        left, right = np.where(swap, right, left), np.where(swap, left, right)
    links, of_cell = np.unique(left << 32 | right, return_inverse=True)
    return links >> 32, links & 0xFFFFFFFF, of_cell


def screened_cells(chains: Interned, terms: Terms, mutual: bool) -> Cells:
    """In the order of `every_cell`, and in time and memory that follow the number of steps."""
    heights, widths = chains.heights, chains.widths
    is_short = np.minimum(heights, widths) <= _SHORT
    least, least_if_long = (LEAST_MUTUAL, LEAST_MUTUAL_IF_LONG) if mutual else (LEAST_FORWARD, LEAST_FORWARD)
    parts = [_likeliest(every_cell(heights * is_short, widths), chains, terms, mutual, least)]
    for matrix in np.flatnonzero(~is_short):
        original, probe = (_keys(chains, terms, chain[matrix]) for chain in (chains.originals, chains.probes))
        (i, j), (other_j, other_i) = _look_up(original, probe), _look_up(probe, original)
        found = distinct(np.concatenate([i, other_i]) * widths[matrix] + np.concatenate([j, other_j]))
        cells = Cells(np.full(len(found), matrix), *np.divmod(found, widths[matrix]))
        parts.append(_likeliest(cells, chains, terms, mutual, least_if_long))
    kept = Cells(*map(np.concatenate, zip(*parts, strict=True)))
    return kept.take(np.argsort(kept.matrices, kind="stable"))


def _likeliest(cells: Cells, chains: Interned, terms: Terms, mutual: bool, least: float) -> Cells:
    left, right = steps_at(cells, chains)
    alike = np.where(left == right, 2, likeness(terms, left, right, mutual))
    passed = alike >= LEAST_FOR_BEST
    cells, alike = cells.take(passed), alike[passed]
    # Of equally alike steps, the one at the same point of its chain is the likelier.
    heights, widths = (chains.sizes(lists[cells.matrices]) for lists in (chains.originals, chains.probes))
    best_first = np.lexsort([np.abs(cells.rows / heights - cells.columns / widths), -alike])
    ranks = np.empty((2, len(alike)), np.int64)
    for rank, places in zip(ranks, (cells.rows, cells.columns), strict=True):
        lines = cells.matrices << 32 | places
        order = best_first[np.argsort(lines[best_first], kind="stable")]
        rank[order] = np.arange(len(order)) - np.searchsorted(lines[order], lines[order])
    kept = (ranks.min(axis=0) < CANDIDATES) & (alike >= least)
    return cells.take(kept | (ranks.max(axis=0) == 0))


def _keys(chains: Interned, terms: Terms, chain: int) -> tuple[np.ndarray, np.ndarray, int]:
    """A chain's index: each term and the place of a step that has it, sorted, and the chain's length.

    A step's own number counts as a term, so that an identical step is always found.
    """
    ids = chains.ids[chains.offsets[chain] : chains.offsets[chain + 1]].astype(np.int64)
    places, within = number_within(terms.offsets[ids + 1] - terms.offsets[ids])
    keys = np.concatenate([terms.hashes[terms.offsets[ids][places] + within], -1 - ids])
    entries = distinct(keys * len(ids) + np.concatenate([places, np.arange(len(ids))]))
    return *np.divmod(entries, len(ids)), len(ids)


def _look_up(own: tuple[np.ndarray, np.ndarray, int], other: tuple[np.ndarray, np.ndarray, int]) -> list[np.ndarray]:
    """For each of our steps, the places of the other chain's that share its rarest terms."""
    (keys, places, length), (other_keys, other_places, other_length) = own, other
    first, last = np.searchsorted(other_keys, keys), np.searchsorted(other_keys, keys, "right")
    order = np.lexsort([last - first, places])
    keys, places, first, last = keys[order], places[order], first[order], last[order]
    taken = np.minimum(last - first, _PER_TERM)
    before = np.cumsum(taken) - taken
    taken *= before - before[np.searchsorted(places, places)] < _PER_STEP
    # Of the many steps with a common term, take those at the same point of their chain.
    near = np.searchsorted(
        other_keys * other_length + other_places, keys * other_length + places * other_length // length
    )
    entry, within = number_within(taken)
    return [places[entry], other_places[np.clip(near - taken // 2, first, last - taken)[entry] + within]]
