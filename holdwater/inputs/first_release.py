"""What the first release could not read. A run that it began must find the same files, rows and columns again."""

from pathlib import Path
from uuid import UUID

from holdwater.inputs.cells import BrokenRow, RawRow, as_list
from holdwater.inputs.columns import OF_REPLY

_LATER_ENDINGS = (".zst", ".zstd", ".arrow", ".feather", ".eval")


def knew_file(path: Path) -> bool:
    return not path.name.lower().removesuffix(".gz").endswith(_LATER_ENDINGS)


def narrowed(cells: RawRow) -> RawRow:
    """A row's cells under our names, less the forms that came later."""
    cells = {name: value for name, value in cells.items() if name not in OF_REPLY}
    for name, later in (("id", UUID), ("gold", list), ("original", dict), ("text", dict)):
        if name == "text" and cells.keys() & {"original", "samples", "paraphrased"}:
            continue
        value = cells.get(name)
        if isinstance(value, later) or (later is dict and _has_objects(value)):
            raise BrokenRow(f"`{name}` has a form that was unknown when this run began; --overwrite reads it")
    for name in cells.keys() & {"samples", "paraphrased"}:
        items = as_list(cells[name], name) or ()
        cells[name] = [None if isinstance(item, dict) or _has_objects(item) else item for item in items]
    return cells


def _has_objects(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
