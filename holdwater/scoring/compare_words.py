"""Token rank and token agreement of ranked words, with the evidence."""

import numpy as np
import pyarrow as pa

from holdwater.kernels.token_rank import compare_rankings, find_words
from holdwater.scoring.intern import Interned
from holdwater.scoring.tabulate import Compared


def compare_words(words: Interned, probes: np.ndarray, k: int) -> Compared:
    lists = words.ids.copy(), words.offsets, words.originals, words.probes  # Numba compiles anew for a read-only array
    rank, overlap = compare_rankings(*lists, k)
    places, offsets = find_words(*lists)
    return Compared(probes, rank, pa.ListArray.from_arrays(offsets, pa.array(places, mask=places < 0)), overlap)
