"""Gives each distinct step or word a number, so that all later work is on integers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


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
