"""Gives each distinct step or word a number, so that all later work is on integers.

Each comparison of two chains is a matrix, with a row for each step of the original and a column for the probe's.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.kernels.lines import number_within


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
    """Takes every reply's steps, and keeps those of the replies that are compared."""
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
