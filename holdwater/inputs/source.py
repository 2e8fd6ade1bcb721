"""What every reader hands to a run: rows in a fixed order, with the unreadable ones among them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

REJECTS = pa.schema([("place", pa.string()), ("id", pa.string()), ("cause", pa.string())])


def batch_schema(fields: Iterable[pa.Field]) -> pa.Schema:
    return pa.schema([*fields, ("place", pa.string()), ("cause", pa.string())])


@dataclass(frozen=True)
class Source:
    """Readers are context managers that yield one of these, since some spill to disk."""

    schema: pa.Schema
    """The job's input columns. Batches also hold `place`, and `cause`, which is null but for a reject."""
    rows: int
    """How many rows `batches` yields, rejects included."""
    fingerprint: str
    """Changes with the input's content, and with the options that change how it is read; never with its path."""
    batches: Callable[[], Iterator[pa.RecordBatch]]
    """Starts at the first row on each call, in batches of any bounded size."""
    compares_chains: bool = False
    """Whether some chain of thought has a probe, so that an NLI model may be needed."""
    formats: Sequence[str] = ()
    """The other tools' formats that were recognised, in words."""
    files: Sequence[str] = ()
    """The resolved paths of the files that were read."""
