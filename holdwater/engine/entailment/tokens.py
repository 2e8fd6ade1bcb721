"""Tokenises each distinct step once. Pairs are then put together from token ids."""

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
