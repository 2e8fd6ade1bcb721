"""Any table with a few named columns of text, such as saved answers to grade."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa

from holdwater.inputs.cells import BrokenRow, RawRow, as_text
from holdwater.inputs.intake import Intake, as_batch
from holdwater.inputs.scratch import bounded_lists
from holdwater.inputs.source import Source
from holdwater.paths import FilePath


@contextmanager
def open_rows(
    source: object,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    column: Mapping[str, str] | None = None,
    output: FilePath | None = None,
    as_released: bool = False,
) -> Iterator[Source]:
    """Read the named columns as strings, and carry the rest. A row with a null in a required column is a reject."""
    names = [*required, *optional]
    ours = pa.schema([(name, pa.string()) for name in names])

    def check(cells: RawRow) -> dict[str, str | None]:
        texts = {name: as_text(cells.get(name), name) for name in names}
        for name in required:
            if texts[name] is None:
                raise BrokenRow(f"has no `{name}`")
        return texts

    with Intake(source, names, column, output=output) as intake:
        deque(intake.read(check, [required]), maxlen=0)
        carried = intake.carried.fields(names)

        def batches() -> Iterator[pa.RecordBatch]:
            return (as_batch(rows, ours, carried) for rows in bounded_lists(intake.spill))

        yield Source(pa.schema([*ours, *carried.values()]), intake.count, intake.fingerprint(), batches)
