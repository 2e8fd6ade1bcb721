"""How much memory and work explanations are, and so how many of them a shard of `score` or `run` should hold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.settings import ScoringSettings
from holdwater.scoring.shard import ParsedShard

# Parsing and planning take several times as much, in a helper and again in the job.
SHARD_BYTES, SHARD_CELLS = 16 << 20, 2_000_000
_BYTES_PER_STEP = 60  # on the short side, so that cells are seldom underestimated
SECONDS_BETWEEN_SAVES = 120
FIRST_WORK = 400_000  # about a minute of the default model on two cores
_MOST_GROWTH = 8
FEWER_PROBES = "Fewer --samples and --paraphrases make fewer requests."


def memory_shares(replies: pa.ListArray, all_bytes: int, max_pairs: int) -> np.ndarray:
    """Each question's share of a shard, from the lengths of its unread replies. A reject has none."""
    flat, owner = replies.flatten(), replies.value_parent_indices().to_numpy()
    given = flat.field("steps")
    text = pc.binary_length(flat.field("text")).fill_null(0).to_numpy()
    steps = text / _BYTES_PER_STEP + given.value_lengths().fill_null(0).to_numpy()
    is_original = np.diff(owner, prepend=-1) > 0
    sizes, heights, widths = (
        np.bincount(owner, values, len(replies))
        for values in (text + _bytes_of(given), steps * is_original, steps * ~is_original)
    )
    other_columns = max(all_bytes - sizes.sum(), 0) / max(len(replies), 1)
    return (sizes + other_columns) / SHARD_BYTES + np.minimum(heights * widths, max_pairs) / SHARD_CELLS


def chain_work(rows: pa.Table, shard: ParsedShard) -> tuple[np.ndarray, np.ndarray]:
    """For each question, the pairs that the NLI model is expected to be asked about, and the bytes in those pairs."""
    steps, pairs = shard.explanations["steps"], np.zeros(len(rows))
    counts = steps.value_lengths().to_numpy()
    is_chain = pc.equal(rows["kind"], "cot").to_numpy()
    probes = shard.compared[is_chain[shard.question_of_reply[shard.compared]]]
    owner = shard.question_of_reply[probes]
    questions, firsts = np.unique(owner, return_index=True)
    for question, own in zip(questions, np.split(counts[probes], firsts[1:]), strict=False):
        pairs[question] = shard.settings.expected_pairs(int(counts[shard.first_replies[question]]), own.tolist())
    sizes, lengths = (np.bincount(owner, values[probes], len(rows)) for values in (_bytes_of(steps), counts))
    return pairs, pairs * 2 * sizes / np.maximum(lengths, 1)


def _bytes_of(steps: pa.ListArray) -> np.ndarray:
    sizes = pc.binary_length(steps.flatten()).fill_null(0).to_numpy()
    return np.bincount(steps.value_parent_indices().to_numpy(), sizes, len(steps))


def replies_asked(probing: ProbeSettings, paraphrases: int) -> int:
    """For a question with so many paraphrases."""
    return len(probing.kind) * (1 + probing.samples + paraphrases) + probing.weighted


def rows_within(work: np.ndarray, budget: float) -> int:
    """At least one. A rest of under a quarter of the budget is not worth a shard of its own."""
    sums = np.cumsum(work)
    return len(work) if sums[-1] < 1.25 * budget else max(int(np.searchsorted(sums, budget, side="right")), 1)


class Pace:
    """Learns how much work the NLI model does between two saves."""

    def __init__(self) -> None:
        self._budget: float = FIRST_WORK

    def rows_at_once(self, work: np.ndarray) -> int:
        return rows_within(work, self._budget)

    def took(self, work: float, seconds: float) -> None:
        """It grows by steps, since work can go fast only because most of its steps were identical."""
        if seconds > 0:
            self._budget = min(work / seconds * SECONDS_BETWEEN_SAVES, max(self._budget, _MOST_GROWTH * work))


def ways_to_ask_less(settings: ScoringSettings) -> str:
    screen = "" if settings.screen else "--screen asks the NLI model about far fewer pairs, and "
    return f"To shorten it: {screen}--measure answers needs no NLI model."
