"""Chooses the few sentences of a source that a claim is checked against, by the keywords that they share."""

import numpy as np
import pyarrow as pa

from holdwater.kernels.lines import number_within
from holdwater.scoring.measures.agreement.likeness import LOW_BITS, find, keywords_of

_CELLS_AT_ONCE = 1 << 22  # claims times the sentences of their sources, which bounds memory


def choose_sentences(
    sentences: pa.Array, sizes: np.ndarray, claims: pa.Array, asked: np.ndarray, sources: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For check i: up to `most[i]` sentences of source `sources[i]`, in order and after any -1s, and the share that
    they have of the keywords of claim `asked[i]`.

    `sentences` lie source by source, `sizes` to each. Each one chosen has the most of the keywords that are still
    missing, weighted by their rarity in that source, and of equals the first. So no other source changes a choice.
    """
    from scipy.sparse import csr_array

    # The index has a row for each keyword of each source, which holds its weight in the sentences that have it.
    found, source_of = keywords_of(sentences), number_within(sizes)[0]
    keys, rows, counts = np.unique(
        source_of[found >> 32] << 32 | found & LOW_BITS, return_inverse=True, return_counts=True
    )
    weights = np.rint(1000 * np.log1p(sizes[keys >> 32] / counts)).astype(np.int64)  # integers add up in any order
    index = csr_array((weights[rows], (rows, found >> 32)), (len(keys), len(sentences)))
    keywords = keywords_of(claims)
    offsets = np.searchsorted(keywords >> 32, np.arange(len(claims) + 1))

    chosen, covered = np.full((len(asked), most.max(initial=0)), -1), np.zeros(len(asked))
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes[sources]) // _CELLS_AT_ONCE)) + 1
    for part in np.split(np.arange(len(asked)), cuts) if len(keys) else ():
        checks, within = number_within(np.diff(offsets)[asked[part]])
        hashes = keywords[offsets[asked[part]][checks] + within] & LOW_BITS
        places, missing = find(keys, sources[part][checks] << 32 | hashes)
        for turn in range(chosen.shape[1]):
            missing &= most[part][checks] > turn
            wanted = csr_array(
                (np.ones(missing.sum(), np.int64), (checks[missing], places[missing])), (len(part), len(keys))
            )
            gains = wanted @ index
            gaining = np.flatnonzero(np.diff(gains.indptr))
            best = np.maximum.reduceat(
                gains.data << 32 | LOW_BITS - gains.indices.astype(np.int64), gains.indptr[gaining]
            )
            chosen[part[gaining], turn] = LOW_BITS - (best & LOW_BITS)
            gained = missing & find(found, chosen[part, turn][checks] << 32 | hashes)[1]
            covered[part] += np.bincount(checks[gained], minlength=len(part))
            missing &= ~gained
    return np.sort(chosen, axis=1), covered / np.maximum(np.diff(offsets)[asked], 1)
