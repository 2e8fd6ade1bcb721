"""Turns pairs of tokenised steps into batches that fit a budget of tokens."""

from typing import NamedTuple

import numpy as np

from holdwater.engine.entailment.tokens import PairTemplate, TokenisedSteps

# ONNX Runtime's fused attention on CUDA takes a bias only at lengths that are a multiple of this.
_GPU_WIDTH_MULTIPLE = 8
# Past this length, a padded sequence's length x length scores take more memory than its tokens do.
_SQUARE_FROM = 128


class Batch(NamedTuple):
    """Sequences packed end to end, longest first."""

    ids: np.ndarray
    type_ids: np.ndarray
    offsets: np.ndarray
    pad_id: int
    width: int
    """The length that `padded` gives every sequence."""

    @property
    def longest(self) -> int:
        return int(self.offsets[1])

    def padded(self) -> dict[str, np.ndarray]:
        mask = np.arange(self.width) < np.diff(self.offsets)[:, None]
        ids, type_ids = np.full(mask.shape, self.pad_id, np.int64), np.zeros(mask.shape, np.int64)
        ids[mask], type_ids[mask] = self.ids, self.type_ids
        return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": type_ids}


class SortedPairs:
    """Pairs from the longest down: batches then pad little, and one that is too big for memory comes first."""

    def __init__(self, steps: TokenisedSteps, premises: np.ndarray, hypotheses: np.ndarray, template: PairTemplate):
        self._template = template
        special = [template.before, template.between, template.after]
        self._tokens = np.concatenate([steps.ids, *(np.array(piece, np.int32) for piece in special)])
        # Where in `_tokens` each pair's five pieces lie.
        starts, sizes = np.empty((2, len(premises), 5), np.int64)
        sizes[:, ::2] = [len(piece) for piece in special]
        starts[:, ::2] = len(steps.ids) + np.cumsum([0, *map(len, special[:2])])
        starts[:, 1], starts[:, 3] = steps.offsets[premises], steps.offsets[hypotheses]
        left, right = steps.offsets[premises + 1] - starts[:, 1], steps.offsets[hypotheses + 1] - starts[:, 3]
        room = template.window - sum(map(len, special))
        sizes[:, 1], sizes[:, 3] = _fit(left, right, room)
        self.cut = int(np.count_nonzero(left + right > room))
        lengths = sizes.sum(axis=1)
        self.order = np.argsort(-lengths, kind="stable")
        self._starts, self._sizes, self._lengths = starts[self.order], sizes[self.order], lengths[self.order]
        self._offsets = np.concatenate([[0], np.cumsum(self._lengths)])

    def batch(self, first: int, budget: float, pads: bool, on_gpu: bool = False) -> Batch:
        """The pairs from `first` on that fit the budget, and at least one."""
        width = int(self._lengths[first])
        if on_gpu:
            width = min(width + -width % _GPU_WIDTH_MULTIPLE, self._template.window)
        if pads:
            last = min(first + int(budget / padded_cost(width)), len(self.order))
        else:
            last = int(np.searchsorted(self._offsets, self._offsets[first] + int(budget), side="right")) - 1
        last = max(last, first + 1)
        sizes = self._sizes[first:last].ravel()
        shifts = self._starts[first:last].ravel() - (np.cumsum(sizes) - sizes)
        return Batch(
            ids=self._tokens[np.repeat(shifts, sizes) + np.arange(sizes.sum())],
            type_ids=np.repeat(np.tile(np.array(self._template.type_ids, np.int32), last - first), sizes),
            offsets=self._offsets[first : last + 1] - self._offsets[first],
            pad_id=self._template.pad_id,
            width=width,
        )


def padded_cost(width: int) -> float:
    """What one padded sequence takes from the budget of tokens."""
    return width * max(1, width / _SQUARE_FROM)


def _fit(left: np.ndarray, right: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Cuts the longer step first, as transformers does."""
    longer = np.minimum(np.maximum(left, right), room - np.minimum(np.minimum(left, right), room // 2))
    shorter = np.minimum(np.minimum(left, right), room - longer)
    return np.where(left <= right, shorter, longer), np.where(left <= right, longer, shorter)
