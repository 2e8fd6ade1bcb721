"""What a reader keeps on disk instead of in memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any

from holdwater.errors import InputError, first_line

Sized = Iterator[tuple[Any, int]]
"""Values, each with the bytes that it takes."""


class Shelf:
    """Values in the order in which they came. Each has a key, which others may share.

    SQLite moves them to a file as they outgrow its cache. The file has no name, so a killed run leaves none.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # a run reads its batches on another thread
        self._database.executescript(
            "PRAGMA page_size = 16384; PRAGMA cache_size = -65536; PRAGMA journal_mode = OFF;"
            "CREATE TABLE shelf (key TEXT, value BLOB); CREATE INDEX by_key ON shelf (key)"
        )

    def add(self, key: object, value: object) -> None:
        next(self._run("INSERT INTO shelf VALUES (?, ?)", ascii(key), pickle.dumps(value)), None)

    def latest(self, key: object) -> Any:
        """None where the key has no value."""
        found = next(self._run("SELECT value FROM shelf WHERE key = ? ORDER BY rowid DESC LIMIT 1", ascii(key)), None)
        return found and pickle.loads(found[0])

    def __iter__(self) -> Sized:
        return self._values("SELECT value FROM shelf ORDER BY rowid")

    def groups(self) -> Iterator[Sized]:
        """The values of each key, by the order in which the keys first came."""
        for (key,) in self._run("SELECT key FROM shelf GROUP BY key ORDER BY min(rowid)"):
            yield self._values("SELECT value FROM shelf WHERE key = ? ORDER BY rowid", key)

    def count_keys(self) -> int:
        return next(self._run("SELECT count(DISTINCT key) FROM shelf"))[0]

    def close(self) -> None:
        self._database.close()

    def _values(self, query: str, *parameters: object) -> Sized:
        return ((pickle.loads(data), len(data)) for (data,) in self._run(query, *parameters))

    def _run(self, query: str, *parameters: object) -> Iterator[Any]:
        try:
            # Not `yield from`, which would close the cursor of a reader that stopped early, after the database.
            for row in self._database.execute(query, parameters):  # noqa: UP028
                yield row
        except sqlite3.OperationalError as error:
            raise InputError(
                f"can't keep the input's rows on disk: {first_line(error)}; set TMPDIR to a folder with room for them"
            ) from error
