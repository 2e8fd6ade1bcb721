"""Any table with a few named columns of text, such as saved answers to grade."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa

from holdwater.runs.inputs.cells import BrokenRow, Record, as_text
from holdwater.runs.inputs.intake import Intake, flat_arrays, record_batch
from holdwater.runs.inputs.scratch import bounded_lists
from holdwater.runs.settings import FilePath
from holdwater.runs.source import Source


@contextmanager
def open_rows(
    source: object,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    column: Mapping[str, str] | None = None,
    output: FilePath | None = None,
) -> Iterator[Source]:
    """Read the named columns as strings, and carry the rest. A row with a null in a required column is a reject."""
    names = [*required, *optional]
    fields = [pa.field(name, pa.string()) for name in names]

    def check(cells: Record) -> tuple[str | None, ...]:
        texts = {name: as_text(cells.get(name), name) for name in names}
        for name in required:
            if texts[name] is None:
                raise BrokenRow(f"has no `{name}`")
        return texts.get("id"), *texts.values()

    with Intake(source, names, column, output=output) as intake:
        deque(intake.read(check, [required]), maxlen=0)
        carried = intake.carried.fields(names)
        schema = pa.schema([*fields, *carried.values()])

        def batches() -> Iterator[pa.RecordBatch]:
            for rows in bounded_lists(iter(intake.spill)):
                ids, *texts = flat_arrays(rows, [pa.field("id", pa.string()), *fields])
                ours = [ids if name == "id" else array for name, array in zip(names, texts, strict=True)]
                yield record_batch(rows, ours, carried, schema)

        yield Source(schema, intake.count, intake.fingerprint(), batches)
