"""What a reader keeps on disk instead of in memory. The files have no name, so a killed run leaves none."""

import pickle
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from holdwater.errors import InputError, first_line

_BATCH_BYTES = 8 << 20
_BATCH_ROWS = 4096
_KEYS_AT_ONCE = 1 << 14


@contextmanager
def scratch_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"can't keep the input's rows in {tempfile.gettempdir()}: {first_line(error)}; "
            "set TMPDIR to a folder with room for them"
        ) from error


class Spill:
    """Values written once, and then read in order or by offset."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._end = 0

    def append(self, value: object) -> int:
        data, offset = pickle.dumps(value, pickle.HIGHEST_PROTOCOL), self._end
        self._end += self._file.write(len(data).to_bytes(8) + data)
        return offset

    def flush(self) -> None:
        self._file.flush()

    def read(self, offset: int) -> tuple[Any, int]:
        """The value at an offset, and the bytes that it takes."""
        with self._lock:
            self._file.seek(offset)
            size = int.from_bytes(self._file.read(8))
            return pickle.loads(self._file.read(size)), 8 + size

    def __iter__(self) -> Iterator[tuple[Any, int]]:
        offset = 0
        while offset < self._end:
            value, size = self.read(offset)
            yield value, size
            offset += size

    def close(self) -> None:
        with suppress(OSError):  # on a full disk, closing tries the failed write again
            self._file.close()


def _temporary_database(table: str) -> sqlite3.Connection:
    """SQLite comes with Python, and moves to a file as it outgrows its cache."""
    database = sqlite3.connect("", check_same_thread=False)  # a run reads its batches on another thread
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536; CREATE TABLE {table}")
    return database


class Shelf:
    """Values by key, kept on disk in the order in which their keys came."""

    def __init__(self) -> None:
        self._database = _temporary_database("shelf (key BLOB UNIQUE, value BLOB)")

    def get(self, key: str) -> Any:
        found = self._database.execute("SELECT value FROM shelf WHERE key = ?", (ascii(key),)).fetchone()
        return found and pickle.loads(found[0])

    def add(self, key: str, value: object) -> Any:
        """Keeps the value only if its key is new. If not, it gives the earlier one."""
        row = ascii(key), pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        is_new = self._database.execute("INSERT OR IGNORE INTO shelf VALUES (?, ?)", row).rowcount
        return None if is_new else self.get(key)

    def put(self, key: str, value: object) -> None:
        self._database.execute(
            "INSERT INTO shelf VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            (ascii(key), pickle.dumps(value, pickle.HIGHEST_PROTOCOL)),
        )

    def __iter__(self) -> Iterator[Any]:
        return (pickle.loads(value) for (value,) in self._database.execute("SELECT value FROM shelf ORDER BY rowid"))

    def close(self) -> None:
        self._database.close()


class Groups:
    """Brings together the rows of each question, in any order and of any number. It holds only their offsets."""

    def __init__(self) -> None:
        with scratch_errors():
            self._database = _temporary_database("keys (key BLOB, is_chain, start)")
        self._pending: list[tuple[bytes | int, bool, int]] = []
        self.count = 0
        self.has_chain_with_probe = False

    def add(self, row_id: str | None, is_chain: bool, offset: int) -> None:
        """A reject comes with no id, and is a group of its own."""
        self._pending.append((offset if row_id is None else row_id.encode(), is_chain, offset))
        if len(self._pending) == _KEYS_AT_ONCE:
            self._write_keys()

    def sort(self) -> None:
        self._write_keys()
        with scratch_errors():
            self._database.execute(
                "CREATE TABLE groups AS SELECT group_concat(start) AS starts, is_chain AND count(*) > 1 AS has_probe "
                "FROM keys GROUP BY key, is_chain ORDER BY min(start)"
            )
        self.count, has_probe = self._database.execute("SELECT count(*), max(has_probe) FROM groups").fetchone()
        self.has_chain_with_probe = bool(has_probe)

    def __iter__(self) -> Iterator[list[int]]:
        """The offsets of each question's rows. Questions come in order of first appearance."""
        found = self._database.execute("SELECT starts FROM groups ORDER BY rowid")
        return (sorted(map(int, starts.split(","))) for (starts,) in found)

    def close(self) -> None:
        self._database.close()

    def _write_keys(self) -> None:
        with scratch_errors():
            self._database.executemany("INSERT INTO keys VALUES (?, ?, ?)", self._pending)
        self._pending.clear()


def bounded_lists(sized: Iterable[tuple[Any, int]]) -> Iterator[list[Any]]:
    values, total = [], 0
    for value, size in sized:
        values.append(value)
        total += size
        if total >= _BATCH_BYTES or len(values) == _BATCH_ROWS:
            yield values
            values, total = [], 0
    if values:
        yield values
