"""Estimates how many matches `--screen` loses on the text at hand. Its answers never reach a score.

It draws whole rows and columns, because a score counts steps with a match, however many cells match. They are drawn
evenly, and not by likeness, which is the very thing in doubt.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from holdwater.engine.entailment.protocol import THRESHOLD
from holdwater.kernels.lines import number_within
from holdwater.meter import Meter
from holdwater.scoring.measures.agreement.likeness import unrelated
from holdwater.scoring.measures.agreement.plan import Cells, Interned, LinkPlan, links_of, steps_at

_SHARE, _FEWEST = 0.02, 24  # of a shard's lines
_MOST_CELLS_PER_LINE = 0.25  # on long chains fewer lines are drawn, so that the cost stays linear
_WORRYING = 0.05  # a share of the matches


class Sample(NamedTuple):
    lines: np.ndarray
    cell_lines: np.ndarray
    """For each of their cells that the screen skipped, its line."""
    cells: np.ndarray
    """And its link."""
    premises: np.ndarray
    hypotheses: np.ndarray
    skipped_pairs: int


def draw_sample(
    chains: Interned, plan: LinkPlan, mutual: bool, keywords: np.ndarray | None, seed: int
) -> Sample | None:
    """Seeded by the shard's steps too, so that shards draw differently."""
    count, cell_count = len(plan.lines.starts), int(plan.heights @ plan.widths)
    if not count:
        return None
    affordable = math.ceil(_MOST_CELLS_PER_LINE * count * count / (2 * cell_count))
    random = np.random.default_rng(zlib.crc32(chains.texts.buffers()[2] or b"", seed))
    lines = random.choice(count, min(max(round(_SHARE * count), _FEWEST), affordable), replace=False)

    sizes = np.concatenate([plan.heights, plan.widths])
    first_lines = (np.cumsum(sizes) - sizes).reshape(2, -1)
    matrices, is_row = plan.lines.matrices[lines], lines < plan.heights.sum()
    drawn, across = number_within(np.where(is_row, plan.widths[matrices], plan.heights[matrices]))
    matrices, is_row, own = matrices[drawn], is_row[drawn], lines[drawn]
    first_rows, first_columns = first_lines[:, matrices]
    rows, columns = np.where(is_row, own, first_rows + across), np.where(is_row, first_columns + across, own)
    skipped = ~np.isin(rows * count + columns, plan.cell_lines[0] * count + plan.cell_lines[1])
    cells = Cells(matrices, rows - first_rows, columns - first_columns)
    if keywords is not None:
        skipped &= ~unrelated(keywords, *steps_at(cells, chains))
    premises, hypotheses, links = links_of(cells.take(skipped), chains, mutual)
    return Sample(lines, own[skipped], links, premises, hypotheses, (1 + mutual) * (cell_count - plan.size))


def check(
    sample: Sample, matched: np.ndarray, ask: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, int]], meter: Meter
) -> None:
    """`matched` says which lines have a match. Those of the sample that have none are asked in full."""
    wanted = np.unique(sample.cells[~matched[sample.cell_lines]])
    values = np.zeros(len(sample.premises), np.float32)
    values[wanted], pairs = ask(sample.premises[wanted], sample.hypotheses[wanted])
    missed = len(np.unique(sample.cell_lines[(values[sample.cells] >= THRESHOLD) & ~matched[sample.cell_lines]]))
    checked, unmatched = int(np.sum(~matched[sample.lines])), int(np.sum(~matched))
    meter.count("saved_screened", sample.skipped_pairs - pairs)
    meter.count("screen_matched", len(matched) - unmatched)
    meter.count("screen_unmatched", unmatched)
    meter.count("screen_checked", checked)
    meter.count("screen_missed", missed)
    meter.count("screen_lost", round(unmatched * missed / checked) if checked else 0)


def describe_loss(stats: Mapping[str, Any]) -> Iterator[str]:
    names = ("matched", "unmatched", "checked", "missed", "lost")
    matched, unmatched, checked, missed, lost = (stats.get(f"screen_{name}", 0) for name in names)
    if not checked:
        if unmatched:
            yield "--screen is unchecked: its sample had no step without a match."
        return
    from scipy.special import betaincinv

    # Clopper and Pearson's interval. Shards weigh differently in the estimate, so it is stretched to hold that.
    fewest = min(unmatched * betaincinv(missed, checked - missed + 1, 0.025), lost) if missed else 0
    most = max(unmatched * betaincinv(missed + 1, checked - missed, 0.975), lost) if missed < checked else unmatched
    low, share, high = (count / max(matched + count, 1) for count in map(float, (fewest, lost, most)))
    yield (
        f"--screen lost an estimated {share:.0%} of the matches (95% interval {low:.0%} to {high:.0%}), "
        f"or {lost / (matched + unmatched):.3f} of agreement: {missed:,} of {checked:,} unmatched steps had a match "
        f"when asked in full.{' To find them, score without --screen.' * bool(low >= _WORRYING)}"
    )
