"""Rows from Parquet, Arrow and DataFrames."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from holdwater.errors import InputError, first_line
from holdwater.inputs.cells import NOT_UTF8, BrokenRow, RawRow, RawRows

_ROWS_AT_ONCE = 256


def parquet_rows(file: Any) -> RawRows:
    # Unbuffered or pre-buffered, a whole row group is loaded, and that can be the whole file.
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return arrow_rows(parquet.iter_batches(_ROWS_AT_ONCE, use_threads=False))


def ipc_rows(file: Any) -> RawRows:
    """Hugging Face saves Arrow's stream form, and Feather is its file form."""
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    if is_stream:
        return arrow_rows(pa.ipc.open_stream(file))
    reader = pa.ipc.open_file(file)
    return arrow_rows(map(reader.get_batch, range(reader.num_record_batches)))


def arrow_rows(batches: Iterable[Any]) -> RawRows:
    parts = (batch.slice(start, _ROWS_AT_ONCE) for batch in batches for start in range(0, len(batch), _ROWS_AT_ONCE))
    rows = chain.from_iterable(map(_batch_rows, parts))
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _batch_rows(batch: Any) -> list[RawRow | BrokenRow]:
    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":  # finer than Python's datetime
            coarser = batch.column(index).cast(pa.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(index, field.name, coarser)
        elif pa.types.is_float32(field.type):  # widened directly, a gold of 0.1 would be 0.10000000149
            batch = batch.set_column(index, field.name, batch.column(index).cast(pa.string()).cast(pa.float64()))
    try:
        return batch.to_pylist()
    except (ValueError, OverflowError) as error:
        if len(batch) == 1:
            return [BrokenRow(NOT_UTF8 if isinstance(error, UnicodeError) else first_line(error))]
        return [row for index in range(len(batch)) for row in _batch_rows(batch.slice(index, 1))]


def is_frame(source: object) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def frame_rows(frame: Any) -> Iterator[RawRow]:
    """Not through Arrow, which refuses a whole column for one cell of another type."""
    if not frame.columns.is_unique:
        raise InputError(f"the input has two columns named `{frame.columns[frame.columns.duplicated()][0]}`")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        part = part.reset_index(named) if named else part.copy()
        for name in part.select_dtypes("float32"):
            part[name] = _widened(part[name].to_numpy("float32", na_value=np.nan))
        yield from part.astype(object).where(part.notna(), None).to_dict("records")


def _widened(values: Any) -> Any:
    """float32 as float64, by way of its digits: 0.1 stays 0.1."""
    return values.astype(str).astype(np.float64)


def plain(value: Any, depth: int = 2, in_objects: int = 0) -> Any:
    """NumPy's scalars and arrays, and tuples, as Python's values and lists, down to these depths."""
    if type(value).__name__ in ("NAType", "NaTType"):  # from a DataFrame's `to_dict`
        return None
    if isinstance(value, np.float32):
        value = _widened(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if in_objects and isinstance(value, dict):
        return {key: plain(item, 2, in_objects - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [item if type(item) is str else plain(item, depth - 1, in_objects) for item in value]
    return value
