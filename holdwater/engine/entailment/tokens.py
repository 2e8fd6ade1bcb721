"""Tokenises each distinct step once. Pairs are then put together from token ids."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelFiles
from holdwater.errors import ModelError, first_line

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class TokenisedSteps(NamedTuple):
    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, steps: list[list[int]]) -> "TokenisedSteps":
        offsets = np.cumsum([0, *map(len, steps)])
        return cls(np.fromiter((token for step in steps for token in step), np.int32, offsets[-1]), offsets)


class PairTemplate(NamedTuple):
    """A pair is five pieces: `before`, the premise, `between`, the hypothesis, `after`."""

    before: list[int]
    between: list[int]
    after: list[int]
    type_ids: list[int]
    """One for each piece."""
    window: int
    pad_id: int


@dataclass(frozen=True)
class StepTokenizer:
    """Picklable, and free of torch and transformers, so that helper processes start quickly."""

    path: Path

    def __call__(self, steps: list[str]) -> TokenisedSteps:
        encodings = _open(self.path).encode_batch_fast(steps, add_special_tokens=False)
        return TokenisedSteps.of([encoding.ids for encoding in encodings])

    def template(self, window: int, pad_id: int) -> PairTemplate:
        pair = _open(self.path).encode("a", "b")
        pieces: list[list[int]] = [[], [], [], [], []]
        type_ids, piece = [0] * 5, 0
        for token, type_id, side in zip(pair.ids, pair.type_ids, pair.sequence_ids, strict=True):
            piece = 2 * side + 1 if side is not None else piece + piece % 2
            pieces[piece].append(token)
            type_ids[piece] = type_id
        return PairTemplate(pieces[0], pieces[2], pieces[4], type_ids, window, pad_id)


@functools.lru_cache(maxsize=2)
def _open(path: Path) -> "Tokenizer":
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(path))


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

    return StepTokenizer(cached_folder(files.store, "tokenizer", [files.revision, 1], build) / "tokenizer.json")
