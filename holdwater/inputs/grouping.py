"""Brings together the rows of each question, in any order and of any number.

DuckDB sorts only keys and offsets. The replies stay where they were written, and are fetched by offset.
"""

import tempfile
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from holdwater.errors import InputError
from holdwater.inputs.scratch import Spill, scratch_errors

MEMORY_LIMIT = "256MB"
_KEYS_AT_ONCE = 1 << 16
_KEYS = pa.schema([("id", pa.string()), ("is_chain", pa.bool_()), ("start", pa.int64())])

# `start` is a row's offset, which grows with its place in the input. `leader` is that of its question's first row.
# A reject comes with no id, and is a group of its own.
_ORDER = """
    SELECT leader, start, is_chain FROM (
        SELECT start, is_chain, min(start) OVER (
            PARTITION BY id, is_chain, CASE WHEN id IS NULL THEN start END
        ) AS leader
        FROM keys
    ) ORDER BY leader, start
"""


class Groups:
    def __init__(self) -> None:
        with scratch_errors():
            self._keys, self._order = Spill(), Spill()
        self._pending: list[tuple[str | None, bool, int]] = []
        self.count = 0
        self.has_chain_with_probe = False

    def add(self, row_id: str | None, is_chain: bool, offset: int) -> None:
        self._pending.append((row_id, is_chain, offset))
        if len(self._pending) == _KEYS_AT_ONCE:
            self._write_keys()

    def sort(self) -> None:
        try:
            import duckdb
        except ImportError as error:
            raise InputError(
                "a row per reply needs DuckDB: `pip install duckdb`, or give a row per question"
            ) from error

        self._write_keys()
        config: dict = {
            "memory_limit": MEMORY_LIMIT,
            "threads": 2,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with (
            scratch_errors(duckdb.Error),
            tempfile.TemporaryDirectory(prefix="holdwater-") as folder,
            duckdb.connect(config=config | {"temp_directory": folder}) as database,
        ):
            database.execute("SET enable_progress_bar = false")
            database.register("keys", pa.RecordBatchReader.from_batches(_KEYS, (keys for keys, _ in self._keys)))
            for batch in pa.RecordBatchReader.from_stream(database.sql(_ORDER)):
                self._write_order(*(column.to_numpy(zero_copy_only=False) for column in batch.columns))
            self._order.flush()

    def __iter__(self) -> Iterator[Iterator[int]]:
        """The offsets of each question's rows. Questions come in order of first appearance."""
        pairs = chain.from_iterable(zip(*map(np.ndarray.tolist, columns), strict=True) for columns, _ in self._order)
        return (map(itemgetter(1), group) for _, group in groupby(pairs, itemgetter(0)))

    def close(self) -> None:
        self._keys.close()
        self._order.close()

    def _write_keys(self) -> None:
        with scratch_errors():
            if self._pending:
                self._keys.append(pa.record_batch(list(zip(*self._pending, strict=True)), schema=_KEYS))
            self._keys.flush()
        self._pending.clear()

    def _write_order(self, leaders: np.ndarray, offsets: np.ndarray, is_chain: np.ndarray) -> None:
        leads = leaders == offsets
        self.count += int(leads.sum())
        self.has_chain_with_probe |= bool((is_chain & ~leads).any())
        for start in range(0, len(offsets), _KEYS_AT_ONCE):
            self._order.append((leaders[start : start + _KEYS_AT_ONCE], offsets[start : start + _KEYS_AT_ONCE]))
