"""Tokenises each distinct step once, and puts pairs together from the ids, in batches that fit a budget of tokens."""

import functools
import json
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelFiles
from holdwater.errors import ModelError, first_line

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_ID_LISTS, _PIECE_LISTS = pa.large_list(pa.int32()), pa.large_list(pa.large_string())
_SENTENCEPIECE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
# Words with single spaces between them, where no normaliser adds or removes one beside these characters.
_PLAIN_WORDS = re.compile(r"{0}++(?: {0}++)*+".format("[!-~À-ɏ‘’“”–—−≈→€£°]"))
# ONNX Runtime's fused attention on CUDA takes a bias only at lengths that are a multiple of this.
_GPU_WIDTH_MULTIPLE = 8
# Past this length, a padded sequence's length x length scores take more memory than its tokens do.
_SQUARE_FROM = 128


class TokenisedSteps(NamedTuple):
    ids: np.ndarray
    offsets: np.ndarray


class PairTemplate(NamedTuple):
    """A pair is five pieces: `before`, the premise, `between`, the hypothesis, `after`."""

    before: list[int]
    between: list[int]
    after: list[int]
    type_ids: list[int]
    """The token type of each piece."""
    window: int
    pad_id: int


class StepTokenizer:
    """Picklable, and free of torch and transformers, so that helper processes start quickly."""

    def __init__(self, path: Path) -> None:
        self._definition = path.read_bytes()  # a worker on another machine could not open the path

    def __call__(self, steps: list[str]) -> TokenisedSteps:
        """Tokenises each distinct word once, which is several times as fast, unless that could change a step's ids."""
        tokenizer, by_word = _open(self._definition)
        pieces = pa.array([step.split(" ") if by_word(step) else [step] for step in steps], _PIECE_LISTS)
        distinct = pieces.values.dictionary_encode()
        encodings = tokenizer.encode_batch_fast(distinct.dictionary.to_pylist(), add_special_tokens=False)
        ids = pa.array([encoding.ids for encoding in encodings], _ID_LISTS).take(distinct.indices)
        return TokenisedSteps(ids.values.to_numpy(), ids.offsets.take(pieces.offsets).to_numpy())

    def template(self, window: int, pad_id: int) -> PairTemplate:
        """Learns where the special tokens go by tokenising one pair."""
        pair = _open(self._definition)[0].encode("a", "b")
        pieces: list[list[int]] = [[], [], [], [], []]
        type_ids, piece = [0] * 5, 0
        for token, type_id, side in zip(pair.ids, pair.type_ids, pair.sequence_ids, strict=True):
            piece = 2 * side + 1 if side is not None else piece + piece % 2
            pieces[piece].append(token)
            type_ids[piece] = type_id
        return PairTemplate(pieces[0], pieces[2], pieces[4], type_ids, window, pad_id)


@functools.lru_cache(maxsize=2)
def _open(definition: bytes) -> tuple["Tokenizer", Callable[[str], object]]:
    """The tokenizer, and a test of whether a step's ids are those of its words, one after another."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(definition)
    splitter = json.loads(tokenizer.pre_tokenizer.__getstate__()) if tokenizer.pre_tokenizer else {}
    if splitter.get("pretokenizers", [splitter]) != [_SENTENCEPIECE]:
        return tokenizer, lambda step: False
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    special = re.compile("|".join(map(re.escape, added)) or "(?!)")
    return tokenizer, lambda step: _PLAIN_WORDS.fullmatch(step) and not special.search(step)


def export_tokenizer(files: ModelFiles, trust_remote_code: bool) -> StepTokenizer:
    """Saves the tokenizer as transformers sets it up, which can differ from the model's own tokenizer.json."""

    def build(folder: Path) -> None:
        from transformers import AutoTokenizer

        source = files.tokenizer_folder()
        try:
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=trust_remote_code).backend_tokenizer
        except (AttributeError, ImportError, OSError, ValueError) as error:
            raise ModelError(f"--nli {files.name}: no fast tokenizer could be loaded ({first_line(error)})") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")

    key = [files.revision, metadata.version("transformers")]  # its releases normalise text differently
    return StepTokenizer(cached_folder(files.store, "tokenizer", key, build) / "tokenizer.json")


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
